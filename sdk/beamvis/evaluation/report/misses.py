"""Judging each capture's prediction against its sweep, and sorting the misses into kinds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamvis.bundle.site import Site
from beamvis.evaluation.scoring import MARGIN_DB, Outcome, losses
from beamvis.prediction import ENDS, Pair, Reason, describe
from beamvis.survey import Capture, Survey

WRONG, NOT_WINNER, UNFOUNDED = "WRONG", "NOT_WINNER", "UNFOUNDED"


class MissKind(NamedTuple):
    """How the page names and explains one kind of miss."""

    title: str
    meaning: str


KINDS = {
    WRONG: MissKind(
        "A wrong beam",
        "The chosen pair was over 1 dB below the best, or was not measured. Often somebody stood in the "
        "direct path, or the survey is thin there.",
    ),
    NOT_WINNER: MissKind(
        "Not the radios' own choice",
        "This survey has only each sweep's winner, so a near tie counts as a miss, although it may lose "
        "almost nothing. A survey with snr_db can tell the two apart.",
    ),
    UNFOUNDED: MissKind(
        "An answer without a station",
        "The bundle took something else for a radio. Remove or cover that, or survey again with it in view.",
    ),
    Reason.NOT_SEEN.name: MissKind(
        "Declined: a radio is not seen",
        "No camera found one of the radios. It was hidden or out of view, or did not look as in the survey.",
    ),
    Reason.VIEW_CHANGED.name: MissKind(
        "Declined: the camera is moved or covered",
        "The frame could not be aligned with the surveyed view. Uncover the camera, put it back, or survey "
        "again.",
    ),
    Reason.AMBIGUOUS.name: MissKind(
        "Declined: a look-alike",
        "Two things could be the same radio. One frame cannot tell which it is, but a tracker can.",
    ),
    Reason.OUTSIDE_SURVEY.name: MissKind(
        "Declined: outside the survey",
        "A radio seemed to be far from every surveyed position, or a fixed one has been moved. If it was "
        "really there, survey that place too.",
    ),
    Reason.UNCERTAIN.name: MissKind(
        "Declined: uncertain",
        "The best guess may be far wrong here, as at the edge of a shadow or for a station that turns. "
        "A tracker can settle it by measuring.",
    ),
}
"""The kinds of miss, worst first. A decline is less bad than a wrong answer, since it costs only a sweep."""


@dataclass(frozen=True)
class Judged:
    """An outcome, compared with its capture's sweep."""

    outcome: Outcome
    losses: list[float]
    """How many dB each candidate is below the best pair, as `scoring.losses` gives it."""
    best: Pair
    hit: bool
    """Whether the chosen pair is within 1 dB of the best or, in a survey of winners, is the winner."""


@dataclass(frozen=True)
class Miss:
    """A capture on which the bundle failed. Its `kind` is a key of `KINDS`, and `remark` is its caption."""

    outcome: Outcome
    kind: str
    remark: str
    loss_db: float = 0.0


def judge(outcomes: Sequence[Outcome], survey: Survey) -> list[Judged]:
    """Compare each outcome with its sweep. Outcomes without a sweep are left out."""
    sweeps = survey.sweeps
    margin = MARGIN_DB if sweeps.has_snr else 0
    swept = [outcome for outcome in outcomes if outcome.capture.name in sweeps.values]
    judged = []
    for outcome, ranked in zip(swept, losses(swept, sweeps), strict=True):
        best = sweeps.pairs[np.nanargmax(sweeps.values[outcome.capture.name])]
        judged.append(Judged(outcome, ranked, best, hit=bool(ranked) and ranked[0] <= margin))
    return judged


def may_show_station(capture: Capture, site: Site) -> bool:
    """Whether the capture has an `unknown` box, or one for a moving radio. If none moves, any counts."""
    stations = {region.device for region in site.moving_regions} or set(ENDS)
    boxed = {end for camera in site.cameras for end in capture.boxes.get(camera, {})}
    return bool(capture.unknown or stations & boxed)


def is_labelled_empty(capture: Capture, site: Site) -> bool:
    """Whether every frame of the capture is labelled, and none shows the station."""
    is_labelled = all(camera in capture.boxes for camera in site.cameras if camera in capture.images)
    return is_labelled and not may_show_station(capture, site)


def find_misses(
    outcomes: Sequence[Outcome], judged: Sequence[Judged], site: Site, has_snr: bool
) -> list[Miss]:
    """List the captures on which the bundle failed.

    In a survey with sweeps, these are the misses that its score counts, and any other answer for a capture
    that is labelled as empty. In a survey without sweeps, a capture is taken to be empty unless a box shows
    the station. Declining an empty capture is right, provided that its frames were searched.
    """
    by_name = {one.outcome.capture.name: one for one in judged}
    misses = []
    for outcome in outcomes:
        capture, chosen = outcome.capture, outcome.prediction.best
        if swept := by_name.get(capture.name):
            if not swept.hit:
                misses.append(_wrong_answer(swept, chosen.pair, has_snr) if chosen else _decline(outcome))
            continue
        is_empty = is_labelled_empty(capture, site) if judged else not may_show_station(capture, site)
        was_searched = outcome.prediction.reason is not Reason.VIEW_CHANGED
        if chosen and is_empty:
            misses.append(Miss(outcome, UNFOUNDED, f"chose {describe(chosen.pair)}"))
        elif not (chosen or judged or (is_empty and was_searched)):
            misses.append(_decline(outcome))
    return misses


def _wrong_answer(swept: Judged, chosen: Pair, has_snr: bool) -> Miss:
    if not has_snr:
        remark = f"chose {describe(chosen)}; the radios chose {describe(swept.best)}"
        return Miss(swept.outcome, NOT_WINNER, remark)
    loss_db = swept.losses[0]
    lost = "not measured" if math.isnan(loss_db) else f"{loss_db:.1f} dB lost"
    remark = f"chose {describe(chosen)} ({lost}); the best is {describe(swept.best)}"
    return Miss(swept.outcome, WRONG, remark, MARGIN_DB if math.isnan(loss_db) else loss_db)


def _decline(outcome: Outcome) -> Miss:
    reason = str(outcome.prediction.reason)
    return Miss(outcome, reason, "; ".join([f"declined as {reason}", *outcome.prediction.remarks()]))
