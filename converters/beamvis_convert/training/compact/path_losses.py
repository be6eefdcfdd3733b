"""How well paths explain a batch of captures: their sweeps, or their winners and signals.

Somebody may have been in a path at any capture. Both losses allow for that, so a blocked capture teaches the
other paths, and does not dent the blocked one.
"""

import numpy as np
import tensorflow as tf

from beamvis.link.parameters import CHOICE_SOFTNESS
from beamvis.pair_grid import PairGrid
from beamvis.paths import NEPERS_PER_DB, PATHS
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.accuracy import winners_accuracy
from beamvis_convert.training.compact.path_model import PathPowers
from beamvis_convert.training.compact.targets import Targets

FOCUS_DB, LEAST_FOCUS = 5.0, 0.04
"""A pair's weight falls by a factor of e for each `FOCUS_DB` below the best, and is at least
`LEAST_FOCUS`."""
MISSED_DB = 4.0  # A pair that was read this far above the map counts by its reading, since noise is smaller.
HUBER_DB = 1.0  # Smaller errors count by their square, and larger ones by their size.

FADES_BEGIN = 0.05  # Before this share of the training, any shortfall of the map would pass for a fade.
MAX_FADE_DB = 28.0
FADE_PENALTY = 0.5  # A penalty on its logarithm draws a small fade to nothing, and leaves a deep one.

TRIED_FADES_DB = np.array([0, 1.5, 3, 5, 8, 12, 18], np.float32)
FADE_PRIOR = np.array([0.85, *[0.025] * 6], np.float32)  # A path is clear for most of any survey.
LEAST_SOFTNESS_DB = 0.3  # A map's own error blurs the choices of even an exact radio.
SIGNAL_ERROR_DB = 1.0  # This is more than a signal's noise, since the tried fades lie far apart.
UNSEEN_WEIGHT = 0.02  # It draws the best level toward the usual one, where no signal says otherwise.


def make_loss(grid: PairGrid, targets: Targets, has_snr: bool) -> "SweepLoss | WinnerLoss":
    return SweepLoss(grid, targets) if has_snr else WinnerLoss(grid, targets)


class SweepLoss:
    """A weighted Huber loss. Each capture's fades are fitted with the network, by coordinate descent."""

    def __init__(self, grid: PairGrid, targets: Targets) -> None:
        self.usual_db = float(np.median(targets.best_db))
        """The median best level, to which the paths' levels are relative."""
        self._grid, self._snrs_db = grid, targets.values - np.float32(self.usual_db)
        self._lowest_db = float(np.nanmin(self._snrs_db))  # It also stands for a lost sample.
        self.fades_db = tf.Variable(np.zeros((len(self._snrs_db), PATHS), np.float32))

    def batch(self, rows: np.ndarray) -> Floats:
        return self._grid.table(self._snrs_db[rows], missing=np.nan)

    def __call__(
        self, paths: PathPowers, rows: tf.Tensor, read_db: tf.Tensor, progress: tf.Tensor
    ) -> tf.Tensor:
        fades_db = tf.gather(self.fades_db, rows)  # (batch, paths)
        tx = paths.tx * tf.exp(-NEPERS_PER_DB * fades_db)[:, :, None]
        powers = tf.matmul(tx, paths.rx, transpose_a=True)  # (batch, tx beams, rx beams)
        expected_db = tf.math.log(powers) / NEPERS_PER_DB
        is_measured = tf.math.is_finite(read_db)
        read_db = tf.where(is_measured, read_db, self._lowest_db)
        errors_db = expected_db - read_db
        errors_db = tf.where(read_db <= self._lowest_db, tf.nn.relu(errors_db), errors_db)

        focus = _focus(expected_db) + tf.where(errors_db < -MISSED_DB, _focus(read_db), 0.0) + LEAST_FOCUS
        focus = tf.stop_gradient(tf.where(is_measured, focus, 0.0))
        softened_db = tf.sqrt(tf.square(errors_db) + HUBER_DB**2)

        def by_path(values: tf.Tensor) -> tf.Tensor:
            """Each pair's value is shared among the paths by their powers. The sums are (batch, paths)."""
            return tf.reduce_sum(tx * tf.matmul(paths.rx, values / powers, transpose_b=True), axis=2)

        weights = by_path(focus) + LEAST_FOCUS
        slopes = by_path(focus * errors_db / softened_db) / weights
        steps_db = HUBER_DB * (slopes - FADE_PENALTY / (1 + fades_db) - LEAST_FOCUS / weights)
        fitted_db = tf.clip_by_value(
            fades_db + steps_db * tf.cast(progress > FADES_BEGIN, tf.float32), 0, MAX_FADE_DB
        )
        self.fades_db.scatter_nd_update(rows[:, None], tf.stop_gradient(fitted_db))
        return tf.reduce_sum(focus * softened_db) / tf.reduce_sum(focus)


