"""Noticing that a station turned during the survey, and turning its sweeps back to one heading.

Nothing records the heading. But the best beam of a station that turns differs between visits to one place.
"""

import numpy as np
from numpy.typing import NDArray

from beamvis.beam_grid import BeamGrid, Levels, fill_unmeasured
from beamvis.prediction import ENDS, End
from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.positions import Positions, distances

SAME_PLACE = 0.5  # radio sizes
TURNED_DEG, TURNED_BEAMS = 8.0, 0.6  # more than so short a way explains, and enough to change the best beam
TURNED_SHARE = 0.25  # of the revisits. Fades and shadows' edges explain fewer
MIN_REVISITS, MAX_REVISITS = 20, 1000

Array = NDArray[np.float64]


def turning_ends(positions: Positions, summits: Array, grid: BeamGrid) -> list[End]:
    """`summits` is each capture's best row and column, (captures, 2)."""
    visits = positions.visits()
    slides = []
    for at in evenly_spaced(range(len(summits)), MAX_REVISITS):
        gaps = np.where(visits == visits[at], np.inf, distances(positions.spots, positions.spots[at]))
        if gaps.min() < SAME_PLACE:
            slides.append(np.abs(summits[gaps.argmin()] - summits[at]))
    if len(slides) < MIN_REVISITS:
        return []
    limits = np.maximum(TURNED_DEG / np.array(grid.steps_deg), TURNED_BEAMS)
    if (summits == summits.round()).all():  # winners give whole beams, which differ at every border
        limits = np.maximum(limits, 1)
    has_slid = np.array(slides) > limits  # (revisits, 2)
    moving = [end for end in ENDS if any(r.device == end and not r.is_fixed for r in positions.regions)]
    return [end for end in moving if has_slid[:, ENDS.index(end)].mean() > TURNED_SHARE]


def turned_back(
    positions: Positions, values: Levels, summits: Array, ends: list[End], grid: BeamGrid
) -> Levels:
    """`values`, (captures, pairs), slid until those ends' summits lie on a plane over the positions."""
    terms = np.column_stack(
        [np.ones(len(summits)), np.nan_to_num(positions.spots), np.isnan(positions.spots)]
    )
    planes = terms @ np.linalg.lstsq(terms, summits, rcond=None)[0]
    slides = (planes - summits) * [end in ends for end in ENDS]  # (captures, 2)
    whole = fill_unmeasured(values)
    slid = np.array([grid.slide(sweep, *slide) for sweep, slide in zip(whole, slides, strict=True)])
    return np.asarray(np.maximum(slid, whole.min()))  # it overshoots, and a count of wins cannot be negative
