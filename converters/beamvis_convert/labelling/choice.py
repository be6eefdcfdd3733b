"""Which captures are most worth boxing."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.survey import Capture, Survey
from beamvis.survey.reader import open_table
from beamvis.survey.table import name_key

SWEEP_BINS = 64  # neighbouring pairs are added up into so many, which still tell the radios' places apart


def new_captures(survey: Survey, boxed: Collection[str]) -> list[Capture]:
    """Those that `frames.csv` lists after the last boxed one. Recording and importing add to its end."""
    by_key = {name_key(capture.name): capture for capture in survey.captures}
    keys = dict.fromkeys(name_key(row.text("capture")) for row in open_table(survey.folder / "frames.csv"))
    listed = [by_key[key] for key in keys if key in by_key]
    last_boxed = max((at for at, capture in enumerate(listed) if capture.name in boxed), default=len(listed))
    return listed[last_boxed + 1 :]


def suggest(survey: Survey, count: int, boxed: Collection[str], new: Sequence[Capture]) -> list[Capture]:
    """Enough to make `count` boxed ones, and up to as many again of the `new`.

    The new are in their own order, so that the rest of them are still new after a break.
    """
    new_names = {capture.name for capture in new}
    old = [capture for capture in survey.captures if capture.images and capture.name not in new_names]
    chosen_new = {capture.name for capture in well_spread(survey, new, count)}
    chosen_old = well_spread(survey, old, count - len(boxed) - len(chosen_new), boxed)
    return [*chosen_old, *(capture for capture in new if capture.name in chosen_new)]


def well_spread(
    survey: Survey, captures: Sequence[Capture], count: int, taken: Collection[str] = ()
) -> list[Capture]:
    """Farthest-point sampling over the sweeps, which follow the radios, and over time.

    So however early one stops, those so far are well spread. They also keep away from those `taken` already.
    """
    if not captures or count < 1:
        return []
    points = _points(survey, captures)
    squares = (points**2).sum(axis=1)
    gaps = np.full(len(captures), np.inf)  # squared, from each to the nearest that is taken

    def take(at: int) -> None:
        np.minimum(gaps, squares + squares[at] - 2 * points @ points[at], out=gaps)
        gaps[at] = -np.inf

    for at, capture in enumerate(captures):
        if capture.name in taken:
            take(at)
    chosen: list[Capture] = []
    while len(chosen) < count and gaps.max() > -np.inf:
        # The last comes first, so that the others are not mistaken for new ones after a break.
        at = len(captures) - 1 if gaps[-1] == np.inf else int(gaps.argmax())
        take(at)
        chosen.append(captures[at])
    return chosen


def _points(survey: Survey, captures: Sequence[Capture]) -> NDArray[np.float64]:
    """(captures, bins + 1): each one's sweep, scaled so that they all spread by 1, and its place in time."""
    pairs = len(survey.sweeps.pairs)
    starts = np.arange(0, pairs, max(pairs // SWEEP_BINS, 1))
    sweeps = np.zeros((len(captures), len(starts)))
    for at, capture in enumerate(captures):
        if capture.name in survey.sweeps.values:
            sweeps[at] = np.add.reduceat(np.nan_to_num(survey.sweeps.values[capture.name]), starts)
    scale = float(np.sqrt(sweeps.var(axis=0).sum())) or 1
    return np.column_stack([sweeps / scale, np.linspace(0, 1, len(captures))])
