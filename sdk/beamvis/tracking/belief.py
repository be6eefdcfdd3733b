"""Bayes's rule over suspects and slides: from what was believed before a moment, and its readings, to a few
weighted scenarios of the channel."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.beam_grid import BeamGrid
from beamvis.tracking.forecast import MAX_READINGS, Explanation, Forecast
from beamvis.tracking.identity import Identity
from beamvis.tracking.moment import Moment
from beamvis.tracking.slides import Shares
from beamvis.tracking.suspects import Suspect
from beamvis.vision.network import Floats

TEMPERING = 0.7  # a map's errors last from one moment to the next, so each is not quite new evidence
ANY_READING_DB = 25.0  # if no map is right, a reading may lie anywhere in a range this wide
LEAST_SHARE = 1e-4  # nothing is ruled out for good
SURE, CLEAR_DB = 0.95, 3.0  # a suspect's chance; and how far under its map a path may be, with nobody in it
DRAWS = 200  # so the rarest scenario that counts has a chance of half a percent
QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS


class Scenarios(NamedTuple):
    """Channels that the evidence allows. One that has fewer paths is padded with very weak ones."""

    weights: Shares
    """(scenarios,)."""
    tx_db: Floats
    """(scenarios, paths, rows), with nobody in the way."""
    rx_db: Floats
    """(scenarios, paths, columns)."""
    gains_db: Floats
    """(scenarios, paths), as are the rest."""
    is_measured: NDArray[np.bool_]
    pair_errors_db: Floats
    level_errors_db: Floats


class Belief:
    def __init__(
        self,
        forecasts: Sequence[Forecast],
        identity: Identity,
        slides: Shares,
        moment: Moment,
        grid: BeamGrid,
    ) -> None:
        """`identity` and `slides`, which is (tx slides, rx slides), are from before the `moment`."""
        suspects = [forecast.suspect for forecast in forecasts]
        self._forecasts, self._grid = forecasts, grid
        self._explanations: list[Explanation] = [forecast.explain(moment) for forecast in forecasts]
        log_astray = -min(len(moment.readings_db), MAX_READINGS) * math.log(ANY_READING_DB)
        log_astray -= math.log(len(grid.rows)) if moment.choice is not None else 0
        log_ratios = np.array([one.log_likelihood for one in self._explanations], np.float64) - log_astray

        shares = np.array([max(identity.shares[suspect.key], LEAST_SHARE) for suspect in suspects])
        joint = shares[:, None, None] * slides * np.exp(TEMPERING * log_ratios) + 1e-300
        self.fade_chance = max(
            0 if self._shows_clear(n, joint[n]) else forecast.fade_chance
            for n, forecast in enumerate(forecasts)
        )
        """That the readings are short because of somebody whom the camera saw."""
        # Such a fade says nothing of who the peer is: each suspect's evidence is raised to 1 - that chance.
        evidence = joint.sum(axis=(1, 2)) / shares
        joint /= evidence[:, None, None] ** self.fade_chance
        fitting = (1 - identity.astray) * joint.sum() / shares.sum()
        astray = identity.astray / (identity.astray + fitting)
        if moment.swept and moment.choice is None:  # the radios chose a pair that the survey never had
            astray = 1
        self._joint = joint / joint.sum()
        """(suspects, tx slides, rx slides), given that one of them is right."""
        keys = [suspect.key for suspect in suspects]
        by_suspect = dict(zip(keys, self._joint.sum(axis=(1, 2)).tolist(), strict=True))
        self.identity = Identity(by_suspect, min(max(astray, LEAST_SHARE), 1 - LEAST_SHARE))
        self.slides: Shares = self._joint.sum(axis=0) * (1 - astray) + slides * astray

    @cached_property
    def likeliest(self) -> tuple[Suspect, int, int, Floats]:
        """The suspect; the numbers of its tx and rx slides; and what fades take from each pair, (pairs,)."""
        suspect, tx, rx = map(int, np.unravel_index(self._joint.argmax(), self._joint.shape))
        forecast, gains_db = self._forecasts[suspect], self._explanations[suspect].gains_db[:, tx, rx]
        clear_db = forecast.tx_db[:, tx, self._grid.rows] + forecast.rx_db[:, rx, self._grid.columns]
        return forecast.suspect, tx, rx, clear_db.max(axis=0) - (clear_db + gains_db[:, None]).max(axis=0)

    @property
    def is_sure(self) -> bool:
        """Whether the readings leave no doubt of the suspect."""
        return max(self.identity.shares.values()) * (1 - self.identity.astray) > SURE

    @cached_property
    def confirmed(self) -> Suspect | None:
        """That suspect, if they also show its strongest path clear."""
        number = int(self._joint.sum(axis=(1, 2)).argmax())
        is_confirmed = self.is_sure and self._shows_clear(number, self._joint[number])
        return self._forecasts[number].suspect if is_confirmed else None

    def _shows_clear(self, number: int, slides: Shares) -> bool:
        """Whether a suspect's strongest path was measured at about its level, under the likeliest slide."""
        tx, rx = divmod(int(slides.argmax()), slides.shape[1])
        explanation = self._explanations[number]
        return bool(explanation.is_measured[0, tx, rx] and explanation.gains_db[0, tx, rx] > -CLEAR_DB)

    def scenarios(self) -> Scenarios:
        """By systematic resampling, which needs no random numbers."""
        counts = np.bincount(self._joint.cumsum().searchsorted(QUANTILES))
        (places,) = counts.nonzero()
        suspects, tx_slides, rx_slides = np.unravel_index(places, self._joint.shape)
        shape = len(places), max(len(forecast.summits_db) for forecast in self._forecasts)
        rows, columns = self._forecasts[0].tx_db.shape[2], self._forecasts[0].rx_db.shape[2]
        scenarios = Scenarios(
            weights=counts[places] / DRAWS,
            tx_db=np.full((*shape, rows), -1e6, np.float32),
            rx_db=np.zeros((*shape, columns), np.float32),
            gains_db=np.zeros(shape, np.float32),
            is_measured=np.zeros(shape, bool),
            pair_errors_db=np.ones(shape, np.float32),
            level_errors_db=np.ones(shape, np.float32),
        )
        for number, (forecast, explanation) in enumerate(
            zip(self._forecasts, self._explanations, strict=True)
        ):
            own = suspects == number
            tx, rx = tx_slides[own], rx_slides[own]
            part = np.s_[own, : len(forecast.summits_db)]
            scenarios.tx_db[part] = forecast.tx_db[:, tx].swapaxes(0, 1)
            scenarios.rx_db[part] = forecast.rx_db[:, rx].swapaxes(0, 1)
            scenarios.gains_db[part] = explanation.gains_db[:, tx, rx].T
            scenarios.is_measured[part] = explanation.is_measured[:, tx, rx].T
            scenarios.pair_errors_db[part] = forecast.pair_errors_db
            scenarios.level_errors_db[part] = forecast.level_errors_db
        return scenarios
