"""Turning a crop classifier into a network that classifies every crop of a frame at once, exactly.

Crops share their convolutions. Pooling is the difficulty: a crop at an odd offset pools other pixels
together than its neighbour does. So a layer keeps only as much of its stride as divides the crops' stride,
and the layers after it read their inputs that much further apart.
"""

import math
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from beamvis.errors import BeamvisError
from beamvis.paper.layout import Grid

POINTWISE = (layers.Activation, layers.ELU, layers.LeakyReLU, layers.ReLU, layers.Rescaling, layers.Softmax)
IDLE = (layers.Dropout, layers.SpatialDropout2D, layers.Flatten, layers.InputLayer)
POOLS = (layers.AveragePooling2D, layers.MaxPooling2D)
GLOBAL_POOLS = (layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)

Sides = NDArray[np.int64]
"""One number for the rows, and one for the columns."""


class ModelError(BeamvisError):
    """A model that cannot be read or converted."""


def fully_convolutional(classifier: keras.Model, grid: Grid) -> keras.Model:
    """Its output at (row, column) is the classifier's for the crop at `grid.stride` times that."""
    x = frame = keras.Input((*grid.size[::-1], 3))
    step, apart = np.array([1, 1]), np.array([1, 1])  # pixels for each cell; cells between a crop's values
    extent = np.array(classifier.input_shape[1:3])  # how many values a crop has at this depth

    def advance(kernel: Any, stride: Any) -> tuple[Sides, Sides]:
        """How far apart this layer reads, and the stride that it may take."""
        nonlocal step, apart, extent
        reads, old_step, whole = apart, step, step * apart * stride
        extent = (extent - kernel) // stride + 1
        step = np.where(extent == 1, grid.stride, np.gcd(whole, grid.stride))
        apart = np.where(extent == 1, 1, whole // step)
        return reads, step // old_step

    for layer in classifier.layers:
        if getattr(layer, "padding", "valid") != "valid" and math.prod(_kernel(layer, extent)) > 1:
            raise _refusal(layer, "it pads each crop, and a whole frame has no such borders")
        if isinstance(layer, layers.Conv2D | layers.Dense):
            if isinstance(layer, layers.Dense) and len(layer.input.shape) == 2:
                kernel = layer.get_weights()[0].reshape(*extent, -1, layer.units)
            else:
                kernel = layer.get_weights()[0].reshape(
                    *getattr(layer, "kernel_size", (1, 1)), -1, layer.output.shape[-1]
                )
            kernel = _spread(kernel, np.array(getattr(layer, "dilation_rate", (1, 1))))
            reads, stride = advance(kernel.shape[:2], getattr(layer, "strides", 1))
            kernel = _spread(kernel, reads)
            settings = {
                "activation": layer.activation,
                "use_bias": layer.use_bias,
                "groups": getattr(layer, "groups", 1),
            }
            x = (
                convolution := layers.Conv2D(kernel.shape[3], kernel.shape[:2], stride.tolist(), **settings)
            )(x)
            convolution.set_weights([kernel, *layer.get_weights()[1:]])
        elif isinstance(layer, POOLS + GLOBAL_POOLS):
            size = _kernel(layer, extent)
            x = _pool(x, layer, size, *advance(size, getattr(layer, "strides", 1)))
        elif isinstance(layer, (*POINTWISE, layers.BatchNormalization)):
            by_channel = layer.weights or isinstance(layer, layers.Softmax)
            if by_channel and layer.input.shape[getattr(layer, "axis", -1)] != x.shape[-1]:
                raise _refusal(layer, "it treats the places within a crop differently")
            config = layer.get_config() | ({"axis": -1} if by_channel else {})
            x = (copy := type(layer).from_config(config | {"name": None}))(x)
            copy.set_weights(layer.get_weights())
        elif not isinstance(layer, IDLE):
            raise _refusal(layer, "its kind has no convolutional form")
    if extent.max() > 1:
        raise _refusal(classifier.layers[-1], "expected one result for each crop")
    spare_rows, spare_columns = np.subtract(
        x.shape[1:3], grid.shape
    ).tolist()  # if pooling drops a crop's edge
    if spare_rows or spare_columns:
        x = layers.Cropping2D(((0, spare_rows), (0, spare_columns)))(x)
    return keras.Model(frame, x)


def _kernel(layer: keras.Layer, extent: Sides) -> list[int]:
    return list(getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None) or extent.tolist())


def _spread(kernel: NDArray[np.float32], apart: Sides) -> NDArray[np.float32]:
    """A dilated kernel written out with zeros, since accelerators do not map dilation with a stride."""
    rows, columns = (np.array(kernel.shape[:2]) - 1) * apart + 1
    spread = np.zeros((rows, columns, *kernel.shape[2:]), np.float32)
    spread[:: apart[0], :: apart[1]] = kernel
    return spread


def _pool(x: Any, layer: keras.Layer, size: list[int], apart: Sides, stride: Sides) -> Any:
    is_mean = isinstance(layer, layers.AveragePooling2D | layers.GlobalAveragePooling2D)
    if apart.max() == 1 or max(size) == 1:
        return (layers.AveragePooling2D if is_mean else layers.MaxPooling2D)(size, stride.tolist())(x)
    last_row, last_column = ((np.array(size) - 1) * apart).tolist()
    shifted = [
        layers.Cropping2D(((row, last_row - row), (column, last_column - column)))(x)
        for row in range(0, last_row + 1, apart[0])
        for column in range(0, last_column + 1, apart[1])
    ]
    return layers.MaxPooling2D(1, stride.tolist())((layers.Average if is_mean else layers.Maximum)()(shifted))


def _refusal(layer: keras.Layer, why: str) -> ModelError:
    return ModelError(
        f"the detector's layer {layer.name!r} ({type(layer).__name__}) cannot be converted exactly: {why}"
    )
