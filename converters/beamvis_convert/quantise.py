"""From a Keras model to a TFLite flatbuffer."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis.bundle import Precision
from beamvis.runtime import Floats
from beamvis_convert.quiet import quiet

LOGIT_RANGE = 12.0  # anything further below the best is clipped, so that int8 has fine steps near the top


def quantise(model: keras.Model, precision: Precision, examples: Sequence[NDArray[Any]]) -> bytes:
    """Static shapes and a batch of one. int8 is integer from end to end, with its ranges from `examples`."""

    def calibration() -> Iterator[list[NDArray[np.float32]]]:
        for example in examples:
            batch = example[None].astype(np.float32)
            if example.dtype == np.uint8:  # with the full range, pixels go in as they are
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


def round_to_int8(kernel: Floats, bias: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    """A dense layer that int8 holds exactly, and that answers `inputs` almost as the given one does.

    Neighbouring beams' logits are small differences of large sums, which plain rounding scrambles. Here each
    input's weights are rounded in turn, and those still to come make up for the error by least squares.
    """
    inputs = np.column_stack([inputs, np.ones(len(inputs), np.float32)])
    moments = inputs.T.astype(np.float64) @ inputs
    moments += 1e-6 * moments.diagonal().mean() * np.eye(len(moments))
    spill = np.linalg.cholesky(np.linalg.inv(moments)).T
    weights = np.vstack([kernel, bias]).astype(np.float64)
    step, largest = np.abs(kernel).max(axis=0) / 127 + 1e-12, np.abs(kernel).argmax(axis=0)
    for row in range(len(kernel)):
        rounded = np.clip(np.round(weights[row] / step), -127, 127) * step
        rounded = np.where(largest == row, kernel[row], rounded)  # the converter takes its step from these
        weights[row:] -= np.outer(spill[row, row:] / spill[row, row], weights[row] - rounded)
    return weights[:-1].astype(np.float32), weights[-1].astype(np.float32)
