"""The report's opening: whether the bundle is worth using, against a fixed beam and the radio alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from beamvis.bundle.figures import Score
from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.over_time.judge import LinkScore
from beamvis.evaluation.report.misses import KINDS, UNFOUNDED
from beamvis.evaluation.report.statistics import Share
from beamvis.evaluation.scoring import STAGE_1_UNTESTED, Outcome
from beamvis.prediction import Offset, Reason

GOOD_SHARE = 0.9  # Below this share of captures or moments, users will feel the wrong or missing beams.
TIE = 0.005  # A lead of less than this share of the moments could be chance.


class Verdict(NamedTuple):
    """A headline, the sentences that bear it out, and a tone that shows as green, amber or red."""

    tone: Literal["good", "mixed", "bad"]
    headline: str
    reasons: list[str]


def of_scored(
    score: Score, hits: Share, over_time: Comparison | None, seen: int, takes_frames: bool
) -> Verdict:
    """The verdict on a survey that has sweeps.

    `seen` is how many of its captures the bundle was trained on. `takes_frames` says whether the bundle can
    find radios in frames, so that a score from boxes leaves part of it untested.
    """
    has_snr = score.fixed.within_1db is not None
    fixed = score.fixed.top1 if score.fixed.within_1db is None else score.fixed.within_1db
    verdict = _over_time(over_time, fixed) if over_time else _by_frame(hits, fixed)
    reasons = [*_about_frames(score, hits, fixed), *verdict.reasons]
    from_boxes = score.captures - score.from_frames
    if not score.from_frames:
        reasons.append(STAGE_1_UNTESTED)
    elif from_boxes:
        reasons.append(f"In {from_boxes} of the {score.captures} captures, boxes took the place of stage 1.")

    misses = round((1 - hits.value) * score.captures)
    unaligned = score.declined.get(Reason.VIEW_CHANGED.name, 0)
    if unaligned > max((1 - GOOD_SHARE) * score.captures, misses / 2):
        return Verdict("bad", _moved_camera(unaligned, score.captures), reasons)

    caveats = []
    if hits.low <= fixed < hits.value:
        caveats.append("on a survey that is too short to be sure")
    if _often_misses(hits, over_time):
        caveats.append("often misses" if has_snr else "often differs from the radios' own choice")
    if seen:
        caveats.append("on captures that it was trained on")
    if takes_frames and from_boxes > score.from_frames:
        caveats.append("mostly from boxes" if score.from_frames else "from boxes alone")
    if caveats and verdict.tone == "good":
        return Verdict("mixed", f"{verdict.headline}, but {', and '.join(caveats)}", reasons)
    return verdict._replace(reasons=reasons)


def of_unscored(outcomes: Sequence[Outcome], misses: Counter[str], with_station: int) -> Verdict:
    """The verdict on a survey without sweeps, which is usually of the room without its station.

    `misses` counts the misses by kind, and `with_station` is how many captures have a box for the station.
    """
    total = len(outcomes)
    reasons = ["The survey has no sweeps, so no beam can be scored."]
    if with_station:
        reasons.append(f"Boxes show the station in {with_station} of its {total} captures.")
    else:
        reasons.append("No box shows the station, so the room is taken to be empty, and any answer is wrong.")
    if not (has_frames := any(outcome.from_frames for outcome in outcomes)):
        reasons.append(STAGE_1_UNTESTED)

    if (unaligned := misses[Reason.VIEW_CHANGED.name]) > max((1 - GOOD_SHARE) * total, misses[UNFOUNDED]):
        return Verdict("bad", _moved_camera(unaligned, total), reasons)
    if with_station or misses or not has_frames:
        answered = sum(outcome.prediction.best is not None for outcome in outcomes)
        return Verdict(
            "mixed", f"The bundle answered on {answered or 'none'} of the {total} captures", reasons
        )
    return Verdict("good", f"The bundle rightly declined all {total} captures", reasons)


def about_cameras(outcomes: Sequence[Outcome], cameras: Sequence[str]) -> Iterator[str]:
    """Say which cameras have moved since the survey, how far, and whether the bundle could correct that."""
    for camera in cameras:
        offsets = [one.prediction.offsets[camera] for one in outcomes if camera in one.prediction.offsets]
        corrected = [offset for offset in offsets if offset and offset.is_aligned and not offset.is_in_place]
        unusable = [offset for offset in offsets if not (offset and offset.is_aligned)]
        if corrected:
            yield (
                f"Camera {camera} has moved since the survey: its picture is {_median(corrected)}. "
                f"The bundle corrected for that in {len(corrected)} of its {len(offsets)} frames."
            )
        if unusable:
            rough = [offset for offset in unusable if offset]
            yield (
                f"Camera {camera} was covered, or had moved too far to correct, in {len(unusable)} of its "
                f"{len(offsets)} frames." + (f" Its picture is roughly {_median(rough)}." if rough else "")
            )


def _median(offsets: Sequence[Offset]) -> Offset:
    """The offset whose shift is of median length."""
    return sorted(offsets, key=lambda offset: offset.right_px**2 + offset.down_px**2)[len(offsets) // 2]


def _moved_camera(declined: int, captures: int) -> str:
    count = f"all {captures}" if declined == captures else f"{declined} of the {captures}"
    return f"A camera has moved or is covered, so the bundle declined {count} captures"


def _about_frames(score: Score, hits: Share, fixed: float) -> Iterator[str]:
    """The figures for single frames, and any reason to decline that is common."""
    hit = "the radios' own choice" if score.fixed.within_1db is None else "within 1 dB of the best"
    yield (
        f"Frame by frame, the beam is {hit} in {hits.value:.1%} of captures, and a fixed one in {fixed:.1%}."
    )
    if score.fixed.within_1db is None:
        yield "The survey has only winners, so a near tie counts as a miss."
    for reason, count in score.declined.items():
        if count > (1 - GOOD_SHARE) * score.captures:
            yield f"{KINDS[reason].title}, in {count} of the {score.captures} captures."


def _often_misses(hits: Share, over_time: Comparison | None) -> bool:
    """Whether any share in the verdict is poor. Single frames need only do as well as a second sweep."""
    if not over_time:
        return hits.value < GOOD_SHARE
    by_frame = min(GOOD_SHARE, over_time.noise.second_sweep_within_1db)
    return hits.value < by_frame or min(over_time.probing.within_1db, over_time.stock.within_1db) < GOOD_SHARE


def _by_frame(hits: Share, fixed: float) -> Verdict:
    unknown = ["This survey cannot show whether it beats the radio alone."]
    if hits.value <= fixed:
        return Verdict("bad", f"A fixed beam does {_as_well(hits.value, fixed)} beamvis", unknown)
    return Verdict("good", "beamvis beats a fixed beam", unknown)


def _over_time(comparison: Comparison, fixed: float) -> Verdict:
    """The tracker loses to a radio alone that does as well with no more measurements."""
    alone = sorted([*comparison.following, *comparison.periodic], key=lambda link: link.measurements)
    ours = {"With probes": comparison.probing, "On stock radios": comparison.stock}
    reasons, wins = [str(comparison.noise)], []
    for name, link in ours.items():
        match = next((other for other in alone if other.within_1db >= link.within_1db - TIE), None)
        reasons.append(f"{name}, the tracker is {_describe(link)}. {_describe_match(match)}")
        if not match or match.measurements > link.measurements:
            wins.append(name)

    best = max(link.within_1db for link in ours.values())
    if best <= fixed + TIE:
        return Verdict("bad", f"A fixed beam does {_as_well(best + TIE, fixed)} beamvis", reasons)
    if not wins:
        return Verdict("bad", "The radio alone does as well as beamvis, at no more cost", reasons)
    if len(wins) < len(ours):
        return Verdict("mixed", f"beamvis beats the radio alone only {wins[0].lower()}", reasons)
    return Verdict("good", "beamvis beats a fixed beam and the radio alone", reasons)


def _as_well(ours: float, theirs: float) -> str:
    return "better than" if theirs > ours else "as well as"


def _describe(link: LinkScore) -> str:
    return f"within 1 dB in {link.within_1db:.1%} of moments, for {link.measurements:.1f} measurements each"


def _describe_match(match: LinkScore | None) -> str:
    if not match:
        return "The radio alone never does as well."
    return f"The radio alone needs {match.measurements:.1f} to do as well."
