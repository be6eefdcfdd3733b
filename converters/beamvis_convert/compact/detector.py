"""Stage 1: a small fully convolutional network that finds a radio in its window."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from beamvis.compact.layout import Track
from beamvis.compact.votes import (
    FIELD_PX,
    LOGIT_UNIT,
    MIDDLE,
    OFFSET_UNIT_PX,
    RADIO_PX,
    SIZE_UNIT,
    STRIDE_PX,
)
from beamvis_convert.compact.patches import CELLS, PATCH_PX, Patches, cut_sources
from beamvis_convert.fitting import Batch, annealed, fit
from beamvis_convert.job import Job

LAYERS = ((16, 2), (32, 2), (32, 1), (32, 1))  # filters and stride of each unpadded 3 x 3 convolution
CHANNELS = 5
STEPS, BATCH = 3000, 48
FIRES_PX, SILENT_PX = 2.6, 6.0  # a cell this near a centre must vote, and one this far must not
AIMS_PX = 7.5  # a cell this near learns where to point, in case it votes


def train_detector(job: Job, tracks: Sequence[Track]) -> keras.Model:
    """One network for a camera's tracks, whose last layer has a head for each of them in turn."""
    patches = [Patches(cut_sources(job.survey, job.training, track), job.rng) for track in tracks]
    model = keras.Sequential([keras.Input((PATCH_PX, PATCH_PX, 3)), keras.layers.Rescaling(1 / 64, -1.5)])
    for filters, stride in LAYERS:
        model.add(keras.layers.Conv2D(filters, 3, stride, use_bias=False))
        model.add(keras.layers.BatchNormalization(momentum=0.95))
        model.add(keras.layers.ReLU())
    start = keras.initializers.RandomNormal(stddev=0.02)
    model.add(keras.layers.Conv2D(CHANNELS * len(tracks), 1, kernel_initializer=start))
    steps = job.steps(STEPS)
    fit(model, _loss, annealed(8e-3, steps, 0.05), _batches(patches), steps, f"Stage 1, {tracks[0].camera}")
    return model


def _batches(patches: list[Patches]) -> Iterator[Batch]:
    """Patches; the head that each is for; and for every cell the nearest radio's offset and size."""
    heads = np.arange(BATCH, dtype=np.int32) % len(patches)
    along = np.arange(CELLS) * STRIDE_PX + FIELD_PX / 2
    cells = np.stack(np.meshgrid(along, along), axis=-1)[None, :, :, None]
    while True:
        pixels = np.empty((BATCH, PATCH_PX, PATCH_PX, 3), np.uint8)
        boxes = np.tile([-99.0, -99, -90, -90], (BATCH, 2, 1))  # no cell is near these
        for at, head in enumerate(heads):
            pixels[at], radios = patches[head].draw()
            boxes[at, : len(radios)] = np.reshape(radios, (-1, 4))
        offsets = (boxes[..., :2] + boxes[..., 2:])[:, None, None] / 2 - cells
        sizes = np.log((boxes[..., 2:] - boxes[..., :2]) / RADIO_PX)[:, None, None]
        targets = np.concatenate(np.broadcast_arrays(offsets, sizes), axis=-1)
        nearest = np.abs(offsets).max(axis=-1, keepdims=True).argmin(axis=3, keepdims=True)
        yield pixels, heads, np.take_along_axis(targets, nearest, 3)[:, :, :, 0].astype(np.float32)


def _loss(outputs: tf.Tensor, heads: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    cells = tf.gather(tf.reshape(outputs, (BATCH, CELLS, CELLS, -1, CHANNELS)), heads, axis=3, batch_dims=1)
    logits = cells[..., 0] * LOGIT_UNIT
    distance = tf.reduce_max(tf.abs(targets[..., :2]), axis=-1)
    fires, aims = (tf.cast(distance < reach, tf.float32) for reach in (FIRES_PX, AIMS_PX))
    silent = tf.cast(distance > SILENT_PX, tf.float32)
    seeing = 2 * fires * tf.nn.softplus(-logits) + silent * tf.nn.softplus(logits)
    errors = tf.abs(cells[..., 1:] * ([OFFSET_UNIT_PX] * 2 + [SIZE_UNIT] * 2) - targets)
    return tf.reduce_sum(seeing + (0.1 * aims + 0.3 * fires) * tf.reduce_sum(errors, axis=-1)) / BATCH


def for_window(trained: keras.Model, head: int, track: Track) -> keras.Model:
    """One head on its window's size, with scaling and normalisation folded into plain convolutions."""
    assert track.window
    model = keras.Sequential([keras.Input((track.window.rows, track.window.columns, 3))])
    rescaling, *body, last = trained.layers
    gain, shift = rescaling.scale, rescaling.offset
    for convolution, normalisation in zip(body[::3], body[1::3], strict=True):
        (kernel,), (gamma, beta, mean, variance) = convolution.get_weights(), normalisation.get_weights()
        scale = gamma / np.sqrt(variance + normalisation.epsilon)
        model.add(keras.layers.Conv2D(convolution.filters, 3, convolution.strides, activation="relu"))
        bias = (shift * kernel.sum(axis=(0, 1, 2)) - mean) * scale + beta
        model.layers[-1].set_weights([kernel * gain * scale, bias])
        gain, shift = 1, 0
    kernel, bias = (weights[..., head * CHANNELS : (head + 1) * CHANNELS] for weights in last.get_weights())
    model.add(keras.layers.Conv2D(CHANNELS, 1, activation="relu6"))
    model.layers[-1].set_weights([kernel, bias + MIDDLE])
    return model
