"""Stage 2 as plain arrays, which are easy to rescale; and from those to a network that int8 can hold."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np

from beamvis.vision.compact.encoding import thermometer_code
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.architecture import THERMOMETER_STEPS
from beamvis_convert.training.int8 import round_to_int8

# A unit's scale is at least this share of the largest, so one that never fired is not amplified without
# bound.
FAINTEST_UNIT = 0.05


class Layer(NamedTuple):
    kernel: Floats
    """The weights. Shape (inputs, outputs)."""
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.kernel + self.bias

    def activations(self, inputs: Floats) -> Floats:
        return np.maximum(self(inputs), 0)

    def scaled(self, factor: float | Floats, offset: float | Floats = 0) -> "Layer":
        return Layer(
            (self.kernel * factor).astype(np.float32), (self.bias * factor + offset).astype(np.float32)
        )


def layers_of(model: keras.Model) -> list[Layer]:
    return [Layer(*layer.get_weights()) for layer in model.layers if layer.weights]


def run(layers: Sequence[Layer], inputs: Floats) -> Floats:
    """The layers' outputs, (examples, outputs), with a ReLU after each layer but the last."""
    for layer in layers[:-1]:
        inputs = layer.activations(inputs)
    return layers[-1](inputs)


def for_export(layers: Sequence[Layer], inputs: Floats) -> keras.Model:
    """The same network over a thermometer code, with its outputs clipped at zero. `inputs` are typical."""
    first, *rest = layers
    # A value is the sum of its code, times 2 / steps, less 1. That is linear, so the first layer absorbs it.
    over_code = Layer(
        np.repeat(first.kernel, THERMOMETER_STEPS, axis=0) * (2 / THERMOMETER_STEPS),
        first.bias - first.kernel.sum(axis=0),
    )
    values = thermometer_code(inputs.ravel(), THERMOMETER_STEPS).reshape(len(inputs), -1)
    code = keras.Input((1, 1, values.shape[1]))
    trunk = PartialNetwork(code, values, np.ones(values.shape[1], np.float32))
    for layer in (over_code, *rest[:-1]):
        trunk = _add(trunk, layer, is_hidden=True)
    return keras.Model(code, _add(trunk, rest[-1], is_hidden=False).tensor)


class PartialNetwork(NamedTuple):
    """How far the exported network has been built."""

    tensor: keras.KerasTensor
    values: Floats
    """The tensor's values for the typical inputs. Shape (examples, units)."""
    scales: Floats
    """The factors that turn those values into the trained network's. Shape (units,)."""


def _add(trunk: PartialNetwork, layer: Layer, is_hidden: bool) -> PartialNetwork:
    """Append a layer as a 1 x 1 convolution, for which every runtime has per-channel weights.

    Hidden units share one int8 scale, so each is stretched to use all of it: cross-layer equalisation.
    """
    layer = Layer(layer.kernel * trunk.scales[:, None], layer.bias)
    peaks = layer.activations(trunk.values).max(axis=0)  # (units,)
    scales = np.maximum(peaks, FAINTEST_UNIT * peaks.max() + 1e-6) if is_hidden else np.ones_like(peaks)
    rounded = Layer(*round_to_int8(*layer.scaled(1 / scales), trunk.values))
    convolution = keras.layers.Conv2D(len(scales), 1, activation="relu")
    tensor = convolution(trunk.tensor)
    convolution.set_weights([rounded.kernel[None, None], rounded.bias])
    return PartialNetwork(tensor, rounded.activations(trunk.values), scales)
