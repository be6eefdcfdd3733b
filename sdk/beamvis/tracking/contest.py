"""Setting a few pairs against each other over the scenarios: which to use, and which might yet beat it."""

from collections.abc import Collection, Mapping

import numpy as np

from beamvis.beam_grid import BeamGrid
from beamvis.tracking.belief import Scenarios
from beamvis.tracking.normal import below
from beamvis.tracking.slides import Shares

MISS_DB = 1.0  # the loss that probes are spent to avoid
HYSTERESIS_DB = 0.1  # about int8's step, so that rounding alone does not make the beam flap


def strongest(levels_db: Mapping[int, float], in_use: int | None) -> int:
    """Of these pairs, with hysteresis."""
    return max(levels_db, key=lambda pair: levels_db[pair] + HYSTERESIS_DB * (pair == in_use))


class Contest:
    """A path that was not measured at this moment counts as clear, since it may be."""

    def __init__(
        self,
        scenarios: Scenarios,
        readings_db: Mapping[int, float],
        entrants: Collection[int],
        grid: BeamGrid,
    ) -> None:
        """Besides the `entrants` and the pairs that were read, the summit of every path takes part."""
        summits = grid.pairs_at[scenarios.tx_db.argmax(axis=2), scenarios.rx_db.argmax(axis=2)]
        self.pairs = sorted({*summits.ravel().tolist(), *readings_db, *entrants} - {-1})
        self._weights = scenarios.weights
        # (scenarios, paths, pairs)
        clear_db = (
            scenarios.tx_db[:, :, grid.rows[self.pairs]] + scenarios.rx_db[:, :, grid.columns[self.pairs]]
        )
        now_db = clear_db + scenarios.gains_db[:, :, None]

        path = now_db.argmax(axis=1)  # (scenarios, pairs), as are the rest
        scenario = np.arange(len(path))[:, None]
        self._clear_db = clear_db.max(axis=1)
        self._snrs_db = now_db.max(axis=1)
        self._on_measured_path = scenarios.is_measured[scenario, path]
        self._errors_db = scenarios.pair_errors_db[scenario, path]
        self._errors_db += np.where(self._on_measured_path, 0, scenarios.level_errors_db[scenario, path])
        self._is_read = np.array([pair in readings_db for pair in self.pairs])
        self._snrs_db[:, self._is_read] = [readings_db[pair] for pair in self.pairs if pair in readings_db]

    def favourite(self, in_use: int | None) -> int:
        """The pair with the most SNR on average."""
        means_db = dict(zip(self.pairs, (self._weights @ self._snrs_db).tolist(), strict=True))
        return strongest(means_db, in_use)

    def shortfall_db(self, pair: int) -> float:
        """How far it is below what the best pair would give with nobody in the way."""
        return float(self._weights @ (self._clear_db.max(axis=1) - self._snrs_db[:, self.pairs.index(pair)]))

    def is_detour(self, pair: int, margin_db: float) -> bool:
        """Whether another would probably be better by `margin_db`, with nobody in the way."""
        behind_db = self._clear_db.max(axis=1) - self._clear_db[:, self.pairs.index(pair)]
        return bool(self._weights @ (behind_db > margin_db) > 0.5)

    def is_on_measured_path(self, pair: int) -> bool:
        return bool(self._weights @ self._on_measured_path[:, self.pairs.index(pair)] > 0.5)

    def chance_of_losing(self, pair: int, margin_db: float) -> float:
        """That the scenario is one in which it is more than `margin_db` behind."""
        behind_db = self._snrs_db.max(axis=1) - self._snrs_db[:, self.pairs.index(pair)]
        return float(self._weights @ (behind_db > margin_db))

    def challengers(self, pair: int, least_chance: float, most: int) -> list[int]:
        """The pairs that are likeliest to make `pair` a miss, by greedy cover of the scenarios."""
        to_beat_db = self._snrs_db[:, self.pairs.index(pair)]
        is_open = ~self._is_read & (np.array(self.pairs) != pair)
        chosen: list[int] = []
        while len(chosen) < most:
            chances = self._chances_of_beating(to_beat_db) * is_open
            if chances[best := int(chances.argmax())] < least_chance:
                break
            chosen.append(self.pairs[best])
            is_open[best] = False
            to_beat_db = np.maximum(to_beat_db, self._snrs_db[:, best] - self._doubt_db(best))
        return chosen

    def _doubt_db(self, column: int) -> Shares:
        """A path that has not been measured may turn out blocked too, so it covers for no other."""
        return np.where(self._on_measured_path[:, column], 0, np.inf)

    def _chances_of_beating(self, to_beat_db: Shares) -> Shares:
        leads_db = self._snrs_db - to_beat_db[:, None] - MISS_DB
        return np.asarray(self._weights @ below(leads_db, self._errors_db))
