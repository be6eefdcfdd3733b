"""Training stage 1: a small fully convolutional network that finds a radio in its window."""

from collections.abc import Iterator, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.vision.compact.layout import Region
from beamvis.vision.compact.window import Window
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.architecture import CELLS, LAYERS, PATCH_PX, VOTING
from beamvis_convert.training.compact.patches import Patches
from beamvis_convert.training.compact.self_labels import label_frames
from beamvis_convert.training.compact.sources import Label, boxed_labels, cut_sources
from beamvis_convert.training.fitting import Batch, annealed, fit
from beamvis_convert.training.networks import as_lite_network
from beamvis_convert.training.plan import TrainingPlan

CHANNELS = 5  # Each head gives a logit, the offset in x and y, and the logarithms of width and height.
FIRST_STEPS, SECOND_STEPS = 1000, 2000
"""The detector learns from the boxed frames first, and then also from frames that it labels itself."""
BATCH = 32
FIXED_SHARE = 0.5  # A radio that never moves is easy, so it gets this share of a moving one's patches.
LEARNING_RATE, WEIGHT_DECAY = 8e-3, 0.05
PIXEL_SCALE, PIXEL_OFFSET = 1 / 64, -1.5  # These bring an indoor frame's levels to about zero mean.

MAX_RADIOS = 2  # A patch holds at most the frame's own radio and a pasted one.
NO_RADIO = [-99.0, -99, -90, -90]  # No cell is near this box, so it stands for an absent radio.

# A cell's target depends on its distance from a radio's centre. Between `VOTES_WITHIN_PX` and
# `SILENT_BEYOND_PX`, it may vote or not.
VOTES_WITHIN_PX = 2.6  # This is just over half a stride, so that every radio has a cell that votes.
SILENT_BEYOND_PX = 6.0
POINTS_WITHIN_PX = 7.5  # A cell this near learns where to point, in case it votes.
VOTER_WEIGHT = 2  # Few cells must vote and many must not, so those that must count for more.
POINTING_WEIGHT, VOTER_POINTING_WEIGHT = 0.1, 0.3  # These are the losses per pixel of error.


def train_detector(plan: TrainingPlan, regions: Sequence[Region]) -> keras.Model:
    """One network for a camera's regions, whose last layer has a head for each of them in turn."""
    model = keras.Sequential([keras.Input((PATCH_PX, PATCH_PX, 3))])
    model.add(keras.layers.Rescaling(PIXEL_SCALE, PIXEL_OFFSET))
    for filters, stride in LAYERS:
        model.add(keras.layers.Conv2D(filters, 3, stride, use_bias=False))
        model.add(keras.layers.BatchNormalization(momentum=0.95))
        model.add(keras.layers.ReLU(max_value=6))
    near_zero = keras.initializers.RandomNormal(stddev=0.02)
    model.add(keras.layers.Conv2D(CHANNELS * len(regions), 1, kernel_initializer=near_zero))

    def learn(labels: Sequence[Mapping[str, Label]], steps: int, title: str) -> None:
        sources = (
            cut_sources(plan.survey, own, region, plan.rng)
            for own, region in zip(labels, regions, strict=True)
        )
        batches = _batches([Patches(own, plan.rng) for own in sources], _heads(regions))
        fit(model, _loss, annealed(LEARNING_RATE, steps, WEIGHT_DECAY), batches, steps, title)

    camera = regions[0].camera
    boxed = [boxed_labels(plan.training, region) for region in regions]
    learn(boxed, plan.steps(FIRST_STEPS), f"Stage 1, {camera}")
    detectors = [
        as_lite_network(for_window(model, head, r.window)) for head, r in enumerate(regions) if r.window
    ]
    found = label_frames(plan, regions, detectors)
    together = [{**own, **more} for own, more in zip(boxed, found, strict=True)]
    learn(together, plan.steps(SECOND_STEPS), f"Stage 1, {camera}, again")
    return model


def _heads(regions: Sequence[Region]) -> NDArray[np.int32]:
    """(batch,): the region that each patch of a batch is for."""
    shares = np.array([FIXED_SHARE if region.is_fixed else 1 for region in regions])
    return np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(BATCH) + 0.5) / BATCH).astype(np.int32)


