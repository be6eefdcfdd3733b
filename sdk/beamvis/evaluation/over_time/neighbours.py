"""Which beams point in similar directions. A survey's sweeps show that, and beam numbers may not."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from beamvis.pair_grid import Levels, PairGrid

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
        self._nearest = [
            [
                [other for other in others if other != beam]
                for beam, others in enumerate((-own).argsort().tolist())
            ]
            for own in nearness
        ]
        """For each end and each of its beams: the others, nearest first."""
        self._places = list(zip(grid.rows.tolist(), grid.columns.tolist(), strict=True))
        self._pairs_at = grid.pairs_at
        self.beside = cache(self._beside)
        """Hundreds of policies ask for the same rivals at every moment, so the answers are kept."""

    def _beside(self, pair: int, end: int, rivals: Rivals) -> list[int]:
        """The pairs that differ from `pair` by a rival beam at one end. End 0 is tx, and end 1 is rx."""
        row, column = place = self._places[pair]
        own, nearest = place[end], self._nearest[end]
        beams = nearest[own][: rivals.nearest]
        if rivals.stride:
            beams = [beam for beam in (own - rivals.stride, own + rivals.stride) if 0 <= beam < len(nearest)]
        others = (
            self._pairs_at.item(row, beam) if end else self._pairs_at.item(beam, column) for beam in beams
        )
        return [other for other in others if other >= 0]

    def are_on_one_path(self, a: int, b: int) -> bool:
        """Whether the pairs with these indices have the same or nearby beams at both ends."""
        by_end = zip(self._nearest, self._places[a], self._places[b], strict=True)
        return all(one == other or other in nearest[one][:SAME_PATH_BEAMS] for nearest, one, other in by_end)
