"""Training stage 2: a small network from the radios' positions to each pair's SNR, or else to its logit."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.beam_grid import BeamGrid
from beamvis.ranking import SnrOutputs
from beamvis.vision.compact.encoding import FEATURES
from beamvis.vision.compact.layout import Centres
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.examples import Examples, draw_examples
from beamvis_convert.training.compact.extrapolation import extrapolate
from beamvis_convert.training.compact.layers import Layer, for_export, layers_of, run
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.risk import MAX_RISK, train_risk
from beamvis_convert.training.compact.spread import measure_spread
from beamvis_convert.training.fitting import annealed, fit
from beamvis_convert.training.int8 import LOGIT_RANGE
from beamvis_convert.training.plan import TrainingPlan

HIDDEN = 128
STEPS, BATCH = 4000, 128
LEARNING_RATE = 1e-2
MAX_WEIGHT_DECAY, DECAY_CAPTURES = 0.1, 800  # it is a prior for smoothness, which more captures outweigh
MIN_JITTER = 0.025  # radio sizes: about the error of a box, or of the detector
SPACING_JITTER = 0.35  # a sparse survey is blurred by this fraction of its spacing, to fill its gaps
FINISHING_EXAMPLES = 2048  # on which the temperature and the rounding are fitted
INVERSE_TEMPERATURES = np.geomspace(0.5, 16, 31).tolist()

DRIFT_WEIGHT = 0.02  # softmax ignores a shift of all the logits, and int8 would pay for it in range

UNIT_DB, START_DB = 4.0, -10.0  # the last layer's scale, and where it starts against the usual best
FOCUS_DB, LEAST_FOCUS = 2.0, 0.01  # a pair's error counts 1/e as much this far below the best, down to that
HUBER_DB = 0.5  # smaller errors count by their square, and larger ones by their size
SHORTFALL_WEIGHT = 0.5  # a reading below the prediction may be a fade, and one above it cannot be
ORDER_WEIGHT = 0.3  # of cross-entropy, which keeps the order where the level varies from pass to pass
SOFTNESS_DB = 0.5  # in its soft label, a pair this far below the best gets 1/e of the best's weight
UNMEASURED_DISCOUNT = 3  # logits. A pair that was not measured may be good, so it is pushed down only gently
RANGE_DB = 25.0  # below the usual best. It holds the other paths, and leaves int8 steps of about 0.1 dB
BELOW_WEAKEST_DB = 6.0  # and at least this far below the best of the weakest place
RISK_RANGE = 20.0  # logits, which share the SNRs' levels


def train_predictor(
    plan: TrainingPlan, positions: Positions, values: Floats, title: str
) -> tuple[keras.Model, SnrOutputs | None]:
    """`values` is (captures, pairs), as in `Sweeps`."""
    if plan.survey.sweeps.has_snr:
        return _learn_snr(plan, positions, values, title)
    return _learn_winners(plan, positions, values, title), None


def _learn_winners(plan: TrainingPlan, positions: Positions, wins: Floats, title: str) -> keras.Model:
    """wins: (captures, pairs)."""
    labels = wins / wins.sum(axis=1, keepdims=True)
    (*hidden, last), (inputs, rows) = _learn(plan, positions, positions.centres, labels, _winners_loss, title)
    logits = run([*hidden, last], inputs)  # (examples, pairs)
    inverse_temperature = _fit_temperature(logits, winners=labels[rows].argmax(axis=1))
    floor = inverse_temperature * float(logits.max(axis=1).min()) - LOGIT_RANGE
    return for_export([*hidden, last.scaled(inverse_temperature, -floor)], inputs)


def _learn_snr(
    plan: TrainingPlan, positions: Positions, snrs_db: Floats, title: str
) -> tuple[keras.Model, SnrOutputs]:
    """snrs_db: (captures, pairs), with NaN for a pair that was not measured."""
    usual_db = float(np.median(np.nanmax(snrs_db, axis=1)))
    grid = BeamGrid(plan.survey.sweeps.pairs, plan.survey.codebooks)
    made = extrapolate(positions, snrs_db, grid, plan.rng)
    places = [*positions.centres, *(centres for centres, _ in made)]
    targets_db = np.array([*snrs_db, *(sweep for _, sweep in made)], np.float32)
    (first, second, last), (inputs, rows) = _learn(
        plan, positions, places, targets_db - usual_db, _snr_loss, title
    )
    last = last.scaled(UNIT_DB, START_DB + usual_db)
    risk_hidden, risk_last = train_risk(plan, positions, snrs_db, [first, second, last])

    expected_db = run([first, second, last], inputs)  # (examples, pairs)
    best_db = expected_db.max(axis=1)
    floor_db = min(
        max(usual_db - RANGE_DB, float(expected_db.min())), float(best_db.min()) - BELOW_WEAKEST_DB
    )
    span_db = float(best_db.max()) - floor_db
    is_real = rows < len(snrs_db)
    outputs = SnrOutputs(
        floor_db=floor_db,
        logits_per_db=_fit_temperature(expected_db, winners=np.nanargmax(targets_db[rows], axis=1)),
        risk_zero_level=span_db / 2,
        risk_unit=RISK_RANGE / span_db,
        max_risk=MAX_RISK,
        spread=measure_spread(expected_db[is_real], targets_db[rows[is_real]], grid),
    )
    risk_layers = risk_hidden, risk_last.scaled(1 / outputs.risk_unit, outputs.risk_zero_level)
    return for_export([first, second, last.scaled(1, -floor_db)], inputs, risk_layers), outputs


def _learn(
    plan: TrainingPlan,
    positions: Positions,
    places: Sequence[Centres],
    targets: Floats,
    loss: Callable[..., tf.Tensor],
    title: str,
) -> tuple[list[Layer], Examples]:
    """The trained layers, and more examples like those that they learned from."""
    model = keras.Sequential(
        [
            keras.Input((FEATURES * len(positions.regions),)),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(targets.shape[1]),
        ]
    )
    jitter = max(MIN_JITTER, SPACING_JITTER * positions.spacing())
    examples = draw_examples(positions.regions, places, jitter, BATCH, plan.rng)
    batches = ((inputs, targets[rows]) for inputs, rows in examples)
    steps = plan.steps(STEPS)
    weight_decay = MAX_WEIGHT_DECAY * min(DECAY_CAPTURES / len(positions.captures), 1)
    fit(model, loss, annealed(LEARNING_RATE, steps, weight_decay), batches, steps, title)
    return layers_of(model), next(
        draw_examples(positions.regions, places, jitter, FINISHING_EXAMPLES, plan.rng)
    )


def _winners_loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Both are (batch, pairs)."""
    cross_entropy = tf.nn.softmax_cross_entropy_with_logits(labels, logits)
    drift = tf.square(tf.reduce_max(logits, axis=1))
    return tf.reduce_mean(cross_entropy + DRIFT_WEIGHT * drift)


