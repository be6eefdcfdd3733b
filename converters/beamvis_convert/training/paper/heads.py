"""Classifiers with their last layer changed to what a bundle needs: logits, with their long tail cut off."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

from beamvis.vision.network import Floats
from beamvis_convert.training.paper.convolutional import ModelError

SQUASHES = (keras.activations.softmax, keras.activations.sigmoid, keras.activations.linear)


def with_head(
    model: keras.Model, mix: Floats, floor: float | None, before: Sequence[keras.Layer] = ()
) -> keras.Model:
    """`model` after the layers `before`, giving its logits times `mix`, or their height above `floor`."""
    *body, last = (layer for layer in model.layers if not isinstance(layer, layers.Dropout))
    if isinstance(last, layers.Softmax) or (
        isinstance(last, layers.Activation) and last.activation in SQUASHES
    ):
        *body, last = body
    if not (isinstance(last, layers.Dense) and last.activation in SQUASHES and len(last.output.shape) == 2):
        raise ModelError(
            f"expected a dense layer with a softmax or a sigmoid at the end, found {last.name!r}"
        )
    kernel, bias = (*last.get_weights(), np.zeros(last.units, np.float32))[:2]
    head = layers.Dense(mix.shape[1], activation=None if floor is None else "relu")
    copies = [type(layer).from_config(layer.get_config()) for layer in (*before, *body)]
    changed = keras.Sequential([keras.Input(model.input_shape[1:]), *copies, head])
    changed.set_weights(
        [*(w for layer in body for w in layer.get_weights()), kernel @ mix, bias @ mix - (floor or 0)]
    )
    return changed


def as_logits(model: keras.Model, floor: float | None = None) -> keras.Model:
    """`model` giving its own logits, or their height above `floor`."""
    return with_head(model, np.eye(model.output_shape[1], dtype=np.float32), floor)


def antenna_mix(classes: int, antenna: int) -> Floats:
    """Turns a crop classifier's logits into the one for "antenna"."""
    if classes > 2:
        raise ModelError(f"expected a detector with one output or two, found {classes}")
    return np.array([[-1], [1]][-classes:], np.float32) * (1 if antenna else -1)
