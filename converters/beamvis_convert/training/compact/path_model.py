"""Stage 2's raw outputs as paths, during training. It mirrors `beamvis.paths`, with gradients."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from beamvis.pair_grid import PairGrid
from beamvis.paths import NEPERS_PER_DB, PATHS
from beamvis.pattern import BEARINGS_DEG
from beamvis.prediction import ENDS
from beamvis_convert.training.compact.targets import Targets

UNIT_DB = 8.0  # In this unit, the network's raw outputs are of order 1.
START_DB = np.array([-8.0, *[-24.0] * (PATHS - 1)], np.float32)
"""Each path starts this far from the usual best level."""
BEGINS = np.arange(PATHS, dtype=np.float32) * 0.08
"""The share of the training at which each path begins. Two that began together would share the strongest."""
PROFILE_FLOOR_DB = -32.0  # It holds the sidelobes, and leaves int8 steps of about 0.14 dB.
GAUGE_WEIGHT = 2e-3  # A path's level could move into its profiles, and int8 would pay for that in range.

FIRST_BLUR_DEG, LAST_BLUR_DEG, SHARPENING = 60.0, 2.5, 0.3
"""A path's bearing is blurred at first, so that its gradient reaches across the beams, and sharpens over that
share of the training. This is graduated optimisation."""


class PathPowers(NamedTuple):
    """A path gives a pair the product of its two powers."""

    tx: tf.Tensor
    """Each path's power through each tx beam, times the path's level. Shape (batch, paths, tx beams)."""
    rx: tf.Tensor
    """Each path's power gain through each rx beam. Shape (batch, paths, rx beams)."""
    gauge: tf.Tensor
    """The penalty that holds each profile's best gain near 0 dB, and each bearing's vector near length 1."""


class PathModel:
    def __init__(self, grid: PairGrid, targets: Targets) -> None:
        self._shape, self._headed = grid.shape, targets.headed
        widths = [
            2 if end == targets.headed else 0 if end in targets.turning or beams == 1 else beams
            for end, beams in zip(ENDS, grid.shape, strict=True)
        ]
        self.widths = widths[0], widths[1]
        self.outputs = PATHS * (1 + sum(widths))
        self.variables = []
        """The pattern's gains in `UNIT_DB`, (bearings, beams), if it learns one."""
        if targets.headed:
            beams = grid.shape[ENDS.index(targets.headed)]
            self.variables.append(keras.Variable(np.zeros((len(BEARINGS_DEG), beams), np.float32)))

    def powers(self, outputs: tf.Tensor, headings_deg: tf.Tensor, progress: tf.Tensor) -> PathPowers:
        """`progress` runs from 0 to 1 over the training."""
        by_path = tf.reshape(outputs, (-1, PATHS, 1 + sum(self.widths)))
        levels, *by_end = tf.split(by_path, [1, *self.widths], axis=2)
        powers, gauge = [], tf.constant(0.0)
        for end, values, beams in zip(ENDS, by_end, self._shape, strict=True):
            if end == self._headed:
                powers.append(self._turned(values, headings_deg, progress))
                gauge += tf.reduce_mean(tf.square(UNIT_DB * (tf.reduce_sum(values**2, axis=2) - 1)))
            elif values.shape[2]:
                powers.append(_power(UNIT_DB * values) + _power(PROFILE_FLOOR_DB))
                gauge += tf.reduce_mean(tf.square(UNIT_DB * tf.reduce_max(values, axis=2)))
            else:
                powers.append(tf.repeat(tf.ones_like(levels), beams, axis=2))
        has_begun = tf.cast(progress >= BEGINS, tf.float32)
        level_powers = _power(UNIT_DB * levels + START_DB[:, None]) * has_begun[:, None]
        return PathPowers(level_powers * powers[0], powers[1], GAUGE_WEIGHT * gauge)

    def pattern_db(self) -> np.ndarray:
        """The learned antenna pattern, blurred as at the end of training. Shape (bearings, beams)."""
        weights = _blur(tf.constant(BEARINGS_DEG), tf.constant(LAST_BLUR_DEG))
        return np.asarray(tf.math.log(weights @ _power(UNIT_DB * self.variables[0])) / NEPERS_PER_DB)

    def _turned(self, vectors: tf.Tensor, headings_deg: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
        """From (batch, paths, 2) to the powers of the beams, (batch, paths, beams)."""
        bearings_deg = (
            tf.atan2(vectors[..., 1], vectors[..., 0] + 1e-6) * (180 / np.pi) - headings_deg[:, None]
        )
        sharpened = tf.clip_by_value((progress - BEGINS) / SHARPENING, 0, 1)  # (paths,)
        blurs_deg = FIRST_BLUR_DEG * (LAST_BLUR_DEG / FIRST_BLUR_DEG) ** sharpened
        return _blur(bearings_deg, blurs_deg[:, None]) @ _power(UNIT_DB * self.variables[0])


def _blur(bearings_deg: tf.Tensor, blurs_deg: tf.Tensor) -> tf.Tensor:
    """The weights of a pattern's rows round each bearing, by the von Mises distribution."""
    apart = (bearings_deg[..., None] - BEARINGS_DEG) * (np.pi / 180)
    return tf.nn.softmax(tf.cos(apart) / tf.square(blurs_deg * (np.pi / 180)))


def _power(level_db: tf.Tensor | float) -> tf.Tensor:
    return tf.exp(NEPERS_PER_DB * level_db)
