"""What one suspect's map expects under every slide, and how well that explains a moment's readings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.beam_grid import BeamGrid
from beamvis.ranking import SnrOutputs
from beamvis.tracking.moment import Moment
from beamvis.tracking.paths import MAX_PATHS, find_paths
from beamvis.tracking.slides import Slides
from beamvis.tracking.suspects import Suspect
from beamvis.vision.network import Floats

MAX_READINGS = 12  # of a sweep, the strongest. The rest are sidelobes
MIN_PAIR_ERROR_DB, MIN_LEVEL_ERROR_DB = (
    0.25,
    0.4,
)  # a reading's own noise; and the map's, away from the survey
SIGNAL_ERROR_DB = 0.3  # stock radios round their signal to 1 dB
SLOPE_ERROR = 0.2  # dB more, for each dB down a hill
WEAK_PATH_ERROR = 0.06  # dB more, for each dB by which a path is below the strongest
UNSURVEYED_ERROR_DB = 1.0  # more, outside the survey or at a shadow's edge
MAX_GAIN_ERROR_DB = 2.0  # a path whose level is known no better, as from a sidelobe, has not been measured
FLOOR_MARGIN_DB, FLOOR_ERROR_DB = 1.0, 1.2  # more, for a reading this near to the map's floor
TAIL = 4  # the degrees of freedom of Student's t, so that one odd reading rules nothing out
TIE_BREAKS_DB = 1e-3 * np.arange(MAX_PATHS, dtype=np.float32)[:, None, None]
"""For each path. Levels in int8 are often equal, and a reading must belong to one path alone."""

FADED_SHARE = 0.2  # of the time that a path is touched by somebody
SHALLOW_SHARE, SHALLOW_DB, DEEP_DB = 0.4, 2.5, 15.0  # a fade's depth is a mix of two exponentials

CHOICE_DB = 0.5  # radios choose a pair this far below the best 1/e as often
OTHER_PATH_SHARE = 0.05  # of their choices, for each path but the strongest


class Explanation(NamedTuple):
    log_likelihood: Floats
    """(tx slides, rx slides)."""
    gains_db: Floats
    """(paths, tx slides, rx slides): how far above the map each path was measured, or 0."""
    is_measured: NDArray[np.bool_]
    """The same shape."""


class Forecast:
    def __init__(
        self,
        suspect: Suspect,
        snr: SnrOutputs,
        grid: BeamGrid,
        slides: tuple[Slides, Slides],
        fade_chance: float,
    ) -> None:
        self._snr, self._grid = snr, grid
        assert suspect.outlook.snrs_db is not None
        self.suspect = suspect
        self.fade_chance = fade_chance
        """That the camera has seen somebody step into its strongest path."""
        paths = find_paths(grid.picture(suspect.outlook.snrs_db))
        self.tx_db = slides[0].apply(paths.tx_db)
        """(paths, tx slides, rows)."""
        self.rx_db = slides[1].apply(paths.rx_db)
        """(paths, rx slides, columns)."""
        self.summits_db = paths.tx_db.max(axis=1)
        """(paths,)."""
        self._weakness_db = WEAK_PATH_ERROR * (self.summits_db[0] - self.summits_db)
        doubt_db = self._weakness_db + (UNSURVEYED_ERROR_DB if suspect.reason else 0)
        self.pair_errors_db = max(snr.spread.pair_db, MIN_PAIR_ERROR_DB) + doubt_db
        self.level_errors_db = max(snr.spread.level_db, MIN_LEVEL_ERROR_DB) + 2 * doubt_db

    def expected_db(self, pairs: Sequence[int]) -> Floats:
        """(paths, pairs, tx slides, rx slides)."""
        tx_db = self.tx_db[:, :, self._grid.rows[pairs]].transpose(0, 2, 1)
        rx_db = self.rx_db[:, :, self._grid.columns[pairs]].transpose(0, 2, 1) - TIE_BREAKS_DB[: len(tx_db)]
        return np.add(tx_db[:, :, :, None], rx_db[:, :, None, :], order="C")

    def explain(self, moment: Moment) -> Explanation:
        shape = len(self.summits_db), self.tx_db.shape[1], self.rx_db.shape[1]
        explanation = Explanation(
            np.zeros(shape[1:], np.float32), np.zeros(shape, np.float32), np.zeros(shape, bool)
        )
        if moment.readings_db:
            explanation = self._explain_readings(moment)
        if moment.choice is not None:
            return explanation._replace(
                log_likelihood=explanation.log_likelihood + self._log_choice(moment.choice)
            )
        return explanation

    def _explain_readings(self, moment: Moment) -> Explanation:
        """Each belongs to the path that is strongest there. A path's readings share a gain, or a fade."""
        pairs = sorted(moment.readings_db, key=moment.readings_db.__getitem__)[-MAX_READINGS:]
        floor_db = self._snr.floor_db
        readings_db = np.array([max(moment.readings_db[pair], floor_db) for pair in pairs], np.float32)
        by_path_db = self.expected_db(pairs)
        strongest_db = by_path_db.max(axis=0)
        is_own = (by_path_db == strongest_db).astype(np.float32)  # 1 for one path, and 0 for the others
        # (readings, tx slides, rx slides), as are the next three
        expected_db = np.maximum(strongest_db, floor_db)
        downhill_db = np.maximum(_of_own_path(self.summits_db, is_own) - expected_db, 0)
        errors_db = _of_own_path(self.pair_errors_db, is_own) + SLOPE_ERROR * downhill_db
        errors_db[readings_db < floor_db + FLOOR_MARGIN_DB] += FLOOR_ERROR_DB
        errors_db += 0 if moment.is_probed else SIGNAL_ERROR_DB
        residuals_db = readings_db[:, None, None] - expected_db

        weights = is_own / errors_db**2
        precisions = weights.sum(axis=1)  # (paths, tx slides, rx slides), as are the next four
        is_read = precisions > 0
        variances = 1 / np.where(is_read, precisions, 1)
        gains_db = (weights * residuals_db).sum(axis=1) * variances
        spreads_db = np.sqrt(variances + self.level_errors_db[:, None, None] ** 2)
        log_gains = np.log(_gain_density(gains_db, spreads_db)) + 0.5 * np.log(2 * np.pi * variances)

        misfits = (residuals_db - (is_own * gains_db[:, None]).sum(axis=0)) / errors_db
        log_shapes = np.log(_student(misfits) / errors_db)
        log_likelihood = log_shapes.sum(axis=0) + (log_gains * is_read).sum(axis=0)
        is_measured = is_read & (variances < MAX_GAIN_ERROR_DB**2)
        return Explanation(log_likelihood, gains_db * is_measured, is_measured)

    def _log_choice(self, pair: int) -> Floats:
        """Radios choose near the summit of one path, and nearly always of the strongest."""
        softness_db = (CHOICE_DB + self._weakness_db)[:, None, None]

        def chances(profiles_db: Floats, beam: int) -> Floats:
            odds = np.exp((profiles_db - profiles_db.max(axis=2, keepdims=True)) / softness_db)
            return np.asarray(odds[:, :, beam] / odds.sum(axis=2))  # (paths, slides)

        shares = np.exp(np.maximum(self.summits_db - self.summits_db[0], np.log(OTHER_PATH_SHARE)))
        tx, rx = chances(self.tx_db, self._grid.rows[pair]), chances(self.rx_db, self._grid.columns[pair])
        return np.asarray(np.log((tx.T * (shares / shares.sum())) @ rx + 1e-9))


def _of_own_path(values: Floats, is_own: Floats) -> Floats:
    """From (paths,) to (readings, tx slides, rx slides). A product is much quicker than indexing."""
    return np.asarray(values @ is_own.reshape(len(values), -1)).reshape(is_own.shape[1:])


def _student(deviations: Floats) -> Floats:
    return np.asarray(0.375 * (1 + deviations**2 / TAIL) ** (-(TAIL + 1) / 2))


def _gain_density(gains_db: Floats, spreads_db: Floats) -> Floats:
    """A shortfall may be a fade, so it counts little. Nothing explains a reading far above the map."""
    depths_db = np.maximum(-gains_db, 0)
    shallow = np.exp(-depths_db / SHALLOW_DB) / SHALLOW_DB
    deep = np.exp(-depths_db / DEEP_DB) / DEEP_DB
    faded = (SHALLOW_SHARE * shallow + (1 - SHALLOW_SHARE) * deep) * (gains_db < 0)
    return np.asarray((1 - FADED_SHARE) * _student(gains_db / spreads_db) / spreads_db + FADED_SHARE * faded)
