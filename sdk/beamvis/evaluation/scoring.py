"""How good a selector's choices are, against what the radios measured."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from beamvis.bundle.figures import Figures, Score
from beamvis.prediction import Box, End, Prediction
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis.survey.sweeps import Sweeps
from beamvis.vision.observer import GivenBoxes, Observation
from beamvis.vision.people.people_observer import PeopleObserver

MARGIN_DB = 1.0  # A pair within this of the best is a hit, since neighbouring beams are often a near tie.
STAGE_1_UNTESTED = (
    "The radios' positions came from boxes, so stage 1, which finds them in frames, is untested."
)


@dataclass(frozen=True)
class Outcome:
    """The prediction for one capture."""

    capture: Capture
    prediction: Prediction
    from_frames: bool
    """Whether stage 1 found the radios. If not, the survey's boxes gave their places."""
    observation: Observation | None = None
    brightness: float | None = None
    """The mean level of the capture's frames, from 0 to 255, if it has any."""


def predict_captures(selector: Selector, survey: Survey, captures: Iterable[Capture]) -> Iterator[Outcome]:
    """Predict each capture from its frames, or else from its boxes. One with neither is passed over.

    If the bundle warns of blockages, the outcomes come in the order of time, and their observations include
    the people who were found.
    """
    warnings = selector.site.warnings
    people_observer = warnings and PeopleObserver(warnings.view)
    for capture in in_time_order(captures) if warnings else captures:
        if frames := survey.frames(capture, selector.site.cameras_with_frames):
            observation = selector.observe(frames)
        elif boxes := _given_boxes(selector, capture):
            observation = selector.observe_boxes(boxes)
        else:
            continue
        if people_observer and capture.time_s is not None:
            observation = people_observer.see(observation, capture.time_s - selector.site.delay_s)
        observation = replace(observation, thumbnail=None)
        brightness = fmean(frame[::8, ::8].mean() for frame in frames.values()) if frames else None
        yield Outcome(capture, selector.choose(observation), bool(frames), observation, brightness)


def _given_boxes(selector: Selector, capture: Capture) -> GivenBoxes:
    """A capture's boxes. A radio that moves, and has no box of its own, is given all the `unknown` ones."""
    given: dict[str, dict[End, Box | list[Box]]] = {
        camera: dict(capture.boxes[camera]) for camera in selector.cameras if camera in capture.boxes
    }
    for region in selector.site.moving_regions:
        if region.camera in capture.unknown:
            given.setdefault(region.camera, {}).setdefault(region.device, capture.unknown[region.camera])
    return given


def in_time_order(captures: Iterable[Capture]) -> list[Capture]:
    """Sort captures by time. Those without a time come last, in the order given."""
    return sorted(captures, key=lambda capture: math.inf if capture.time_s is None else capture.time_s)


def fates(outcomes: Iterable[Outcome]) -> Counter[str]:
    """Count the outcomes that were answered, and those that were declined for each reason."""
    return Counter(str(outcome.prediction.reason or "answered") for outcome in outcomes)


def losses(outcomes: Iterable[Outcome], sweeps: Sweeps) -> list[list[float]]:
    """For each outcome, how many dB each candidate is below the best pair; NaN if it was not measured.

    In a survey of winners, the loss is 0 for the winner and more for any other pair.
    """
    columns = {pair: column for column, pair in enumerate(sweeps.pairs)}
    absent = math.nan if sweeps.has_snr else 0.0
    rows = []
    for outcome in outcomes:
        values = sweeps.values[outcome.capture.name]
        chosen = (
            values[columns[c.pair]] if c.pair in columns else absent for c in outcome.prediction.candidates
        )
        rows.append([float(np.nanmax(values) - value) for value in chosen])
    return rows


def score(outcomes: Sequence[Outcome], sweeps: Sweeps) -> Score | None:
    """Score the outcomes that have a sweep, beside the best fixed beam. It is `None` if none has a sweep."""
    if not (outcomes := [outcome for outcome in outcomes if outcome.capture.name in sweeps.values]):
        return None

    def shortfalls() -> Iterator[NDArray[np.float64]]:
        """Each outcome's losses, (pairs,), one at a time, since all may not fit in a board's memory."""
        for outcome in outcomes:
            values = sweeps.values[outcome.capture.name]
            yield np.nanmax(values) - values

    hits = np.zeros(len(sweeps.pairs), int)
    winners = []
    for below in shortfalls():
        hits += below <= (MARGIN_DB if sweeps.has_snr else 0)
        winners.append(np.flatnonzero(below == 0))
    fixed = int(hits.argmax())
    columns = [fixed, *_commonest_winners(winners, 5)]
    rows = [below[columns].tolist() for below in shortfalls()]
    as_one_beam = _figures([row[:1] for row in rows], sweeps.has_snr)
    as_a_list = _figures([row[1:] for row in rows], sweeps.has_snr)
    top_k = as_a_list.model_dump(include={"top1", "top3", "top5"})
    declined = Counter(str(o.prediction.reason) for o in outcomes if o.prediction.reason)
    return Score(
        captures=len(outcomes),
        from_frames=sum(outcome.from_frames for outcome in outcomes),
        answered=1 - declined.total() / len(outcomes),
        declined=dict(declined.most_common()),
        model=_figures(losses(outcomes, sweeps), sweeps.has_snr),
        fixed_pair=sweeps.pairs[fixed],
        fixed=as_one_beam.model_copy(update=top_k),
    )


def _commonest_winners(winners: Sequence[NDArray[np.intp]], count: int) -> list[int]:
    """Choose `count` pairs by greedy set cover: each wins the most captures that the earlier ones do not.

    `winners` has the indices of each capture's best pairs, of which a tie gives several.
    """
    chosen: list[int] = []
    while winners and len(chosen) < count:
        chosen.append(int(np.bincount(np.concatenate(winners)).argmax()))
        winners = [tied for tied in winners if chosen[-1] not in tied]
    return chosen


def _figures(ranked: list[list[float]], has_snr: bool) -> Figures:
    """Sum up the losses of each capture's candidates, best first. A declined capture has none."""

    def share(top: int, margin: float) -> float:
        return sum(any(loss <= margin for loss in row[:top]) for row in ranked) / len(ranked)

    first = [row[0] for row in ranked if row]
    measured = [loss for loss in first if not math.isnan(loss)]
    return Figures(
        top1=share(1, 0),
        top3=share(3, 0),
        top5=share(5, 0),
        within_1db=share(1, MARGIN_DB) if has_snr else None,
        mean_loss_db=sum(measured) / len(measured) if has_snr and measured else None,
        unmeasured=len(first) - len(measured),
    )
