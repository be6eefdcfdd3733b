"""A channel as a few paths, such as the direct one and two reflections, each of which can be blocked alone.

A path gives a beam pair its own level, plus the gain of the tx beam, plus that of the rx beam. A 60 GHz
channel is wide enough to resolve its paths, so their powers add. None of this depends on the beams' order.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from beamvis.pair_grid import Levels, PairGrid
from beamvis.pattern import Pattern
from beamvis.schema import Schema
from beamvis.vision.network import Floats

NEPERS_PER_DB = math.log(10) / 10
"""The power of a level in dB is the exponential of this times the level."""

PATHS = 3  # They are the direct one and two reflections. A fourth is seldom strong enough to steer by.
UNEXPLAINED_DB = 3.0  # A pair with twice the power of the paths so far belongs to another.
ABSENT_DB = 60.0  # A path that a map does not have is put this far below the strongest.


class Paths(NamedTuple):
    """The paths of one channel, in dB."""

    levels_db: Floats
    """(paths,): about the level that each path gives its best pair."""
    tx_db: Floats
    """(paths, tx beams): each path's profile, which is the gain of every beam. The best is near 0."""
    rx_db: Floats
    """(paths, rx beams): the same at rx."""
    bearings_deg: Floats | None = None
    """(paths,): each path's bearing at the end whose antenna pattern was learned, if there is one."""

    def pair_levels_db(self, grid: PairGrid) -> Levels:
        """(pairs,): each pair's level, from the sum of the paths' powers. Any leading axes are kept."""
        tx_powers = np.exp(NEPERS_PER_DB * (self.levels_db[..., None] + self.tx_db))
        powers = tx_powers.swapaxes(-1, -2) @ np.exp(NEPERS_PER_DB * self.rx_db)  # (tx beams, rx beams)
        by_pair = powers.reshape(*powers.shape[:-2], -1).take(grid.cells, axis=-1)
        return np.asarray(np.log(by_pair) / NEPERS_PER_DB)


class Accuracy(Schema):
    """How far a survey's own readings lay from stage 2's paths, as standard deviations."""

    noise_db: NonNegativeFloat = 0.0
    """The noise of one reading."""
    beam_db: NonNegativeFloat = 0.0
    """The map's systematic error in one of the best beams, against the others."""
    level_db: NonNegativeFloat = 0.0
    """The map's systematic error that the best beams have in common."""
    position: NonNegativeFloat = 0.0
    """How far the antenna is from the centre of its box, in radio sizes."""


class PathOutputs(Schema):
    """What stage 2 gives for each path in turn: its level, then its tx values, then its rx values.

    An end has a profile; or a bearing, if its pattern was learned; or nothing, if it does not steer, or
    turned in a survey that had no headings. A bearing is a vector's projections on `directions`, plus any
    offset. Every output is zero or more.
    """

    count: PositiveInt
    widths: tuple[int, int]
    """How many values tx has, and rx."""
    level_floor_db: float
    level_unit_db: PositiveFloat
    """A level is `level_floor_db` + this times its output."""
    profile_floor_db: float
    """A gain is this + its output."""
    has_snr: bool
    """Whether it learned from SNR. From winners, only levels near the best count, and on no known scale."""
    lowest_reading_db: float | None = None
    """The survey's weakest reading. A lost sample is taken to be no stronger."""
    logits_per_db: PositiveFloat = 1.0
    """With this factor, a softmax of the pairs' levels gives each one's probability of being the best."""
    accuracy: Accuracy = Accuracy()

    def read(self, outputs: Floats, grid: PairGrid, pattern: Pattern | None) -> Paths:
        by_path = outputs.reshape(self.count, -1)
        levels_db = by_path[:, 0] * self.level_unit_db + self.level_floor_db
        by_end = by_path[:, 1 : 1 + self.widths[0]], by_path[:, 1 + self.widths[0] :]
        profiles_db, bearings_deg = [], None
        for end, values, beams in zip(("tx", "rx"), by_end, grid.shape, strict=True):
            if pattern and pattern.is_learned and pattern.end == end:
                cosines, sines = directions(values.shape[1]) @ values.T
                bearings_deg = np.degrees(np.arctan2(sines, cosines))
                profiles_db.append(pattern.gains_at(bearings_deg))
            elif values.size:
                profiles_db.append(values + self.profile_floor_db)
            else:
                profiles_db.append(np.zeros((self.count, beams), np.float32))
        return Paths(levels_db, profiles_db[0], profiles_db[1], bearings_deg)


def directions(count: int) -> Floats:
    """(2, count): the cosines and sines of evenly spaced angles, from 0."""
    angles = np.arange(count, dtype=np.float32) * np.float32(2 * np.pi / count)
    return np.stack([np.cos(angles), np.sin(angles)])


def decompose(levels_db: Levels, grid: PairGrid) -> Paths:
    """The paths in a stage 2 that rates each pair, by greedy cross approximation.

    The row and the column through the best pair are the profiles of the strongest path. The best pair that it
    leaves unexplained starts the next.
    """
    table_db = grid.table(levels_db, missing=float(levels_db.min()))
    paths = Paths(
        np.full(PATHS, table_db.max() - ABSENT_DB, np.float32),
        np.zeros((PATHS, grid.shape[0]), np.float32),
        np.zeros((PATHS, grid.shape[1]), np.float32),
    )
    floor_db = table_db.min()
    for path in range(PATHS):
        row, column = divmod(int(table_db.argmax()), grid.shape[1])
        if path and table_db[row, column] < floor_db + UNEXPLAINED_DB:
            break
        paths.levels_db[path] = table_db[row, column]
        paths.tx_db[path] = table_db[:, column] - table_db[row, column]
        paths.rx_db[path] = table_db[row] - table_db[row, column]
        explained_db = table_db[:, column, None] + paths.rx_db[path]
        table_db = np.where(table_db > explained_db + UNEXPLAINED_DB, table_db, floor_db)
    return paths
