"""From a Keras model to a TFLite flatbuffer."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.bundle.manifest import Precision
from beamvis_convert.quiet import quiet


def quantise(model: keras.Model, precision: Precision, examples: Sequence[NDArray[Any]]) -> bytes:
    """Static shapes and a batch of one. int8 is integer from end to end, with its ranges from `examples`."""

    def calibration() -> Iterator[list[NDArray[np.float32]]]:
        for example in examples:
            batch = example[None].astype(np.float32)
            # Calibrating on the full range lets pixels go in without rescaling.
            if example.dtype == np.uint8:
                batch.flat[:2] = 0, 255
            yield [batch]

    with quiet():
        given = keras.Input(batch_shape=(1, *model.input_shape[1:]))
        converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(given, model(given)))
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = calibration
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
            # Older runtimes compute per-channel dense layers wrongly, and say nothing.
            converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        return bytes(converter.convert())
