"""What is believed of the channel under one hypothesis, and how time and the radios change that.

A grid (point-mass) filter holds the station's heading and each path's fade, which change by jumps. A Kalman
filter holds the small errors of `channel.py`. Each is updated with the other summed out, which is assumed
density filtering; the Kalman step is that of probabilistic data association (Bar-Shalom and Tse, 1975).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.link.channel import GAINS_DB, ChannelModel, Forecast
from beamvis.link.fades import CELLS_DB, over_depths, predict_fades
from beamvis.link.heading import Turning, predict_heading
from beamvis.paths import NEPERS_PER_DB
from beamvis.vision.network import Floats

Array = NDArray[np.float64]

FADES_NEPERS = -NEPERS_PER_DB * p.FADES_DB
KEPT_POWERS = np.exp(FADES_NEPERS)
"""(depths,): the share of its power that a fade leaves a path."""
CELL_VARIANCES = (p.FADES_DB > 0) * CELLS_DB**2 / 12
"""(depths,): the variance of a fade within its cell, as for uniform quantisation."""
EVERY_DEPTH = np.ones_like(p.FADES_DB)
"""(depths,): a product with this sums over the depths, and is quicker than `sum`."""
TINY = np.float32(1e-12)  # It keeps every chance above zero, and clear of the slow subnormal numbers.


class Reading(NamedTuple):
    pair: int
    level_db: float
    """For a lost sample, the most that it can have been."""
    is_lost: bool
    scale: int
    """`READING` or `SIGNAL`."""
    noise_db: float


class ChannelFilter(NamedTuple):
    model: ChannelModel
    forecast: Forecast
    headings: Floats
    """(rates, headings), as in `heading.py`; or (1, 1) if the model has no pattern."""
    fades: Floats
    """(headings, paths, depths): the probability of each depth, given the heading."""
    mean: Array
    """(states,): the Kalman filter's mean. Its `covariance` is (states, states)."""
    covariance: Array
    age_s: float = -p.FIRST_STEP_S
    """The time since its first readings."""
    anchor: int | None = None
    """The pair round which its lobes lie."""

    @classmethod
    def before_readings(cls, model: ChannelModel, forecast: Forecast, headings: Floats) -> "ChannelFilter":
        fades = np.zeros((headings.shape[1], model.paths, len(p.FADES_DB)), np.float32)
        fades[:, :, 0] = 1
        states = len(model.lasts_s)
        return cls(model, forecast, headings, fades, np.zeros(states), np.eye(states))

    @property
    def heading(self) -> int:
        """The index of the likeliest heading."""
        return int(self.headings.sum(axis=0).argmax())

    def errors_db(self) -> Floats:
        """(paths, beams): what the states' means add to the forecast's profiles."""
        return self.forecast.errors_db(self.mean.astype(np.float32))

    def predict(
        self, forecast: Forecast, elapsed_s: float, onsets: Floats, turning: Turning
    ) -> "ChannelFilter":
        """The prediction step. `onsets` is (paths,): how many fades a second begin on each clear path."""
        headings, fades = self.headings, predict_fades(self.fades, elapsed_s, onsets)
        if self.model.pattern:
            headings, fades = predict_heading(headings, fades, elapsed_s, turning)
        kept = np.exp(-elapsed_s / self.model.lasts_s)
        covariance = self.covariance * (kept[:, None] * kept)
        covariance.flat[:: len(kept) + 1] += 1 - kept**2
        mean, age_s = self.mean * kept, self.age_s + elapsed_s
        return ChannelFilter(self.model, forecast, headings, fades, mean, covariance, age_s, self.anchor)

    def anchored(self, pair: int | None, is_choice: bool = False) -> "ChannelFilter":
        """A lost link's filter gets its lobes round that pair. A choice may be a new path, with any fade."""
        model, fades = self.model, self.fades
        if pair is None or not model.lobes:
            return self
        is_kept = np.ones(len(self.mean), bool)
        for axis in model.lobes:
            if self.anchor is None or model.grid.beam_of(pair, axis) != model.grid.beam_of(self.anchor, axis):
                is_kept[model.beam_states[0, model.ends[axis]]] = False
        covariance = np.where(is_kept & is_kept[:, None], self.covariance, np.eye(len(is_kept)))
        if is_choice and pair != self.anchor:
            fades = (fades + (p.FADES_DB == 0) + np.float32(1 / len(p.FADES_DB))) / 3
        forecast = model.with_lobes(self.forecast, pair)
        return ChannelFilter(
            model, forecast, self.headings, fades, self.mean * is_kept, covariance, self.age_s, pair
        )

    def hear(self, reading: Reading) -> tuple["ChannelFilter", float]:
        """The filter after a reading, and that reading's likelihood."""
        mapped_db, jacobians = self._of_pair(reading)
        clear = np.exp(NEPERS_PER_DB * (mapped_db + (self.mean @ jacobians).astype(np.float32)))
        usual = clear * np.exp(over_depths(self.fades, FADES_NEPERS))  # (headings, paths), as is `clear`
        total = usual.sum(axis=1, keepdims=True)
        shares = usual / total
        jacobian = jacobians @ (self.headings.sum(axis=0) @ shares)  # (states,)
        spread = self.covariance @ jacobian
        least_variance = float(jacobian @ spread) + reading.noise_db**2

        # Each path takes every depth of fade in turn, while the others keep their usual ones.
        powers = clear[:, :, None] * KEPT_POWERS + (total - usual)[:, :, None]  # (headings, paths, depths)
        errors_db = reading.level_db - np.log(powers) / NEPERS_PER_DB
        errors_db = np.minimum(errors_db, 0) if reading.is_lost else errors_db
        variances = (self._map_variances(mapped_db, shares) + least_variance)[:, None, None] + CELL_VARIANCES

        # The likelihood is Student's t with 5 degrees of freedom, so that one odd reading rules nothing out.
        fits = 1 / (1 + errors_db**2 / (5 * variances))
        heard, evidence, weights = self._weighed(
            fits * fits * fits / (1 if reading.is_lost else variances**0.5)
        )

        # The Kalman step uses the score and Fisher information of that likelihood, averaged over the grid.
        precisions = np.minimum(1.2 * fits, 1) / variances
        precisions = precisions * (errors_db < 0) if reading.is_lost else precisions
        scores = precisions * errors_db
        score = float(np.vdot(weights, scores))
        information = float(np.vdot(weights, precisions - scores**2)) + score**2
        covariance = self.covariance - min(max(information, 0), 1 / least_variance) * spread[:, None] * spread
        return heard._replace(mean=self.mean + spread * score, covariance=covariance), evidence

    def hear_many(self, readings: Sequence[Reading]) -> "ChannelFilter":
        """One step of an extended Kalman filter, at the likeliest heading and the usual fades."""
        heading = self.heading
        by_reading = [self._of_pair(reading) for reading in readings]
        mapped_db = np.array([levels_db[heading] for levels_db, _ in by_reading])  # (readings, paths)
        jacobians = np.array([jacobian for _, jacobian in by_reading])  # (readings, states, paths)
        usual = np.exp(NEPERS_PER_DB * (mapped_db + self.mean @ jacobians - self.fades[heading] @ p.FADES_DB))
        shares = usual / usual.sum(axis=1, keepdims=True)
        jacobian = (jacobians @ shares[:, :, None])[:, :, 0]
        errors_db = [reading.level_db for reading in readings] - np.log(usual.sum(axis=1)) / NEPERS_PER_DB
        errors_db = np.where([reading.is_lost for reading in readings], np.minimum(errors_db, 0), errors_db)
        variances = self._depth_errors_db(mapped_db, shares) ** 2 + readings[0].noise_db ** 2

        spreads = jacobian @ self.covariance
        gains = np.linalg.solve(spreads @ jacobian.T + np.diag(variances), spreads).T
        return self._replace(mean=self.mean + gains @ errors_db, covariance=self.covariance - gains @ spreads)

    def hear_choice(self, pair: int, noise_db: float) -> tuple["ChannelFilter", float]:
        """The radios choose a path, and a beam for it at each end, each by a softmax of the levels."""
        grid, each_path = self.model.grid, np.arange(self.model.paths)
        profiles_db = self.forecast.profiles_db + self.errors_db()
        chances = np.ones(profiles_db.shape[:2])  # (headings, paths)
        peaks_db = np.zeros(profiles_db.shape[:2])
        for end, chosen in zip(self.model.ends, (grid.rows[pair], grid.columns[pair]), strict=True):
            levels_db, jacobian_db = profiles_db[:, :, end], self.forecast.jacobian_db[:, :, end]
            leads_db = (
                jacobian_db[:, each_path, levels_db[self.heading].argmax(axis=1)] - jacobian_db[:, :, chosen]
            )
            variances = (leads_db * (self.covariance @ leads_db)).sum(axis=0) / 2 + noise_db**2
            softness_db = p.CHOICE_SOFTNESS * np.sqrt(variances)  # (paths,)
            best_db = levels_db.max(axis=2)
            odds = np.exp((levels_db - best_db[:, :, None]) / softness_db[:, None])
            chances *= odds[:, :, chosen] / odds.sum(axis=2)
            peaks_db += best_db + softness_db * np.log(odds.sum(axis=2))

        softness_db = p.CHOICE_SOFTNESS * np.hypot(noise_db, self.model.accuracy.level_db + CELLS_DB[1])
        below_db = peaks_db.max(axis=1, keepdims=True) - peaks_db
        odds = np.exp(-(below_db[:, :, None] + p.FADES_DB) / softness_db)  # (headings, paths, depths)
        usual = np.exp(-(below_db + over_depths(self.fades, p.FADES_DB)) / softness_db)
        others = 1 - np.eye(self.model.paths)
        for_choice = odds * chances[:, :, None] + ((usual * chances) @ others)[:, :, None]
        likelihoods = for_choice / (odds + (usual @ others)[:, :, None])
        likelihoods += (p.LOST_CHOICE if self.model.is_lost else p.ODD_CHOICE) / len(grid.rows)
        heard, evidence, _ = self._weighed(likelihoods.astype(np.float32))
        return heard, evidence

    def _of_pair(self, reading: Reading) -> tuple[Floats, Floats]:
        """What the map gives a reading's pair, (headings, paths); and its Jacobian, (states, paths)."""
        grid, (profiles_db, jacobian_db, _, _) = self.model.grid, self.forecast
        tx, rx = grid.rows[reading.pair], grid.shape[0] + grid.columns[reading.pair]
        jacobians = jacobian_db[:, :, tx] + jacobian_db[:, :, rx]
        jacobians[reading.scale] = GAINS_DB[reading.scale]
        return profiles_db[:, :, tx] + profiles_db[:, :, rx], jacobians

    def _depth_errors_db(self, mapped_db: Floats, shares: Floats) -> Floats:
        """The map's extra error down its sidelobes, (n,), from the paths' levels and shares, (n, paths)."""
        depths_db = np.maximum(self.forecast.levels_db - p.DETOUR_DB - mapped_db, 0)
        return np.asarray((depths_db * shares) @ self.model.depth_errors)

    def _map_variances(self, mapped_db: Floats, shares: Floats) -> Floats:
        """The variance of that error, (headings,), with more wherever the pattern stands in for the map."""
        errors_db = self._depth_errors_db(mapped_db, shares)
        if pattern := self.model.pattern:
            errors_db[0 if pattern.is_learned else 1 :] += p.PATTERN_ERROR_DB
        return errors_db**2

    def _weighed(self, likelihoods: Floats) -> tuple["ChannelFilter", float, Floats]:
        """Bayes's rule on the grid: the filter, the evidence, and the weight of each cell of `likelihoods`.

        They are (headings, paths, depths), for one path's fade at a time. The paths are mixed by the variance
        that their fades give the likelihood, which is exact whenever only one of them matters.
        """
        joint = self.fades * likelihoods
        by_path = over_depths(joint, EVERY_DEPTH)  # (headings, paths), as are the next two
        matters = np.abs(over_depths(joint * likelihoods, EVERY_DEPTH) - by_path**2) + TINY**2
        matters /= matters.sum(axis=1, keepdims=True)
        by_heading = (matters * by_path).sum(axis=1) + TINY**2
        matters /= by_heading[:, None]
        heard = joint * matters[:, :, None]
        fades = heard + self.fades * np.maximum(1 - matters * by_path, 0)[:, :, None] + TINY
        headings = self.headings * by_heading
        evidence = float(headings.sum())
        headings = headings / evidence + TINY
        return (
            self._replace(headings=headings, fades=fades),
            evidence,
            heard * headings.sum(axis=0)[:, None, None],
        )
