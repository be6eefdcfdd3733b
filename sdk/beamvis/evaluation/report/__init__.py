"""One self-contained page that shows whether to trust a bundle."""

import base64
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from beamvis.bundle.figures import Foresight, Score
from beamvis.evaluation.drawing import draw
from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.report.plot import lay_out
from beamvis.evaluation.report.statistics import Share, share
from beamvis.evaluation.scoring import MARGIN_DB, Outcome, losses
from beamvis.images import Frame, as_jpeg
from beamvis.prediction import Pair, describe
from beamvis.selector import BeamSelector
from beamvis.survey import Survey
from beamvis.survey.doubts import find_doubts

LOSS_EDGES_DB = (0, 0.5, 1, 2, 3, 6, 10)
CONFUSED_PAIRS, WORST_CAPTURES, MAP_SQUARES = 12, 6, 40


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    losses: list[float]
    best: Pair
    hit: bool
    """Within 1 dB or, for a survey of winners, the winner."""


def render(
    selector: BeamSelector,
    survey: Survey,
    outcomes: Sequence[Outcome],
    score: Score,
    seen: int,
    over_time: Comparison | None,
    foresight: Foresight | None,
) -> str:
    """`seen` is how many of the captures the bundle was trained on."""
    verdicts = _judge([o for o in outcomes if o.capture.name in survey.sweeps.values], survey)
    groups = [verdict.outcome.capture.group for verdict in verdicts]
    headline = {"Within 1 dB": (_hits(verdicts), score.fixed.within_1db)} if survey.sweeps.has_snr else {}
    for top, fixed in ((1, score.fixed.top1), (3, score.fixed.top3), (5, score.fixed.top5)):
        headline[f"Top-{top}"] = share([0 in v.losses[:top] for v in verdicts], groups), fixed
    headline["Answered"] = share([bool(v.losses) for v in verdicts], groups), None
    by_brightness, by_camera = _breakdowns(selector, survey, verdicts)
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(pair=describe, percent="{:.1%}".format)
    return templates.get_template("page.html").render(
        bundle=selector.bundle,
        survey=survey,
        score=score,
        seen=seen,
        groups=len(set(groups)),
        doubts=list(find_doubts(survey)),
        left_out=len(survey.captures) - len(verdicts),
        headline=headline,
        loss=_loss_counts(verdicts),
        over_time=over_time,
        foresight=foresight,
        plot=over_time and lay_out(over_time),
        confusion=_confusion(verdicts),
        by_brightness=by_brightness,
        by_camera=by_camera,
        maps=[found for camera in selector.cameras if (found := _map(selector, survey, verdicts, camera))],
        worst=_worst(selector, survey, verdicts),
    )


def _judge(outcomes: Sequence[Outcome], survey: Survey) -> list[Verdict]:
    sweeps, margin = survey.sweeps, MARGIN_DB if survey.sweeps.has_snr else 0
    return [
        Verdict(
            o,
            ranked,
            sweeps.pairs[np.nanargmax(sweeps.values[o.capture.name])],
            bool(ranked) and ranked[0] <= margin,
        )
        for o, ranked in zip(outcomes, losses(outcomes, sweeps), strict=True)
    ]


def _hits(verdicts: Sequence[Verdict]) -> Share:
    return share([v.hit for v in verdicts], [v.outcome.capture.group for v in verdicts])


def _loss_counts(verdicts: Sequence[Verdict]) -> dict[str, int]:
    names = ["none", *(f"up to {edge:g} dB" for edge in LOSS_EDGES_DB[1:]), f"over {LOSS_EDGES_DB[-1]} dB"]
    counts = dict.fromkeys([*names, "not measured", "declined"], 0)
    for verdict in verdicts:
        if not verdict.losses or math.isnan(verdict.losses[0]):
            counts["not measured" if verdict.losses else "declined"] += 1
        else:
            counts[names[np.searchsorted(LOSS_EDGES_DB, verdict.losses[0])]] += 1
    return counts