def _batches(patches: list[Patches], heads: NDArray[np.int32]) -> Iterator[Batch]:
    """Batches of pixels (batch, side, side, 3), heads (batch,) and targets (batch, rows, columns, 4)."""
    while True:
        pixels = np.empty((BATCH, PATCH_PX, PATCH_PX, 3), np.uint8)
        boxes = np.tile(NO_RADIO, (BATCH, MAX_RADIOS, 1))
        for example, head in enumerate(heads):
            pixels[example], radios = patches[head].draw()
            boxes[example, : len(radios)] = np.reshape(radios, (-1, 4))
        yield pixels, heads, _targets(boxes)


def _targets(boxes: NDArray[np.float64]) -> Floats:
    """From boxes (batch, radios, 4), each cell's offset and log size: (batch, rows, columns, 4)."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2  # (batch, radios, 2)
    log_sizes = np.log((boxes[..., 2:] - boxes[..., :2]) / VOTING.radio_px)  # (batch, radios, 2)
    along = np.arange(CELLS) * VOTING.stride_px + VOTING.field_px / 2
    cells = np.stack(np.meshgrid(along, along), axis=-1)  # (rows, columns, 2)

    to_every_radio = centres[:, None, None] - cells[:, :, None]  # (batch, rows, columns, radios, 2)
    nearest = np.abs(to_every_radio).max(axis=-1).argmin(axis=-1)  # (batch, rows, columns)
    example = np.arange(len(boxes))[:, None, None]
    offsets = centres[example, nearest] - cells  # (batch, rows, columns, 2)
    return np.concatenate([offsets, log_sizes[example, nearest]], axis=-1).astype(np.float32)


def _loss(outputs: tf.Tensor, heads: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Binary cross-entropy for whether a cell votes, and L1 for where it points."""
    by_head = tf.reshape(outputs, (BATCH, CELLS, CELLS, -1, CHANNELS))
    cells = tf.gather(by_head, heads, axis=3, batch_dims=1)  # (batch, rows, columns, channels)
    logits = cells[..., 0] * VOTING.logit_unit  # (batch, rows, columns)

    distance_px = tf.reduce_max(tf.abs(targets[..., :2]), axis=-1)
    must_vote = tf.cast(distance_px < VOTES_WITHIN_PX, tf.float32)
    must_point = tf.cast(distance_px < POINTS_WITHIN_PX, tf.float32)
    must_be_silent = tf.cast(distance_px > SILENT_BEYOND_PX, tf.float32)
    voting_loss = VOTER_WEIGHT * must_vote * tf.nn.softplus(-logits) + must_be_silent * tf.nn.softplus(logits)

    units = [VOTING.offset_unit_px] * 2 + [VOTING.log_size_unit] * 2
    pointing_error = tf.reduce_sum(tf.abs(cells[..., 1:] * units - targets), axis=-1)
    pointing_weight = POINTING_WEIGHT * must_point + VOTER_POINTING_WEIGHT * must_vote
    return tf.reduce_sum(voting_loss + pointing_weight * pointing_error) / BATCH


def for_window(trained: keras.Model, head: int, window: Window) -> keras.Model:
    """One head, at a window's size. Batch-norm folding leaves nothing but convolutions."""
    model = keras.Sequential([keras.Input((window.rows, window.columns, 3))])
    rescaling, *body, last = trained.layers
    # The rescaling is folded into the first convolution.
    input_scale, input_offset = rescaling.scale, rescaling.offset
    for convolution, normalisation in zip(body[::3], body[1::3], strict=True):
        (kernel,) = convolution.get_weights()  # (3, 3, inputs, filters)
        gamma, beta, mean, variance = normalisation.get_weights()  # Each is (filters,).
        gain = gamma / np.sqrt(variance + normalisation.epsilon)
        bias = (input_offset * kernel.sum(axis=(0, 1, 2)) - mean) * gain + beta
        model.add(keras.layers.Conv2D(convolution.filters, 3, convolution.strides, activation="relu6"))
        model.layers[-1].set_weights([kernel * input_scale * gain, bias])
        input_scale, input_offset = 1, 0

    own_channels = slice(head * CHANNELS, (head + 1) * CHANNELS)
    kernel, bias = last.get_weights()
    model.add(keras.layers.Conv2D(CHANNELS, 1, activation="relu6"))
    model.layers[-1].set_weights([kernel[..., own_channels], bias[own_channels] + VOTING.zero_level])
    return model
