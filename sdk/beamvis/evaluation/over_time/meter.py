"""A radio's readings in a simulated link. Each has noise of its own, so none can flatter a choice."""

from itertools import cycle

import numpy as np

from beamvis.pair_grid import Levels, PairGrid

DRAWS = 10_007  # This is a prime, so that no habit of measuring falls in step with the noise.


class Meter:
    def __init__(self, grid: PairGrid, noise_db: float = 0.0) -> None:
        self.grid, self.noise_db = grid, noise_db
        self._noises_db = cycle(np.random.default_rng(0).normal(0, noise_db, DRAWS).tolist())
        self._by_row = [line[line >= 0].tolist() for line in grid.pairs_at]
        self._by_column = [line[line >= 0].tolist() for line in grid.pairs_at.T]

    def read(self, snrs_db: Levels, pair: int) -> float:
        return snrs_db.item(pair) + float(next(self._noises_db))

    def sweep(self, snrs_db: Levels) -> dict[int, float]:
        """As in 802.11ad: tx's beams toward the peer's best, and then rx's toward the one that tx chose."""
        column = self.grid.beam_of(int(snrs_db.argmax()), axis=1)
        read_db = {pair: self.read(snrs_db, pair) for pair in self._by_column[column]}
        row = self.grid.beam_of(max(read_db, key=read_db.__getitem__), axis=0)
        return {pair: self.read(snrs_db, pair) for pair in self._by_row[row]} | read_db
