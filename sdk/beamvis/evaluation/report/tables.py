"""The rows of the report's tables of single frames."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from beamvis.bundle.figures import Score
from beamvis.evaluation.report.misses import Judged, judge
from beamvis.evaluation.report.statistics import Share, find_trials, share
from beamvis.evaluation.scoring import Outcome
from beamvis.selector import Selector
from beamvis.survey import Survey

LOSS_EDGES_DB = (0, 0.5, 1, 2, 3, 6, 10)


def hits(judged: Sequence[Judged]) -> Share:
    """The share of the captures that are hits."""
    return share([one.hit for one in judged], find_trials([one.outcome for one in judged]))


def accuracy(judged: Sequence[Judged], score: Score) -> dict[str, tuple[Share, float | None]]:
    """By the name of each measure: the bundle's share, and the best fixed beam's if it has one."""
    fixed, trials = score.fixed, find_trials([one.outcome for one in judged])
    rows = {} if fixed.within_1db is None else {"Within 1 dB": (hits(judged), fixed.within_1db)}
    for top, theirs in ((1, fixed.top1), (3, fixed.top3), (5, fixed.top5)):
        rows[f"Top-{top}"] = share([0 in one.losses[:top] for one in judged], trials), theirs
    return {**rows, "Answered": (share([bool(one.losses) for one in judged], trials), None)}


def loss_counts(judged: Sequence[Judged]) -> dict[str, int]:
    """A histogram of the chosen pairs' losses: the number of captures, by the name of each band."""
    bands = [f"{low:g} to {high:g} dB" for low, high in pairwise(LOSS_EDGES_DB)]
    names = ["none", *bands, f"over {LOSS_EDGES_DB[-1]} dB"]
    counts = dict.fromkeys([*names, "not measured", "declined"], 0)
    for one in judged:
        if not one.losses or math.isnan(one.losses[0]):
            counts["not measured" if one.losses else "declined"] += 1
        else:
            counts[names[np.searchsorted(LOSS_EDGES_DB, one.losses[0])]] += 1
    return counts


def by_brightness(judged: Sequence[Judged]) -> dict[str, Share]:
    """The hits in each quarter of the captures that have frames, from the darkest to the brightest."""
    lit = [(one.outcome.brightness, one) for one in judged if one.outcome.brightness is not None]
    lit.sort(key=lambda entry: entry[0])
    bands: dict[str, list[Judged]] = {}
    for quarter in filter(len, np.array_split(np.arange(len(lit)), 4)):
        (darkest, _), (brightest, _) = lit[quarter[0]], lit[quarter[-1]]
        band = bands.setdefault(f"{darkest:.0f} to {brightest:.0f}", [])
        band += [lit[at][1] for at in quarter]
    return {name: hits(band) for name, band in bands.items()}


def by_camera(selector: Selector, survey: Survey, judged: Sequence[Judged]) -> dict[str, Share]:
    """The hits from each camera's frames alone. It is empty unless the bundle has several cameras."""
    cameras = selector.site.cameras_with_frames
    shares = {}
    for camera in cameras if len(cameras) > 1 else ():
        outcomes = [
            Outcome(capture, selector.predict({camera: survey.frame(capture, camera)}), from_frames=True)
            for capture in (one.outcome.capture for one in judged)
            if camera in capture.images
        ]
        if outcomes:
            shares[camera] = hits(judge(outcomes, survey))
    return shares
