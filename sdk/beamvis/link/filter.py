"""What is believed of the channel under one hypothesis, and how time and the radios change that.

A grid (point-mass) filter holds the station's heading and each path's fade, which change by jumps. A Kalman
filter holds the small errors of `channel.py`. Each is updated with the other summed out, which is assumed
density filtering; the Kalman step is that of probabilistic data association (Bar-Shalom and Tse, 1975).

The headings are the last axis of the grid, since NumPy is several times quicker when that one is long.
"""

import math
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
DEPTHS_DB = p.FADES_DB[:, None, None]
"""(depths, 1, 1), as are the next two."""
KEPT_POWERS = np.exp(-NEPERS_PER_DB * DEPTHS_DB)
"""The share of its power that a fade leaves a path."""
CELL_VARIANCES = (DEPTHS_DB > 0) * CELLS_DB[:, None, None] ** 2 / 12
"""The variance of a fade within its cell, as for uniform quantisation."""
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
    """(depths, paths, headings): the probability of each depth, given the heading."""
    mean: Array
    """(states,): the Kalman filter's mean. Its `covariance` is (states, states)."""
    covariance: Array
    age_s: float = -p.FIRST_STEP_S
    """The time since its first readings."""
    anchor: int | None = None
    """The pair round which its lobes lie."""

    @classmethod
    def before_readings(cls, model: ChannelModel, forecast: Forecast, headings: Floats) -> "ChannelFilter":
        fades = np.zeros((len(p.FADES_DB), model.paths, headings.shape[1]), np.float32)
        fades[0] = 1
        states = len(model.lasts_s)
        return cls(model, forecast, headings, fades, np.zeros(states), np.eye(states))

    @property
    def heading(self) -> int:
        """The index of the likeliest heading."""
        return int(self.headings.sum(axis=0).argmax())

    def errors_db(self) -> Floats:
        """(beams, paths): what the states' means add to the forecast's gains."""
        return self.forecast.errors_db(self.mean.astype(np.float32))

    def predict(
        self, forecast: Forecast, elapsed_s: float, onsets: Floats, turning: Turning
    ) -> "ChannelFilter":
        """The prediction step. `onsets` is (paths,): how many fades a second begin on each clear path."""
        if self.anchor is not None:  # A lost link keeps its lobes, and only its level follows the cameras.
            forecast = self.forecast._replace(levels_db=forecast.levels_db)
        headings, fades = self.headings, predict_fades(self.fades, elapsed_s, onsets)
        if self.model.pattern:
            headings, fades = predict_heading(headings, fades, elapsed_s, turning)
        kept = np.exp(-elapsed_s / self.model.lasts_s)
        covariance = self.covariance * _outer_square(kept)
        covariance.ravel()[:: len(kept) + 1] += 1 - kept * kept
        mean, age_s = self.mean * kept, self.age_s + elapsed_s
        return ChannelFilter(self.model, forecast, headings, fades, mean, covariance, age_s, self.anchor)

    def anchored(self, pair: int | None, is_choice: bool = False) -> "ChannelFilter":
        """A lost link's filter gets its lobes round that pair. A choice may be a new path, with any fade."""
        model, fades = self.model, self.fades
        if pair is None or pair == self.anchor or not model.lobes:
            return self
        is_kept = np.ones(len(self.mean), bool)
        for axis in model.lobes:
            if self.anchor is None or model.grid.beam_of(pair, axis) != model.grid.beam_of(self.anchor, axis):
                is_kept[model.beam_states[model.ends[axis], 0]] = False
        covariance = np.where(is_kept & is_kept[:, None], self.covariance, np.eye(len(is_kept)))
        if is_choice:
            fades = (fades + (DEPTHS_DB == 0) + np.float32(1 / len(p.FADES_DB))) / 3
        forecast = model.with_lobes(self.forecast, pair)
        return ChannelFilter(
            model, forecast, self.headings, fades, self.mean * is_kept, covariance, self.age_s, pair
        )

    def hear(self, reading: Reading) -> tuple["ChannelFilter", float]:
        """The filter after a reading, and that reading's likelihood."""
        mapped_db, jacobians = self._of_pair(reading)
        errors_db = jacobians.dot(self.mean).astype(np.float32)
        clear = np.exp(NEPERS_PER_DB * (mapped_db + errors_db[:, None]))  # (paths, headings)
        usual = clear * np.exp(over_depths(FADES_NEPERS, self.fades))
        total = usual.sum(axis=0)
        shares = usual / total
        jacobian = shares.dot(self.headings.sum(axis=0)).dot(jacobians).astype(np.float64)  # (states,)
        spread = self.covariance.dot(jacobian)
        least_variance = float(jacobian.dot(spread)) + reading.noise_db**2

        # Each path takes every depth of fade in turn, while the others keep their usual ones.
        powers = clear * KEPT_POWERS + (total - usual)  # (depths, paths, headings)
        misses_db = reading.level_db - np.log(powers) * (1 / NEPERS_PER_DB)
        misses_db = np.minimum(misses_db, 0) if reading.is_lost else misses_db
        precisions = 1 / (self._map_variances(mapped_db, shares) + least_variance + CELL_VARIANCES)

        # The likelihood is Student's t with 5 degrees of freedom, so that one odd reading rules nothing out.
        fits = 5 / (5 + misses_db * misses_db * precisions)
        likelihoods = fits * fits * fits * (1 if reading.is_lost else np.sqrt(precisions))
        headings, fades, evidence, weights = self._weighed(likelihoods)

        # The Kalman step uses the score and Fisher information of that likelihood, averaged over the grid.
        precisions = np.minimum(1.2 * fits, 1) * precisions
        precisions = precisions * (misses_db < 0) if reading.is_lost else precisions
        scores = precisions * misses_db
        score = float(np.vdot(weights, scores))
        information = float(np.vdot(weights, precisions - scores * scores)) + score**2
        information = min(max(information, 0), 1 / least_variance)
        mean = self.mean + spread * score
        covariance = self.covariance - _outer_square(spread * math.sqrt(information))
        return self._replace(headings=headings, fades=fades, mean=mean, covariance=covariance), evidence

    def hear_many(self, readings: Sequence[Reading]) -> "ChannelFilter":
        """One step of an extended Kalman filter, at the likeliest heading and the usual fades."""
        heading = self.heading
        by_reading = [self._of_pair(reading) for reading in readings]
        mapped_db = np.array([levels_db[:, heading] for levels_db, _ in by_reading])  # (readings, paths)
        jacobians = np.array([jacobian for _, jacobian in by_reading])  # (readings, paths, states)
        fades_db = p.FADES_DB @ self.fades[:, :, heading]
        usual = np.exp(NEPERS_PER_DB * (mapped_db + jacobians @ self.mean - fades_db))
        shares = usual / usual.sum(axis=1, keepdims=True)
        jacobian = (shares[:, None] @ jacobians)[:, 0]
        misses_db = [reading.level_db for reading in readings] - np.log(usual.sum(axis=1)) / NEPERS_PER_DB
        misses_db = np.where([reading.is_lost for reading in readings], np.minimum(misses_db, 0), misses_db)
        variances = self._depth_errors_db(mapped_db.T, shares.T) ** 2 + readings[0].noise_db ** 2

        spreads = jacobian @ self.covariance
        gains = np.linalg.solve(spreads @ jacobian.T + np.diag(variances), spreads).T
        return self._replace(mean=self.mean + gains @ misses_db, covariance=self.covariance - gains @ spreads)

    def hear_choice(self, pair: int, noise_db: float) -> tuple["ChannelFilter", float]:
        """The radios choose a path, and a beam for it at each end, each by a softmax of the levels."""
        model, forecast, heading = self.model, self.forecast, self.heading
        all_gains_db = (forecast.gains_db + self.errors_db())[:, :, None]
        chances = np.ones(self.fades.shape[1:])  # (paths, headings), as is the next
        peaks_db = np.zeros(chances.shape) + forecast.levels_db[:, None]
        for axis, end in enumerate(model.ends):
            chosen, jacobian_db = model.grid.beam_of(pair, axis), forecast.jacobian_db[end]
            gains_db = all_gains_db[end] + (forecast.turns_db if axis == model.turning_axis else 0)
            leaders = gains_db[:, :, heading if axis == model.turning_axis else 0].argmax(axis=0)
            leads_db = jacobian_db[leaders, np.arange(model.paths)] - jacobian_db[chosen]  # (paths, states)
            variances = (leads_db @ self.covariance * leads_db).sum(axis=1, keepdims=True) / 2 + noise_db**2
            softness_db = p.CHOICE_SOFTNESS * np.sqrt(variances)  # (paths, 1)
            best_db = gains_db.max(axis=0)
            odds = np.exp((gains_db - best_db) / softness_db)
            chances *= odds[chosen] / odds.sum(axis=0)
            peaks_db += best_db + softness_db * np.log(odds.sum(axis=0))

        softness_db = p.CHOICE_SOFTNESS * np.hypot(noise_db, model.accuracy.level_db + CELLS_DB[1])
        below_db = peaks_db.max(axis=0) - peaks_db
        odds = np.exp(-(below_db + DEPTHS_DB) / softness_db)  # (depths, paths, headings)
        usual = np.exp(-(below_db + over_depths(p.FADES_DB, self.fades)) / softness_db)
        others = 1 - np.eye(model.paths)
        likelihoods = (odds * chances + others @ (usual * chances)) / (odds + others @ usual)
        likelihoods += (p.LOST_CHOICE if model.is_lost else p.ODD_CHOICE) / len(model.grid.rows)
        headings, fades, evidence, _ = self._weighed(likelihoods.astype(np.float32))
        return self._replace(headings=headings, fades=fades), evidence

    def _of_pair(self, reading: Reading) -> tuple[Floats, Floats]:
        """What the map gives a reading's pair, (paths, headings); and its Jacobian, (paths, states)."""
        grid, (levels_db, gains_db, jacobian_db, turns_db, _) = self.model.grid, self.forecast
        beams = grid.rows.item(reading.pair), grid.columns.item(reading.pair)
        tx, rx = beams[0], grid.shape[0] + beams[1]
        jacobians = jacobian_db[tx] + jacobian_db[rx]
        jacobians[:, reading.scale] = GAINS_DB[reading.scale]
        ahead_db = levels_db + gains_db[tx] + gains_db[rx]
        return ahead_db[:, None] + turns_db[beams[self.model.turning_axis]], jacobians

    def _depth_errors_db(self, mapped_db: Floats, shares: Floats) -> Floats:
        """The map's extra error down its sidelobes, (n,), from the paths' levels and shares, (paths, n)."""
        depths_db = np.maximum((self.forecast.levels_db - p.DETOUR_DB)[:, None] - mapped_db, 0)
        return np.asarray(self.model.depth_errors.dot(depths_db * shares))

    def _map_variances(self, mapped_db: Floats, shares: Floats) -> Floats:
        """The variance of that error, (headings,), with more wherever the pattern stands in for the map."""
        errors_db = self._depth_errors_db(mapped_db, shares)
        if pattern := self.model.pattern:
            errors_db[0 if pattern.is_learned else 1 :] += p.PATTERN_ERROR_DB
        return errors_db * errors_db

    def _weighed(self, likelihoods: Floats) -> tuple[Floats, Floats, float, Floats]:
        """Bayes's rule on the grid: the new headings and fades, the evidence, and each likelihood's weight.

        They are (depths, paths, headings), for one path's fade at a time. The paths are mixed by the variance
        that their fades give the likelihood, which is exact whenever only one of them matters.
        """
        joint = self.fades * likelihoods
        by_path = over_depths(EVERY_DEPTH, joint)  # (paths, headings), as is the next
        matters = np.abs(over_depths(EVERY_DEPTH, joint * likelihoods) - by_path * by_path) + TINY**2
        matters /= matters.sum(axis=0)
        by_heading = (matters * by_path).sum(axis=0) + TINY**2
        matters /= by_heading
        heard = joint * matters
        fades = heard + self.fades * np.maximum(1 - matters * by_path, 0) + TINY
        headings = self.headings * by_heading
        evidence = float(headings.sum())
        headings = headings / evidence + TINY
        return headings, fades, evidence, heard * headings.sum(axis=0)


def _outer_square(vector: Array) -> Array:
    """The outer product of a vector with itself. As a matrix product, it is quicker than `np.outer`."""
    return np.asarray(vector[:, None].dot(vector[None]))
