"""What stage 2 is to learn from a survey's located captures, once what would mislead it is taken out."""

from typing import NamedTuple

import numpy as np

from beamvis.beam_grid import BeamGrid, Levels, fill_unmeasured
from beamvis.prediction import End
from beamvis.survey import Survey
from beamvis.survey.signals import best_levels_db
from beamvis_convert.training.compact.delay import find_delay_s, without_delay
from beamvis_convert.training.compact.fades import find_fades
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.turning import turned_back, turning_ends


class Lessons(NamedTuple):
    positions: Positions
    """Without the fades, and without the cameras' delays."""
    values: Levels
    """(captures, pairs): their sweeps, as if no station had turned."""
    faded: list[str]
    delays_ms: dict[str, float]
    turning: list[End]


def prepare_lessons(survey: Survey, positions: Positions) -> Lessons:
    grid = BeamGrid(survey.sweeps.pairs, survey.codebooks)
    values = np.array([survey.sweeps.values[capture.name] for capture in positions.captures], np.float32)
    summits = np.array([grid.summit(sweep) for sweep in fill_unmeasured(values)])
    is_faded = find_fades(positions, best_levels_db(survey, [capture.name for capture in positions.captures]))
    faded = [positions.captures[at].name for at in np.flatnonzero(is_faded)]

    delays_ms = {}
    for camera in dict.fromkeys(region.camera for region in positions.regions):
        delay_s = find_delay_s(positions, np.where(is_faded[:, None], np.nan, summits), camera)
        if delay_s is not None:
            delays_ms[camera] = float(round(delay_s * 1000))
            positions = without_delay(positions, camera, delay_s)

    positions, values, summits = positions.without(is_faded), values[~is_faded], summits[~is_faded]
    if turning := turning_ends(positions, summits, grid):
        values = turned_back(positions, values, summits, turning, grid)
    return Lessons(positions, values, faded, delays_ms, turning)
