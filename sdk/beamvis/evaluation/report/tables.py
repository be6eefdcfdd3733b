"""The report's tables."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from beamvis.bundle.figures import Score
from beamvis.evaluation.report.misses import Judged, judge
from beamvis.evaluation.report.statistics import Share, share
from beamvis.evaluation.scoring import Outcome
from beamvis.prediction import describe
from beamvis.selector import Selector
from beamvis.survey import Survey

LOSS_EDGES_DB = (0, 0.5, 1, 2, 3, 6, 10)
CONFUSED_PAIRS = 12


def hits(judged: Sequence[Judged]) -> Share:
    return share([one.hit for one in judged], _groups(judged))


def accuracy(judged: Sequence[Judged], score: Score) -> dict[str, tuple[Share, float | None]]:
    """Ours, and the best fixed beam's."""
    fixed, groups = score.fixed, _groups(judged)
    rows = {} if fixed.within_1db is None else {"Within 1 dB": (hits(judged), fixed.within_1db)}
    for top, theirs in ((1, fixed.top1), (3, fixed.top3), (5, fixed.top5)):
        rows[f"Top-{top}"] = share([0 in one.losses[:top] for one in judged], groups), theirs
    return {**rows, "Answered": (share([bool(one.losses) for one in judged], groups), None)}


def loss_counts(judged: Sequence[Judged]) -> dict[str, int]:
    bands = [f"{low:g} to {high:g} dB" for low, high in pairwise(LOSS_EDGES_DB)]
    names = ["none", *bands, f"over {LOSS_EDGES_DB[-1]} dB"]
    counts = dict.fromkeys([*names, "not measured", "declined"], 0)
    for one in judged:
        if not one.losses or math.isnan(one.losses[0]):
            counts["not measured" if one.losses else "declined"] += 1
        else:
            counts[names[np.searchsorted(LOSS_EDGES_DB, one.losses[0])]] += 1
    return counts


def confusion(judged: Sequence[Judged]) -> dict[str, Any]:
    answered = [(one.best, best.pair) for one in judged if (best := one.outcome.prediction.best)]
    commonest = Counter(pair for both in answered for pair in both).most_common(CONFUSED_PAIRS)
    shown = [describe(pair) for pair in sorted(dict(commonest), key=lambda pair: [b or 0 for b in pair])]
    counts = Counter(
        tuple(describe(p) if describe(p) in shown else "other" for p in both) for both in answered
    )
    has_others = any("other" in both for both in counts)
    return {"names": [*shown, "other"] if has_others else shown, "counts": counts}


def breakdowns(
    selector: Selector, survey: Survey, judged: Sequence[Judged]
) -> tuple[dict[str, Share], dict[str, Share]]:
    """The hits in each quarter of the range of brightness, and from each camera alone."""
    lit = []
    alone = {camera: list[Outcome]() for camera in selector.cameras}
    for one in (one for one in judged if one.outcome.from_frames):
        capture = one.outcome.capture
        frames = survey.frames(capture, selector.site.cameras_with_frames)
        lit.append((float(np.mean([frame[::8, ::8].mean() for frame in frames.values()])), one))
        for camera, frame in frames.items():
            prediction = selector.predict({camera: frame}) if len(frames) > 1 else one.outcome.prediction
            alone[camera].append(Outcome(capture, prediction, from_frames=True))
    bands: dict[str, list[Judged]] = {}
    lit.sort(key=lambda entry: entry[0])
    for quarter in filter(len, np.array_split(np.arange(len(lit)), 4)):
        (darkest, _), (brightest, _) = lit[quarter[0]], lit[quarter[-1]]
        band = bands.setdefault(f"{darkest:.0f} to {brightest:.0f}", [])
        band += [lit[at][1] for at in quarter]
    by_camera = {camera: hits(judge(own, survey)) for camera, own in alone.items() if own}
    return {name: hits(band) for name, band in bands.items()}, by_camera


def _groups(judged: Sequence[Judged]) -> list[str]:
    return [one.outcome.capture.group for one in judged]