def _confusion(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    answered = [(v.best, best.pair) for v in verdicts if (best := v.outcome.prediction.best)]
    commonest = Counter(pair for both in answered for pair in both).most_common(CONFUSED_PAIRS)
    shown = [describe(pair) for pair in sorted(dict(commonest), key=lambda pair: [b or 0 for b in pair])]
    counts = Counter(
        tuple(describe(p) if describe(p) in shown else "other" for p in both) for both in answered
    )
    return {"names": shown + ["other"] * any("other" in both for both in counts), "counts": counts}


def _breakdowns(
    selector: BeamSelector, survey: Survey, verdicts: Sequence[Verdict]
) -> tuple[dict[str, Share], dict[str, Share]]:
    """The hits in each quarter of the range of brightness, and from each camera alone."""
    lit, alone = [], {camera: list[Outcome]() for camera in selector.cameras}
    for verdict in (verdict for verdict in verdicts if verdict.outcome.from_frames):
        capture = verdict.outcome.capture
        frames = survey.frames(capture, selector.site.cameras_with_frames)
        lit.append((float(np.mean([frame[::8, ::8].mean() for frame in frames.values()])), verdict))
        for camera, frame in frames.items():
            prediction = selector.predict({camera: frame}) if len(frames) > 1 else verdict.outcome.prediction
            alone[camera].append(Outcome(capture, prediction, from_frames=True))
    bands: dict[str, list[Verdict]] = {}
    lit.sort(key=lambda entry: entry[0])
    for quarter in filter(len, np.array_split(np.arange(len(lit)), 4)):
        (darkest, _), (brightest, _) = lit[quarter[0]], lit[quarter[-1]]
        band = bands.setdefault(f"{darkest:.0f} to {brightest:.0f}", [])
        band += [lit[at][1] for at in quarter]
    by_camera = {camera: _hits(_judge(own, survey)) for camera, own in alone.items() if own}
    return {name: _hits(band) for name, band in bands.items()}, by_camera


def _map(
    selector: BeamSelector, survey: Survey, verdicts: Sequence[Verdict], camera: str
) -> dict[str, Any] | None:
    """Where the radios stood in one camera's view: how many captures each square holds, and each miss."""
    points = []
    for verdict in verdicts:
        boxes = list(verdict.outcome.capture.boxes.get(camera, {}).values())
        boxes = boxes or [d.box for d in verdict.outcome.prediction.detections if d.camera == camera]
        points += [((x0 + x1) / 2, (y0 + y1) / 2, verdict) for x0, y0, x1, y1 in boxes]
    if not points:
        return None
    frame = next((survey.frame(c, camera) for c in survey.captures if camera in c.images), None)
    at = np.array([point[:2] for point in points])
    side = max(float(np.ptp(at, axis=0).max()), 200) / MAP_SQUARES
    corner, span = at.min(axis=0) - 3 * side, np.ptp(at, axis=0) + 6 * side
    return {
        "camera": camera,
        "picture": None if frame is None else (_embed(frame), *frame.shape[1::-1]),
        "view": " ".join(f"{value:.0f}" for value in (*corner, *span)),
        "side": side,
        "squares": Counter(map(tuple, (at // side * side).tolist())),
        "misses": [(x, y, verdict.outcome) for x, y, verdict in points if not verdict.hit],
    }


def _worst(selector: BeamSelector, survey: Survey, verdicts: Sequence[Verdict]) -> list[tuple[Verdict, str]]:
    """Wrong beams come before declined captures, which cost only a sweep."""
    missed = [verdict for verdict in verdicts if not verdict.hit]
    missed.sort(key=lambda verdict: -np.nan_to_num(verdict.losses[0], nan=MARGIN_DB) if verdict.losses else 0)
    shown = [
        (v, survey.frames(v.outcome.capture, selector.site.cameras_with_frames))
        for v in missed[:WORST_CAPTURES]
    ]
    return [(v, _embed(draw(frames, v.outcome.prediction, 720)) if frames else "") for v, frames in shown]


def _embed(picture: Frame) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture, 1400)).decode()
