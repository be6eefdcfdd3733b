"""A radio's readings in a simulated link. Each has fresh noise, so none can flatter a choice."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from beamvis.pair_grid import Levels, PairGrid

DRAWS = 10_007  # This is a prime, so that no pattern of measuring falls in step with the noise.


class Meter:
    """Adds normal noise, with a standard deviation of `noise_db`, to true levels. It is repeatable."""

    def __init__(self, grid: PairGrid, noise_db: float = 0.0) -> None:
        self.grid, self.noise_db = grid, noise_db
        self._noises_db: Iterator[float] = cycle(np.random.default_rng(0).normal(0, noise_db, DRAWS).tolist())
        self._by_row = [line[line >= 0].tolist() for line in grid.pairs_at]
        self._by_column = [line[line >= 0].tolist() for line in grid.pairs_at.T]

    def read(self, snrs_db: Levels, pair: int) -> float:
        """Measure the pair with that index, in dB. `snrs_db` has the true levels, (pairs,)."""
        return snrs_db.item(pair) + next(self._noises_db)

    def read_each(self, snrs_db: Levels, pairs: Sequence[int]) -> dict[int, float]:
        """Measure several pairs. The result has each one's reading in dB, by its index."""
        return {pair: snrs_db.item(pair) + next(self._noises_db) for pair in pairs}

    def sweep(self, snrs_db: Levels) -> dict[int, float]:
        """Sweep as in 802.11ad: tx's beams toward rx's best, and then rx's toward the one that tx chose."""
        column = self.grid.beam_of(int(snrs_db.argmax()), axis=1)
        read_db = self.read_each(snrs_db, self._by_column[column])
        row = self.grid.beam_of(max(read_db, key=read_db.__getitem__), axis=0)
        return self.read_each(snrs_db, self._by_row[row]) | read_db