class WinnerLoss:
    """The likelihood of each capture's winner and signal, summed over fades of its strongest path.

    A noisy radio's choice is taken to follow a softmax of the levels, which is the multinomial logit model.
    """

    def __init__(self, grid: PairGrid, targets: Targets) -> None:
        self.usual_db = 0.0
        """A signal's offset is arbitrary, so the paths' levels stay relative to the usual one."""
        self._grid, self._wins = grid, targets.values
        known_db = targets.best_db[~np.isnan(targets.best_db)]
        self._signals_db = tf.constant(
            targets.best_db - (np.median(known_db) if known_db.size else 0), tf.float32
        )
        noise_db = winners_accuracy(targets.best_db).noise_db
        self._softness_db = max(CHOICE_SOFTNESS * noise_db, LEAST_SOFTNESS_DB)

    def batch(self, rows: np.ndarray) -> Floats:
        return np.asarray(self._wins[rows] / self._wins[rows].sum(axis=1, keepdims=True))

    def __call__(self, paths: PathPowers, rows: tf.Tensor, wins: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
        tx = tf.gather(paths.tx, self._grid.rows, axis=2)
        by_path = tx * tf.gather(paths.rx, self._grid.columns, axis=2)  # (batch, paths, pairs)
        is_strongest = tf.one_hot(tf.argmax(tf.reduce_max(by_path, axis=2), axis=1), PATHS)
        kept = tf.exp(
            -NEPERS_PER_DB * TRIED_FADES_DB[:, None] * is_strongest[:, None]
        )  # (batch, fades, paths)
        levels_db = tf.math.log(kept @ by_path) / NEPERS_PER_DB  # (batch, fades, pairs)

        log_choices = tf.reduce_sum(wins[:, None] * tf.nn.log_softmax(levels_db / self._softness_db), axis=2)
        signals_db = tf.gather(self._signals_db, rows)[:, None]
        has_signal = tf.math.is_finite(signals_db)
        errors_db = tf.reduce_sum(wins[:, None] * levels_db, axis=2) - tf.where(has_signal, signals_db, 0.0)
        log_signals = -2.5 * tf.math.log1p(tf.square(errors_db / SIGNAL_ERROR_DB) / 4)  # Student's t
        log_joint = (
            np.log(FADE_PRIOR) + log_choices + tf.where(has_signal, log_signals, 0.0)
        )  # (batch, fades)
        drift = tf.where(has_signal[:, 0], 0.0, tf.square(tf.reduce_max(levels_db[:, 0], axis=1)))
        return tf.reduce_mean(UNSEEN_WEIGHT * drift - tf.reduce_logsumexp(log_joint, axis=1))


def _focus(levels_db: tf.Tensor) -> tf.Tensor:
    return tf.exp((levels_db - tf.reduce_max(levels_db, axis=(1, 2), keepdims=True)) / FOCUS_DB)
