"""Training stage 2: a small network from the radios' positions to a logit for each beam pair."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.survey.sweeps import Sweeps
from beamvis.vision.compact.encoding import FEATURES, features
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.architecture import THERMOMETER_STEPS
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.fitting import Batch, annealed, fit
from beamvis_convert.training.int8 import LOGIT_RANGE, round_to_int8
from beamvis_convert.training.plan import TrainingPlan

HIDDEN = 128
STEPS, BATCH = 3000, 128
LEARNING_RATE, WEIGHT_DECAY = 1e-2, 0.1
SOFTNESS_DB = 0.5  # in a soft label, a pair this far below the best gets 1/e of the best's weight

MIN_JITTER = 0.03  # radio sizes: about the error of a box, or of a camera that has crept
SPACING_JITTER = 0.35  # a sparse survey is blurred by this fraction of its spacing, to fill its gaps
CAMERA_DROPOUT, SIGHTING_DROPOUT = 0.25, 0.1  # so that it can do without any one camera, or hidden radio

UNMEASURED_DISCOUNT = 3  # logits. A pair that was not measured may be good, so it is pushed down only gently
DRIFT_WEIGHT = 0.02  # softmax ignores a shift of all the logits, and int8 would pay for it in range

FINISHING_BATCHES = 16  # on which the temperature and the rounding are fitted
INVERSE_TEMPERATURES = np.geomspace(0.5, 8, 25).tolist()


def train_predictor(plan: TrainingPlan, positions: Positions, title: str) -> keras.Model:
    labels, measured = _soft_labels(positions, plan.survey.sweeps)
    model = keras.Sequential(
        [
            keras.Input((FEATURES * len(positions.regions),)),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(labels.shape[1]),
        ]
    )
    examples = _examples(positions, plan.rng)
    batches: Iterator[Batch] = ((inputs, labels[rows], measured[rows]) for inputs, rows in examples)
    steps = plan.steps(STEPS)
    fit(model, _loss, annealed(LEARNING_RATE, steps, WEIGHT_DECAY), batches, steps, title)

    finishing = [next(examples) for _ in range(FINISHING_BATCHES)]
    inputs = np.concatenate([inputs for inputs, _ in finishing])  # (examples, features)
    rows = np.concatenate([rows for _, rows in finishing])
    logits = np.asarray(model(inputs))  # (examples, pairs)
    inverse_temperature = _fit_temperature(logits, winners=labels[rows].argmax(axis=1))
    floor = inverse_temperature * logits.max(axis=1).min() - LOGIT_RANGE
    return _for_export(model, inputs, inverse_temperature, floor)


def _soft_labels(positions: Positions, sweeps: Sweeps) -> tuple[Floats, NDArray[np.bool_]]:
    """A softmax over each sweep, or its winners; and what was measured. Each is (captures, pairs)."""
    values = np.array([sweeps.values[capture.name] for capture in positions.captures], np.float32)
    measured = ~np.isnan(values)
    if sweeps.has_snr:
        below_best_db = values - np.nanmax(values, axis=1, keepdims=True)
        values = np.nan_to_num(np.exp(below_best_db / SOFTNESS_DB))
    return values / values.sum(axis=1, keepdims=True), measured


def _examples(positions: Positions, rng: np.random.Generator) -> Iterator[tuple[Floats, NDArray[np.int64]]]:
    """Jittered positions with some sightings withheld, (batch, features); and their captures' rows."""
    regions = positions.regions
    exact = np.stack([features(regions, centres) for centres in positions.centres])
    exact = exact.reshape(-1, len(regions), FEATURES)  # (captures, regions, x and y and seen)
    jitter_px = positions.radio_sizes * max(MIN_JITTER, SPACING_JITTER * positions.spacing())  # (regions, 2)
    jitter = jitter_px / np.array([[region.radius] for region in regions])
    same_radio = np.array([[a.device == b.device for a in regions] for b in regions])  # (regions, regions)
    camera_of = np.unique([region.camera for region in regions], return_inverse=True)[1]  # (regions,)
    while True:
        rows = rng.integers(len(exact), size=BATCH)
        inputs = exact[rows]
        inputs[..., :2] += rng.standard_normal((BATCH, len(regions), 2)) * jitter

        seen = inputs[..., 2] > 0  # (batch, regions), as is each line below
        camera_kept = (rng.random(seen.shape) > CAMERA_DROPOUT)[:, camera_of]
        sighting_kept = rng.random(seen.shape) > SIGHTING_DROPOUT
        kept = seen & camera_kept & sighting_kept
        radio_still_seen = kept @ same_radio
        kept = np.where(radio_still_seen, kept, seen)  # stage 2 is never asked about a radio that none sees
        yield (inputs * kept[..., None]).reshape(BATCH, -1), rows


def _loss(logits: tf.Tensor, labels: tf.Tensor, measured: tf.Tensor) -> tf.Tensor:
    """All three are (batch, pairs)."""
    discounted = tf.where(measured, logits, logits - UNMEASURED_DISCOUNT)
    cross_entropy = tf.nn.softmax_cross_entropy_with_logits(labels, discounted)
    drift = tf.square(tf.reduce_max(logits, axis=1))
    return tf.reduce_mean(cross_entropy + DRIFT_WEIGHT * drift)


def _fit_temperature(logits: Floats, winners: NDArray[np.int64]) -> float:
    """Temperature scaling: the factor that makes the logits give the probability of being the best pair."""

    def cross_entropy(factor: float) -> float:
        return float(np.mean(tf.nn.sparse_softmax_cross_entropy_with_logits(winners, logits * factor)))

    return float(min(INVERSE_TEMPERATURES, key=cross_entropy))


def _for_export(
    trained: keras.Model, inputs: Floats, inverse_temperature: float, floor: float
) -> keras.Model:
    """The same network over a thermometer code, giving each logit's height above `floor`, or else zero.

    Its layers become 1 x 1 convolutions, whose per-channel weights every runtime has.
    """
    first, second, last = trained.layers
    # A value is the sum of its code, times 2 / steps, less 1. That is linear, so the first layer absorbs it.
    kernel, bias = first.get_weights()
    over_code = (
        np.repeat(kernel, THERMOMETER_STEPS, axis=0) * 2 / THERMOMETER_STEPS,
        bias - kernel.sum(axis=0),
    )
    kernel, bias = last.get_weights()
    hidden = np.asarray(second(first(inputs)))
    rounded = round_to_int8(kernel * inverse_temperature, bias * inverse_temperature - floor, hidden)

    model = keras.Sequential([keras.Input((1, 1, THERMOMETER_STEPS * inputs.shape[1]))])
    for kernel, bias in (over_code, second.get_weights(), rounded):
        model.add(keras.layers.Conv2D(len(bias), 1, activation="relu"))
        model.layers[-1].set_weights([kernel[None, None], bias])
    return model
