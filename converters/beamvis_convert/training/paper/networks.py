"""The paper's network, which both stages share, and its way of training."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import ArrayLike

from beamvis.images import Frame
from beamvis_convert.training.fitting import Batch, fit

BATCH, RATE, EPOCHS = 256, 0.001, 10
KERNEL, POOL, FILTERS = 5, 2, 12
LIGHTS = np.geomspace(0.35, 1.6, 50, dtype=np.float32)


class QuickDropout(layers.Dropout):  # type: ignore[misc]
    """Dropout that draws a random byte for each value. Keras draws a float, which is a third of a step.

    Keras could not load this layer, but `with_head` takes all dropout out of a model before it is stored.
    """

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training:
            return inputs
        seed = keras.ops.cast(self.seed_generator.next(), "int32")
        # A word gives four bytes, and `FILTERS` is a multiple of four.
        words = tf.random.stateless_uniform([tf.size(inputs) // 4], seed, None, None, tf.uint32)
        levels = tf.reshape(tf.bitcast(words, tf.uint8), tf.shape(inputs))
        return inputs * (tf.cast(levels >= round(256 * self.rate), tf.float32) / (1 - self.rate))


def network(shape: tuple[int, ...], classes: int) -> keras.Model:
    """The paper's classifier."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(FILTERS, KERNEL, activation="relu"),
            QuickDropout(0.25),
            layers.MaxPooling2D(POOL),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(0.5),
            layers.Dense(classes, activation="softmax"),
        ]
    )


def train_classifier(model: keras.Model, batches: Iterator[Batch], steps: int, title: str) -> None:
    def loss(probabilities: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, probabilities))

    fit(model, loss, keras.optimizers.Adam(RATE), batches, steps, title)


def lit(crops: Frame, gains: ArrayLike) -> Frame:
    """Crops, each times its gain."""
    return np.asarray(np.minimum(crops * np.asarray(gains, np.float32) + 0.5, 255), np.uint8)
