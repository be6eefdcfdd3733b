"""Which captures are most worth boxing."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.survey import Capture, Survey
from beamvis.survey.reader import open_table
from beamvis.survey.table import name_key

SWEEP_BINS = 64  # neighbouring pairs are added up into so many, which still tell the radios' places apart


def new_captures(survey: Survey, boxed: Collection[str], new_before: Collection[str]) -> list[Capture]:
    """The last that were added to a labelled survey. Recording and importing add to the end of `frames.csv`.

    They are those after the last boxed one. Since boxing them would end that, they stay new until more come.
    """
    by_key = {name_key(capture.name): capture for capture in survey.captures}
    keys = dict.fromkeys(name_key(row.text("capture")) for row in open_table(survey.folder / "frames.csv"))
    listed = [by_key[key] for key in keys if key in by_key]
    known = [at for at, capture in enumerate(listed) if capture.name in boxed or capture.name in new_before]
    added = listed[known[-1] + 1 :] if known else []
    return added or [capture for capture in listed if capture.name in new_before]


def suggest(
    survey: Survey, lots: Iterable[Sequence[Capture]], count: int, boxed: Collection[str]
) -> list[Capture]:
    """From each lot, enough to make `count` of it boxed."""
    chosen: dict[str, Capture] = {}
    for lot in lots:
        taken = {capture.name for capture in lot if capture.name in boxed or capture.name in chosen}
        chosen |= {capture.name: capture for capture in well_spread(survey, lot, count - len(taken), taken)}
    return list(chosen.values())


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
