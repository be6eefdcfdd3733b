"""Learning where stage 2's best pair may be far wrong, so that the selector can decline there.

At a shadow's edge a centimetre decides between two paths, and the survey shows only that the edge lies
somewhere between two captures. So each capture's sweep is also held against the answers for positions round
it, about as far as the next capture. The risk at a position is the share of those that miss badly.
"""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from beamvis.vision.network import Floats
from beamvis_convert.training.compact.examples import draw_examples
from beamvis_convert.training.compact.layers import Layer, layers_of
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.fitting import Batch, annealed, fit
from beamvis_convert.training.plan import TrainingPlan

DEEP_MISS_DB = 6.0  # a quarter of the power: the wrong path, and not a neighbouring beam
MAX_RISK = 0.25  # a miss costs far more than a sweep, but each one avoided costs several right answers
SPACING_JITTER = 1.2  # of the survey's spacing
MIN_JITTER, MAX_JITTER = 0.05, 0.25  # radio sizes. Further off, a narrow beam misses on the right path too

HIDDEN = 16
STEPS, BATCH = 1500, 512
LEARNING_RATE, WEIGHT_DECAY = 2e-2, 0.01


def train_risk(
    plan: TrainingPlan, positions: Positions, snrs_db: Floats, layers: Sequence[Layer]
) -> list[Layer]:
    """Two layers from stage 2's last hidden one to the risk's logit. `snrs_db` is (captures, pairs)."""
    is_deep_miss = snrs_db < np.nanmax(snrs_db, axis=1, keepdims=True) - DEEP_MISS_DB
    jitter = float(np.clip(SPACING_JITTER * positions.spacing(), MIN_JITTER, MAX_JITTER))
    first, second, last = layers

    def batches() -> Iterator[Batch]:
        for inputs, rows in draw_examples(positions.regions, positions.centres, jitter, BATCH, plan.rng):
            units = second.activations(first.activations(inputs))  # (batch, units)
            yield units, is_deep_miss[rows, last(units).argmax(axis=1)].astype(np.float32)

    model = keras.Sequential(
        [
            keras.Input(second.bias.shape),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(1),
        ]
    )
    steps = plan.steps(STEPS)
    fit(model, _loss, annealed(LEARNING_RATE, steps, WEIGHT_DECAY), batches(), steps, "Stage 2's risk")
    return layers_of(model)


def _loss(logits: tf.Tensor, missed: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(missed, logits[:, 0]))
