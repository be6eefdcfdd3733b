"""Each capture's outcome against its sweep, and the kinds of miss that the report tells apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beamvis.evaluation.scoring import MARGIN_DB, Outcome, losses
from beamvis.prediction import Pair, Reason, describe
from beamvis.survey import Survey

WRONG, UNFOUNDED = "WRONG", "UNFOUNDED"
KINDS = {
    WRONG: "A wrong beam",
    UNFOUNDED: "An answer with no radio or sweep to bear it out",
    Reason.NOT_SEEN.name: "Declined: a radio is not seen",
    Reason.VIEW_CHANGED.name: "Declined: the camera is moved or covered",
    Reason.AMBIGUOUS.name: "Declined: a look-alike",
    Reason.OUTSIDE_SURVEY.name: "Declined: outside the survey",
    Reason.UNCERTAIN.name: "Declined: uncertain",
}
"""The worst first. A declined capture costs only a sweep."""


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    losses: list[float]
    """Of its candidates."""
    best: Pair
    hit: bool
    """Within 1 dB or, for a survey of winners, the winner."""


@dataclass(frozen=True)
class Miss:
    outcome: Outcome
    kind: str
    remark: str
    loss_db: float = 0.0


def judge(outcomes: Sequence[Outcome], survey: Survey) -> list[Judged]:
    """Those that have a sweep."""
    sweeps = survey.sweeps
    margin = MARGIN_DB if sweeps.has_snr else 0
    swept = [outcome for outcome in outcomes if outcome.capture.name in sweeps.values]
    judged = []
    for outcome, ranked in zip(swept, losses(swept, sweeps), strict=True):
        best = sweeps.pairs[np.nanargmax(sweeps.values[outcome.capture.name])]
        judged.append(Judged(outcome, ranked, best, hit=bool(ranked) and ranked[0] <= margin))
    return judged


def has_no_radios(outcome: Outcome, cameras: Sequence[str]) -> bool:
    """Whether its frames are all labelled, and with no box."""
    capture = outcome.capture
    shown = [camera for camera in cameras if camera in capture.images or camera in capture.boxes]
    return not capture.unknown and all(capture.boxes.get(camera) == {} for camera in shown)


def find_misses(
    outcomes: Sequence[Outcome], judged: Sequence[Judged], cameras: Sequence[str], has_snr: bool
) -> list[Miss]:
    """In a survey with no sweeps at all, such as one of the empty room, every answer is shown."""
    by_name = {one.outcome.capture.name: one for one in judged}
    misses = []
    for outcome in outcomes:
        prediction, swept = outcome.prediction, by_name.get(outcome.capture.name)
        if not prediction.best:
            misses.append(Miss(outcome, str(prediction.reason), _why_declined(outcome)))
        elif swept and not swept.hit:
            loss_db = swept.losses[0]
            lost = "not measured" if math.isnan(loss_db) else f"{loss_db:.1f} dB lost"
            chosen = (
                f"{describe(prediction.best.pair)} ({lost})" if has_snr else describe(prediction.best.pair)
            )
            remark = f"chose {chosen}; the best is {describe(swept.best)}"
            misses.append(Miss(outcome, WRONG, remark, MARGIN_DB if math.isnan(loss_db) else loss_db))
        elif not judged or has_no_radios(outcome, cameras):
            misses.append(Miss(outcome, UNFOUNDED, f"chose {describe(prediction.best.pair)}"))
    return misses


def _why_declined(outcome: Outcome) -> str:
    return "; ".join([f"declined as {outcome.prediction.reason}", *outcome.prediction.remarks()])