def _snr_loss(outputs: tf.Tensor, snrs_db: tf.Tensor) -> tf.Tensor:
    """Both are (batch, pairs), as is each line below up to its sum."""
    expected_db = outputs * UNIT_DB + START_DB
    is_measured = tf.math.is_finite(snrs_db)
    measured_db = tf.where(is_measured, snrs_db, -1e3)
    best_db = tf.reduce_max(measured_db, axis=1, keepdims=True)

    # A pair matters if it is near the best, or if the network thinks so.
    below_best_db = tf.nn.relu(best_db - tf.maximum(measured_db, tf.stop_gradient(expected_db)))
    focus = tf.where(is_measured, tf.exp(-below_best_db / FOCUS_DB) + LEAST_FOCUS, 0.0)
    error_db = measured_db - expected_db
    pseudo_huber = tf.sqrt(tf.square(error_db) + HUBER_DB**2) * tf.where(error_db < 0, SHORTFALL_WEIGHT, 1.0)
    level_loss = tf.reduce_sum(focus * pseudo_huber, axis=1) / tf.reduce_sum(focus, axis=1)

    logits = expected_db / SOFTNESS_DB - tf.where(is_measured, 0.0, float(UNMEASURED_DISCOUNT))
    order_loss = tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(measured_db / SOFTNESS_DB), logits)
    return tf.reduce_mean(level_loss + ORDER_WEIGHT * order_loss)


def _fit_temperature(levels: Floats, winners: NDArray[np.intp]) -> float:
    """Temperature scaling: the factor that makes a softmax give the probability of being the best pair."""

    def cross_entropy(factor: float) -> float:
        return float(np.mean(tf.nn.sparse_softmax_cross_entropy_with_logits(winners, levels * factor)))

    return float(min(INVERSE_TEMPERATURES, key=cross_entropy))
