"""How good a selector's choices are, against what the radios measured."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from beamvis.prediction import Pair, Prediction, describe
from beamvis.record import Record
from beamvis.survey import Capture, Survey
from beamvis.sweeps import Sweeps

if TYPE_CHECKING:
    from beamvis.selector import Selector

MARGIN_DB = 1.0


class Figures(Record):
    """Shares of all captures: a declined capture or an unmeasured pair is a miss. Winners give no dB."""

    top1: float
    top3: float
    top5: float
    within_1db: float | None
    mean_loss_db: float | None
    """Over the captures that were answered with a measured pair."""
    unmeasured: int


class Score(Record):
    captures: int
    from_frames: int
    """The captures that went through both stages. The rest were answered from their boxes."""
    answered: float
    declined: dict[str, int]
    model: Figures
    fixed_pair: Pair
    """The one pair that does best on these same captures."""
    fixed: Figures
    """That pair's figures in dB. Each top-K is that of the K pairs which win most often."""

    def __str__(self) -> str:
        def line(name: str, figures: Figures) -> str:
            within = "-" if figures.within_1db is None else f"{figures.within_1db:.1%}"
            loss = "-" if figures.mean_loss_db is None else f"{figures.mean_loss_db:.2f} dB"
            return f"{name:<16}{within:>12}{loss:>11}{figures.top1:>8.1%}{figures.top3:>8.1%}"

        declined = "".join(f", {count} {reason}" for reason, count in self.declined.items())
        unmeasured = f", {self.model.unmeasured} with an unmeasured pair" if self.model.unmeasured else ""
        left_out = sum(self.declined.values()) + self.model.unmeasured
        caveat = (
            f"\nOur mean loss leaves out the {left_out} captures with no answer, or an unmeasured one."
            if left_out and self.model.mean_loss_db is not None
            else ""
        )
        return (
            f"{self.captures} captures ({self.from_frames} from frames): "
            f"{self.answered:.1%} answered{declined}{unmeasured}\n"
            f"{'':<16}{'within 1 dB':>12}{'mean loss':>11}{'top-1':>8}{'top-3':>8}\n"
            f"{line('beamvis', self.model)}\n"
            f"{line('best fixed beam', self.fixed)}   ({describe(self.fixed_pair)}){caveat}"
        )


@dataclass(frozen=True)
class Outcome:
    capture: Capture
    prediction: Prediction
    from_frames: bool


def predict_captures(selector: "Selector", survey: Survey, captures: Iterable[Capture]) -> Iterator[Outcome]:
    """Predict each capture from its frames, or else from its boxes. One with neither is passed over."""
    for capture in captures:
        if frames := survey.frames(capture, selector.seeing):
            yield Outcome(capture, selector.predict(frames), from_frames=True)
        elif boxes := {name: capture.boxes[name] for name in selector.cameras if name in capture.boxes}:
            yield Outcome(capture, selector.predict_from_boxes(boxes), from_frames=False)


def losses(outcomes: Iterable[Outcome], sweeps: Sweeps) -> list[list[float]]:
    """How far each candidate of each outcome is below the best pair; NaN if it was not measured."""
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
    """Figures for the outcomes that have a sweep, if any has."""
    if not (outcomes := [outcome for outcome in outcomes if outcome.capture.name in sweeps.values]):
        return None
    values = np.stack([sweeps.values[outcome.capture.name] for outcome in outcomes])
    below = np.nanmax(values, axis=1, keepdims=True) - values
    hits = (below <= (MARGIN_DB if sweeps.has_snr else 0)).sum(axis=0)
    fixed = int(hits.argmax())
    as_one_beam = _figures(below[:, [fixed]].tolist(), sweeps.has_snr)
    as_a_list = _figures(below[:, _commonest_winners(below == 0, 5)].tolist(), sweeps.has_snr)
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


def _commonest_winners(wins: NDArray[np.bool_], count: int) -> list[int]:
    """Columns of `wins` (captures, pairs), by greedy cover: each wins the most captures that are left."""
    chosen = []
    for _ in range(count):
        chosen.append(int(wins.sum(axis=0).argmax()))
        wins = wins[~wins[:, chosen[-1]]]
    return chosen


def _figures(ranked: list[list[float]], has_snr: bool) -> Figures:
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
