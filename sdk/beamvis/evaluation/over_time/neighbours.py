"""Which beams point in similar directions. A survey's sweeps show that, and beam numbers may not."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.pair_grid import Levels, Numbers, PairGrid

MAX_RIVALS = 8  # A radio that tried more beams at each end might as well sweep.
SAME_PATH_BEAMS = 6  # Two beams are on one path if one is among this many nearest to the other.
SOFTNESS_DB = 2.0  # A beam's nearness to a sweep's best beam falls by a factor of e for this many dB.


class Rivals(NamedTuple):
    """Which other beams a radio tries: the `nearest` few, or the two whose numbers are a `stride` away."""

    nearest: int = 0
    stride: int = 0


class Neighbours:
    """Ranks each end's beams by how often they are strong together, in sweeps of shape (pairs,)."""

    def __init__(self, grid: PairGrid, sweeps: Iterable[Levels]) -> None:
        nearness = [np.zeros((beams, beams)) for beams in grid.shape]
        for sweep in sweeps:
            table = np.exp((grid.table(sweep, missing=-np.inf) - sweep.max()) / SOFTNESS_DB)
            for own, odds in zip(nearness, (table.max(axis=1), table.max(axis=0)), strict=True):
                own += np.outer(odds**2, odds)
        self._grid = grid
        self._nearest = []
        """For each end, (beams, beams - 1): the other beams, nearest first."""
        for own in nearness:
            np.fill_diagonal(own, np.inf)
            self._nearest.append((-own).argsort()[:, 1:])

    def rivals(self, end: int, rivals: Rivals) -> Numbers:
        """(beams, `MAX_RIVALS`): each beam's rivals, and -1 for the rest. End 0 is tx, and end 1 is rx."""
        count = self._grid.shape[end]
        beams = self._nearest[end][:, : rivals.nearest]
        if rivals.stride:
            beams = np.arange(count)[:, None] + (-rivals.stride, rivals.stride)
        table = np.full((count, MAX_RIVALS), -1)
        table[:, : beams.shape[1]] = np.where((beams >= 0) & (beams < count), beams, -1)
        return table

    def are_on_one_path(self, pairs: Numbers, others: Numbers) -> NDArray[np.bool_]:
        """Whether each of the pairs has the same beams as its other, or nearby ones, at both ends."""
        is_near = np.ones(len(pairs), bool)
        for end, nearest in enumerate(self._nearest):
            own, other = self._grid.beams_of(pairs, end), self._grid.beams_of(others, end)
            is_near &= (own == other) | (nearest[own, :SAME_PATH_BEAMS] == other[:, None]).any(axis=1)
        return is_near
