"""The report's opening: whether the bundle is worth using, against a fixed beam and the radio alone."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from beamvis.bundle.figures import Score
from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.over_time.judge import LinkScore
from beamvis.evaluation.report.misses import KINDS
from beamvis.evaluation.report.statistics import Share
from beamvis.evaluation.scoring import STAGE_1_UNTESTED, Outcome
from beamvis.prediction import Reason

GOOD_SHARE = 0.9  # of captures or moments. Under it, the beam is wrong or missing often enough to be felt
TIE = 0.005  # of the moments. A smaller lead is a few of them, and chance


class Verdict(NamedTuple):
    tone: Literal["good", "mixed", "bad"]
    headline: str
    reasons: list[str]


def of_scored(
    score: Score, hits: Share, over_time: Comparison | None, seen: int, takes_frames: bool
) -> Verdict:
    """`seen` is how many of the captures the bundle was trained on. It `takes_frames` if it has a stage 1."""
    fixed = score.fixed.top1 if score.fixed.within_1db is None else score.fixed.within_1db
    hit = "the radios' own choice" if score.fixed.within_1db is None else "within 1 dB of the best"
    by_frame = (
        f"Frame by frame, the beam is {hit} in {hits.value:.1%} of captures, and a fixed one in {fixed:.1%}."
    )
    verdict = _over_time(over_time, fixed) if over_time else _by_frame(hits, fixed)
    if verdict.tone == "good" and _often_misses(hits, over_time):
        verdict = Verdict("mixed", f"{verdict.headline}, but often misses", verdict.reasons)
    declines = [
        f"{KINDS[reason]}, in {count} of {score.captures}."
        for reason, count in score.declined.items()
        if count > (1 - GOOD_SHARE) * score.captures
    ]
    reasons = [by_frame, *declines, *verdict.reasons]
    from_boxes = score.captures - score.from_frames
    if not score.from_frames:
        reasons.append(STAGE_1_UNTESTED)
    elif from_boxes:
        reasons.append(f"In {from_boxes} of {score.captures} captures, boxes took the place of stage 1.")

    caveats = []
    if seen:
        caveats.append("on captures that it was trained on")
    if takes_frames and from_boxes > score.from_frames:
        caveats.append("mostly from boxes" if score.from_frames else "from boxes alone")
    if caveats and verdict.tone == "good":
        return Verdict("mixed", f"{verdict.headline}, but {', and '.join(caveats)}", reasons)
    return verdict._replace(reasons=reasons)


def of_unscored(outcomes: Sequence[Outcome]) -> Verdict:
    """As for an empty room. That tests nothing if its frames were not searched, or do show radios."""
    answered = sum(outcome.prediction.best is not None for outcome in outcomes)
    unsearched = sum(outcome.prediction.reason is Reason.VIEW_CHANGED for outcome in outcomes)
    boxed = sum(any(outcome.capture.boxes.values()) for outcome in outcomes)
    headline = f"The bundle answered on {answered or 'none'} of the {len(outcomes)} captures"
    reasons = ["They have no sweeps to score against. In a room with no radios, every answer is wrong."]
    if unsearched:
        reasons.append(f"In {unsearched}, the camera is moved or covered, so no radio was even sought.")
    if not (has_frames := any(outcome.from_frames for outcome in outcomes)):
        reasons.append(STAGE_1_UNTESTED)
    if boxed:
        reasons.append(f"{boxed} have boxes, so they do show radios.")
    return Verdict(
        "mixed" if answered or unsearched or boxed or not has_frames else "good", headline, reasons
    )


def _often_misses(hits: Share, over_time: Comparison | None) -> bool:
    """Whether any share that the verdict gives is poor. Frames need not beat the sweeps that judge them."""
    if not over_time:
        return hits.value < GOOD_SHARE
    by_frame = min(GOOD_SHARE, over_time.noise.second_sweep_within_1db)
    return hits.value < by_frame or min(over_time.probing.within_1db, over_time.stock.within_1db) < GOOD_SHARE


def _by_frame(hits: Share, fixed: float) -> Verdict:
    unknown = ["This survey cannot show whether it beats the radio alone."]
    if hits.value <= fixed:
        return Verdict("bad", f"A fixed beam does {_as_well(hits.value, fixed)} beamvis", unknown)
    if hits.low <= fixed:
        return Verdict("mixed", "beamvis leads a fixed beam, but too few groups show it", unknown)
    return Verdict("good", "beamvis beats a fixed beam", unknown)


def _over_time(comparison: Comparison, fixed: float) -> Verdict:
    """The tracker loses to a radio alone that does as well with no more measurements."""
    alone = sorted([*comparison.following, *comparison.periodic], key=lambda ride: ride.measurements)
    ours = {"With probes": comparison.probing, "On stock radios": comparison.stock}
    reasons, wins = [str(comparison.noise)], []
    for name, ride in ours.items():
        match = next((other for other in alone if other.within_1db >= ride.within_1db - TIE), None)
        reasons.append(f"{name}, the tracker is {_describe(ride)}. {_describe_match(match)}")
        if not match or match.measurements > ride.measurements:
            wins.append(name)

    best = max(ride.within_1db for ride in ours.values())
    if best <= fixed + TIE:
        return Verdict("bad", f"A fixed beam does {_as_well(best + TIE, fixed)} beamvis", reasons)
    if not wins:
        return Verdict("bad", "The radio alone does as well as beamvis, at no more cost", reasons)
    if len(wins) < len(ours):
        return Verdict("mixed", f"beamvis beats the radio alone only {wins[0].lower()}", reasons)
    return Verdict("good", "beamvis beats a fixed beam and the radio alone", reasons)


def _as_well(ours: float, theirs: float) -> str:
    return "better than" if theirs > ours else "as well as"


def _describe(ride: LinkScore) -> str:
    return f"within 1 dB in {ride.within_1db:.1%} of moments, for {ride.measurements:.1f} measurements each"


def _describe_match(match: LinkScore | None) -> str:
    if not match:
        return "The radio alone never does as well."
    return f"The radio alone needs {match.measurements:.1f} to do as well."
