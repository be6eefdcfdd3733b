"""A frame's crops, and where they lie."""

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from beamvis.images import Frame, Size
from beamvis.prediction import Box
from beamvis.vision.network import Floats, Network
from beamvis.vision.paper.layout import Grid

BATCH = 4096


def crops_of(pixels: Frame, grid: Grid) -> Frame:
    """A view of shape (rows, columns, height, width, 3)."""
    return sliding_window_view(pixels, (*grid.window[::-1], 3))[:: grid.stride, :: grid.stride, 0]


def classifying(classifier: keras.Model) -> Network:
    """A network from any number of crops to their results."""
    signature = [tf.TensorSpec((None, *classifier.input_shape[1:]), tf.uint8)]
    call = tf.function(
        lambda x: classifier(tf.cast(x, tf.float32), training=False), signature, autograph=False
    )
    return lambda crops: np.concatenate([call(crops[at : at + BATCH]) for at in range(0, len(crops), BATCH)])


def crop_by_crop(classifier: keras.Model, grid: Grid) -> Network:
    """Stage 1 as the paper first runs it, which is what its convolutional form must equal."""
    classify = classifying(classifier)

    def network(pixels: Frame) -> Floats:
        crops = crops_of(pixels, grid)
        return classify(crops.reshape(-1, *crops.shape[2:])).reshape(*grid.shape, -1)

    return network


def in_cells(box: Box, size: Size, grid: Grid) -> NDArray[np.float64]:
    """A box of a frame of `size` as [[x0, y0], [x1, y1]], where a whole number is the centre of a crop."""
    pixels = np.reshape(box, (2, 2)) * np.divide(grid.size, size)
    return np.asarray((pixels - np.divide(grid.window, 2)) / grid.stride)


def cells_in(box: Box, size: Size, grid: Grid, margin: float = 0) -> NDArray[np.bool_]:
    """Which crops have their centre in the box, or within `margin` cells of it. There is always one."""
    corners = in_cells(box, size, grid)
    x, y = np.clip(corners.mean(axis=0), 0, np.array(grid.shape[::-1]) - 1)
    half_width, half_height = np.maximum(np.ptp(corners, axis=0) / 2, 0.5) + margin
    rows, columns = np.indices(grid.shape)
    return np.asarray((np.abs(columns - x) <= half_width) & (np.abs(rows - y) <= half_height))
