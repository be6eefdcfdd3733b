"""Stage 2: a small network from the radios' positions to a logit for each beam pair."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.compact.layout import RAMPS, features
from beamvis.runtime import Floats
from beamvis.sweeps import Sweeps
from beamvis_convert.compact.positions import Positions
from beamvis_convert.fitting import Batch, annealed, fit
from beamvis_convert.job import Job
from beamvis_convert.quantise import LOGIT_RANGE, round_to_int8

HIDDEN = 128
STEPS, BATCH = 3000, 128
SOFTNESS_DB = 0.5  # a pair this far below the best gets 1/e of its share of the target
MIN_JITTER = 0.03  # radio sizes: about the error of a box, or of a camera that has crept
SPACING_JITTER = 0.35  # a sparse survey is blurred by this share of its spacing, to fill its gaps


def train_predictor(job: Job, positions: Positions, title: str) -> keras.Model:
    shares, measured = _targets(positions, job.survey.sweeps)
    model = keras.Sequential(
        [
            keras.Input((3 * len(positions.tracks),)),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(shares.shape[1]),
        ]
    )
    examples = _examples(positions, job.rng)
    batches: Iterator[Batch] = ((inputs, shares[rows], measured[rows]) for inputs, rows in examples)
    steps = job.steps(STEPS)
    fit(model, _loss, annealed(1e-2, steps, 0.1), batches, steps, title)

    inputs, rows = (np.concatenate(part) for part in zip(*(next(examples) for _ in range(16)), strict=True))
    logits = np.asarray(model(inputs))
    sharpness = _sharpness(logits, shares[rows].argmax(axis=1))
    floor = sharpness * logits.max(axis=1).min() - LOGIT_RANGE
    return _for_export(model, inputs, sharpness, floor)


def _targets(positions: Positions, sweeps: Sweeps) -> tuple[Floats, NDArray[np.bool_]]:
    """Each pair's share of being chosen, from the whole sweep where there is one; and which were measured."""
    values = np.array([sweeps.values[capture.name] for capture in positions.captures], np.float32)
    measured = ~np.isnan(values)
    if sweeps.has_snr:
        values = np.nan_to_num(np.exp((values - np.nanmax(values, axis=1, keepdims=True)) / SOFTNESS_DB))
    return values / values.sum(axis=1, keepdims=True), measured


def _examples(positions: Positions, rng: np.random.Generator) -> Iterator[tuple[Floats, NDArray[np.int64]]]:
    """Batches of jittered positions, some with a camera's sightings withheld; and their captures' rows."""
    tracks = positions.tracks
    jitter = positions.sizes * max(MIN_JITTER, SPACING_JITTER * positions.spacing())
    jitter = jitter / np.array([[track.reach] for track in tracks])
    keys = [(track.camera, track.device) for track in tracks]
    exact = np.stack(
        [
            features(
                tracks, {key: (x, y) for key, (x, y) in zip(keys, point, strict=True) if not np.isnan(x)}
            )
            for point in positions.points.tolist()
        ]
    ).reshape(-1, len(tracks), 3)
    same_device = np.array([[a.device == b.device for a in tracks] for b in tracks])
    cameras = np.unique([track.camera for track in tracks], return_inverse=True)[1]
    while True:
        rows = rng.integers(len(exact), size=BATCH)
        inputs = exact[rows]
        inputs[..., :2] += rng.standard_normal((BATCH, len(tracks), 2)) * jitter
        seen = inputs[..., 2] > 0
        kept = seen & (rng.random(seen.shape) > 0.25)[:, cameras] & (rng.random(seen.shape) > 0.1)
        kept = np.where(kept @ same_device, kept, seen)  # every radio stays seen by some camera
        yield (inputs * kept[..., None]).reshape(BATCH, -1), rows


def _loss(logits: tf.Tensor, shares: tf.Tensor, measured: tf.Tensor) -> tf.Tensor:
    # A pair that was not measured may be good, so it counts as a rival, but only a faint one.
    rivals = tf.where(measured, logits, logits - 3)
    entropy = tf.nn.softmax_cross_entropy_with_logits(shares, rivals)
    drift = tf.square(tf.reduce_max(logits, axis=1))  # softmax ignores it, and int8 would pay for it
    return tf.reduce_mean(entropy + 0.02 * drift)


def _sharpness(logits: Floats, winners: NDArray[np.int64]) -> float:
    """The factor on the logits that makes them the probability of being the best pair."""

    def surprise(factor: float) -> float:
        return float(np.mean(tf.nn.sparse_softmax_cross_entropy_with_logits(winners, logits * factor)))

    return float(min(np.geomspace(0.5, 8, 25).tolist(), key=surprise))


def _for_export(trained: keras.Model, inputs: Floats, sharpness: float, floor: float) -> keras.Model:
    """The same layers over ramps, as 1 x 1 convolutions, whose per-channel weights every runtime has."""
    first, second, last = (layer.get_weights() for layer in trained.layers)
    hidden = np.asarray(trained.layers[1](trained.layers[0](inputs)))
    layers = [
        (np.repeat(first[0], RAMPS, axis=0) * 2 / RAMPS, first[1] - first[0].sum(axis=0)),
        second,
        round_to_int8(last[0] * sharpness, last[1] * sharpness - floor, hidden),
    ]
    model = keras.Sequential([keras.Input((1, 1, RAMPS * inputs.shape[1]))])
    for kernel, bias in layers:
        model.add(keras.layers.Conv2D(len(bias), 1, activation="relu"))
        model.layers[-1].set_weights([kernel[None, None], bias])
    return model
