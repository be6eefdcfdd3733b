"""Trained Keras models as the SDK's networks, which take one example and give one result."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.bundle.runtime import LiteNetwork
from beamvis.bundle.site import Site
from beamvis.selector import Selector
from beamvis.vision.network import Floats, Network
from beamvis_convert.quiet import quiet


def as_network(model: keras.Model) -> Network:
    """The model in TensorFlow itself, which is what an export is held to."""
    call = _for_one_example(model)

    def network(example: NDArray[Any]) -> Floats:
        outputs: Floats = np.array(call(tf.cast(example[None], tf.float32)))[0]
        return outputs

    return network


def as_lite_network(model: keras.Model) -> Network:
    """The model in TFLite, at full precision. A small network runs 3 to 40 times as fast there."""
    with quiet():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([_for_one_example(model)])
        return LiteNetwork(converter.convert())


def float_selector(site: Site, models: Mapping[str, keras.Model]) -> Selector:
    """A selector that runs the models in TensorFlow."""
    return Selector(site, as_networks(models))


def as_networks(models: Mapping[str, keras.Model]) -> dict[str, Network]:
    return {name: as_network(model) for name, model in models.items()}


def as_lite_networks(models: Mapping[str, keras.Model]) -> dict[str, Network]:
    return {name: as_lite_network(model) for name, model in models.items()}


def _for_one_example(model: keras.Model) -> Any:
    signature = tf.TensorSpec((1, *model.input_shape[1:]))
    return tf.function(lambda x: model(x, training=False), autograph=False).get_concrete_function(signature)
