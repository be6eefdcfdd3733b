"""How far a survey's own sweeps lie from stage 2's map. By that a tracker knows when a reading is odd."""

import numpy as np

from beamvis.beam_grid import BeamGrid, fill_unmeasured
from beamvis.ranking import Spread
from beamvis.vision.network import Floats

HILL_DB = 3.0  # the pairs that the map has this near to its best are compared
QUANTILE = 0.9  # of the errors. Fades are among the rest
DEVIATIONS = 1.645  # that share of a normal distribution is within so many


def measure_spread(expected_db: Floats, measured_db: Floats, grid: BeamGrid) -> Spread:
    """Both are (captures, pairs), with NaN for a pair that was not measured."""
    levels_db, pairs_db, beams = [0.0], [0.0], [np.zeros(2)]
    for expected, measured in zip(expected_db, measured_db, strict=True):
        errors_db = (measured - expected)[(expected > expected.max() - HILL_DB) & ~np.isnan(measured)]
        if errors_db.size:
            levels_db.append(float(errors_db.mean()))
            pairs_db += (errors_db - errors_db.mean()).tolist()
        beams.append(grid.summit(fill_unmeasured(measured)) - grid.summit(expected))
    level_db, pair_db, in_beams = (
        np.round(np.quantile(np.abs(errors), QUANTILE, axis=0) / DEVIATIONS, 3).tolist()
        for errors in (levels_db, pairs_db, beams)
    )
    return Spread(level_db=level_db, pair_db=pair_db, beams=in_beams)
