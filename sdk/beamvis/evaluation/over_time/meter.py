"""A radio's readings in a simulated link. Each has fresh noise, so none can flatter a choice."""

import numpy as np

from beamvis.evaluation.over_time.traffic import Array
from beamvis.pair_grid import Levels, Numbers, PairGrid


class Meter:
    """Adds normal noise, with a standard deviation of `noise_db`, to true levels. It is repeatable.

    Pairs are known by their indices, and `snrs_db` always has their true levels, (pairs,).
    """

    def __init__(self, grid: PairGrid, noise_db: float = 0.0) -> None:
        self.grid, self.noise_db = grid, noise_db
        self._rng = np.random.default_rng(0)

    def read(self, snrs_db: Levels, pair: int) -> float:
        """Measure one pair, in dB."""
        return self._rng.normal(snrs_db.item(pair), self.noise_db)

    def read_all(self, snrs_db: Levels, pairs: Numbers) -> Array:
        """Measure pairs of any shape. Pair -1 is none, and reads as minus infinity."""
        read_db, is_pair = np.full(pairs.shape, -np.inf), pairs >= 0
        true_db = snrs_db[pairs[is_pair]]
        read_db[is_pair] = true_db + self.noise_db * self._rng.standard_normal(len(true_db))
        return read_db

    def sweep(self, snrs_db: Levels) -> dict[int, float]:
        """One of `sweeps`, as each pair's reading."""
        (pairs,), (read_db,) = self.sweeps(snrs_db, 1)
        return dict(zip(pairs[pairs >= 0].tolist(), read_db[pairs >= 0].tolist(), strict=True))

    def sweeps(self, snrs_db: Levels, count: int) -> tuple[Numbers, Array]:
        """Sweep as in 802.11ad: tx's beams toward rx's best, and then rx's toward the one that tx chose.

        It gives the pairs and their readings, each (count, beams of both ends).
        """
        column = self.grid.beam_of(int(snrs_db.argmax()), axis=1)
        tx_pairs = np.tile(self.grid.pairs_at[:, column], (count, 1))
        tx_db = self.read_all(snrs_db, tx_pairs)
        rx_pairs = self.grid.pairs_at[tx_db.argmax(axis=1)]
        rx_pairs[:, column] = -1  # That pair has been read already.
        return np.hstack([tx_pairs, rx_pairs]), np.hstack([tx_db, self.read_all(snrs_db, rx_pairs)])
