"""A belief in the terms that a caller knows: what to expect of every pair, and which is a detour."""

import numpy as np

from beamvis.link import parameters as p
from beamvis.link.belief import Hypothesis
from beamvis.link.channel import GAINS_DB
from beamvis.pair_grid import Levels
from beamvis.paths import ABSENT_DB, Paths
from beamvis.ranking import PairScores

LOGITS_PER_DB = 2.0  # A bundle that has no such figure is given that of a radio with 0.7 dB of noise.


class Expectation:
    """Every pair's level under one hypothesis, at its likeliest heading. Each array is (pairs,), in dB."""

    def __init__(self, hypothesis: Hypothesis) -> None:
        self._placement, self._filter = hypothesis.placement, hypothesis.filter
        model, forecast, heading = self._filter.model, self._filter.forecast, self._filter.heading
        fades_db = p.FADES_DB.dot(self._filter.fades[:, :, heading])  # (paths,)
        is_blocked = (forecast.levels_db == forecast.levels_db.max()) | (fades_db > p.DETOUR_DB)

        # The four channels are summed over their paths together, which takes hardly longer than one.
        gains_db = np.repeat(forecast.gains_db[None], 4, axis=0)  # (channels, beams, paths)
        gains_db[:, model.ends[model.turning_axis]] += forecast.turns_db[:, :, heading]
        gains_db[1:] += self._filter.errors_db()
        levels_db = np.repeat(forecast.levels_db[None], 4, axis=0)  # (channels, paths)
        levels_db[2] -= fades_db
        levels_db[3] -= np.float32(ABSENT_DB) * is_blocked
        tx_db, rx_db = (gains_db[:, end].swapaxes(1, 2) for end in model.ends)
        by_channel_db = Paths(levels_db, tx_db, rx_db).pair_levels_db(model.grid)

        self._mapped_db: Levels = by_channel_db[0]
        """What the cameras alone expect."""
        self._clear_db: Levels = by_channel_db[1]
        """That, with the errors that readings have shown."""
        self.levels_db: Levels = by_channel_db[2]
        """That, with each path's expected fade too."""
        self._around_db: Levels = by_channel_db[3]
        """The clear levels without the strongest path, or any that has faded."""

    def gain_db(self, scale: int) -> float:
        """What a reading on that scale adds to `levels_db`."""
        return GAINS_DB[scale] * self._filter.mean.item(scale)

    def pair_scores(self, logits_per_db: float) -> PairScores:
        """The camera's pair scores, corrected by all that readings have shown."""
        model = self._filter.model
        if model.unmapped or not self._placement:
            return PairScores(self.levels_db * logits_per_db, None)
        camera = self._placement.pair_scores
        if model.pattern:
            snrs_db = None if camera.snrs_db is None else self._mapped_db
            return PairScores(self.levels_db * logits_per_db, snrs_db)
        return PairScores(camera.logits + (self.levels_db - self._mapped_db) * logits_per_db, camera.snrs_db)

    def is_detour(self, pair: int) -> bool:
        """Whether another pair would be far better, were nobody in the way."""
        return bool(self._clear_db[pair] < self._clear_db.max() - p.DETOUR_DB)

    def best_detour(self) -> int | None:
        """The best pair if the strongest path were blocked; `None` if no other is useful and likely clear."""
        pair, direct = int(self._around_db.argmax()), int(self._clear_db.argmax())
        is_useful = self._around_db[pair] > self._clear_db[direct] - p.USEFUL_PATH_DB
        return pair if is_useful and pair != direct else None
