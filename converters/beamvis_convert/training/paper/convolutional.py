"""Turning a crop classifier into a network that classifies every crop of a frame at once, exactly.

Crops share their convolutions. Pooling is the difficulty: a crop at an odd offset pools other pixels
together than its neighbour does. So a layer keeps only as much of its stride as divides the crops' stride,
and the layers after it read their inputs that much further apart.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

from beamvis.errors import BeamvisError
from beamvis.vision.paper.layout import Grid

POINTWISE = (layers.Activation, layers.ELU, layers.LeakyReLU, layers.ReLU, layers.Rescaling, layers.Softmax)
IDLE = (layers.Dropout, layers.SpatialDropout2D, layers.Flatten, layers.InputLayer)
POOLS = (layers.AveragePooling2D, layers.MaxPooling2D)
GLOBAL_POOLS = (layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)

Sides = NDArray[np.int64]
"""One number for the rows, and one for the columns."""


class ModelError(BeamvisError):
    """A model that cannot be read or converted."""


class Geometry:
    """How a crop's values lie in the whole frame's feature map, as the layers are passed."""

    def __init__(self, crop_shape: Sequence[int], crop_stride: int) -> None:
        self._crop_stride = crop_stride
        self._cell_px: Sides = np.array([1, 1])
        """The distance in pixels from one cell of the feature map to the next."""
        self._dilation: Sides = np.array([1, 1])
        """The distance in cells from one of a crop's values to the next."""
        self.extent: Sides = np.array(crop_shape)
        """How many values a crop has at this depth."""

    def pass_layer(self, kernel: Any, stride: Any) -> tuple[Sides, Sides]:
        """The dilation with which this layer must read, and the stride that it may take."""
        dilation, cell_px = self._dilation, self._cell_px
        value_px = cell_px * dilation * stride  # After this layer, a crop's values are this far apart.
        self.extent = (self.extent - kernel) // stride + 1
        is_last = self.extent == 1
        self._cell_px = np.where(is_last, self._crop_stride, np.gcd(value_px, self._crop_stride))
        self._dilation = np.where(is_last, 1, value_px // self._cell_px)
        return dilation, self._cell_px // cell_px


def fully_convolutional(classifier: keras.Model, grid: Grid) -> keras.Model:
    """A network whose output at (row, column) is the classifier's for the crop at that cell of the grid."""
    x = frame = keras.Input((*grid.size[::-1], 3))
    geometry = Geometry(classifier.input_shape[1:3], grid.stride)
    for layer in classifier.layers:
        if getattr(layer, "padding", "valid") != "valid" and math.prod(_kernel(layer, geometry.extent)) > 1:
            raise _refusal(layer, "it pads each crop, and a whole frame has no such borders")
        if isinstance(layer, layers.Conv2D | layers.Dense):
            x = _convolve(x, layer, geometry)
        elif isinstance(layer, POOLS + GLOBAL_POOLS):
            size = _kernel(layer, geometry.extent)
            x = _pool(x, layer, size, *geometry.pass_layer(size, getattr(layer, "strides", 1)))
        elif isinstance(layer, (*POINTWISE, layers.BatchNormalization)):
            x = _apply_to_each_cell(x, layer)
        elif not isinstance(layer, IDLE):
            raise _refusal(layer, "its kind has no convolutional form")
    if geometry.extent.max() > 1:
        raise _refusal(classifier.layers[-1], "expected one result for each crop")
    # Where pooling drops a crop's last row or column, the frame has room for more results than crops.
    spare_rows, spare_columns = np.subtract(x.shape[1:3], grid.shape).tolist()
    if spare_rows or spare_columns:
        x = layers.Cropping2D(((0, spare_rows), (0, spare_columns)))(x)
    return keras.Model(frame, x)


def _convolve(x: Any, layer: keras.Layer, geometry: Geometry) -> Any:
    """A dense layer over a flattened crop is a convolution as large as that crop."""
    weights, *bias = layer.get_weights()
    is_over_whole_crop = isinstance(layer, layers.Dense) and len(layer.input.shape) == 2
    size = geometry.extent if is_over_whole_crop else getattr(layer, "kernel_size", (1, 1))
    kernel = weights.reshape(*size, -1, layer.output.shape[-1])  # (rows, columns, inputs, filters)
    kernel = _dilate(kernel, np.array(getattr(layer, "dilation_rate", (1, 1))))
    dilation, stride = geometry.pass_layer(kernel.shape[:2], getattr(layer, "strides", 1))
    kernel = _dilate(kernel, dilation)
    convolution = layers.Conv2D(
        filters=kernel.shape[3],
        kernel_size=kernel.shape[:2],
        strides=stride.tolist(),
        activation=layer.activation,
        use_bias=layer.use_bias,
        groups=getattr(layer, "groups", 1),
    )
    x = convolution(x)
    convolution.set_weights([kernel, *bias])
    return x


def _apply_to_each_cell(x: Any, layer: keras.Layer) -> Any:
    by_channel = layer.weights or isinstance(layer, layers.Softmax)
    if by_channel and layer.input.shape[getattr(layer, "axis", -1)] != x.shape[-1]:
        raise _refusal(layer, "it treats the places within a crop differently")
    config = layer.get_config() | {"name": None} | ({"axis": -1} if by_channel else {})
    copy = type(layer).from_config(config)
    x = copy(x)
    copy.set_weights(layer.get_weights())
    return x


def _kernel(layer: keras.Layer, extent: Sides) -> list[int]:
    return list(getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None) or extent.tolist())


def _dilate(kernel: NDArray[np.float32], dilation: Sides) -> NDArray[np.float32]:
    """A dilated kernel written out with zeros, since accelerators do not map dilation with a stride."""
    rows, columns = (np.array(kernel.shape[:2]) - 1) * dilation + 1
    dilated = np.zeros((rows, columns, *kernel.shape[2:]), np.float32)
    dilated[:: dilation[0], :: dilation[1]] = kernel
    return dilated


def _pool(x: Any, layer: keras.Layer, size: list[int], dilation: Sides, stride: Sides) -> Any:
    is_mean = isinstance(layer, layers.AveragePooling2D | layers.GlobalAveragePooling2D)
    if dilation.max() == 1 or max(size) == 1:
        return (layers.AveragePooling2D if is_mean else layers.MaxPooling2D)(size, stride.tolist())(x)
    last_row, last_column = ((np.array(size) - 1) * dilation).tolist()
    shifted = [
        layers.Cropping2D(((row, last_row - row), (column, last_column - column)))(x)
        for row in range(0, last_row + 1, dilation[0])
        for column in range(0, last_column + 1, dilation[1])
    ]
    return layers.MaxPooling2D(1, stride.tolist())((layers.Average if is_mean else layers.Maximum)()(shifted))


def _refusal(layer: keras.Layer, why: str) -> ModelError:
    return ModelError(
        f"the detector's layer {layer.name!r} ({type(layer).__name__}) cannot be converted exactly: {why}"
    )
