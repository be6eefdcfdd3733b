"""The training loop."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from beamvis_convert.progress import progress

Batch = tuple[NDArray[Any], ...]
"""The model's input, then whatever its loss needs."""


def seed_everything(seed: int) -> np.random.Generator:
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()
    return np.random.default_rng(seed)


def annealed(rate: float, steps: int, weight_decay: float) -> keras.Optimizer:
    warmup = max(steps // 25, 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, warmup_target=rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=weight_decay, global_clipnorm=5.0)
    optimizer.exclude_from_weight_decay(var_names=["beta", "gamma"])
    return optimizer


def fit(
    model: keras.Model,
    loss: Callable[..., tf.Tensor],
    optimizer: keras.Optimizer,
    batches: Iterator[Batch],
    steps: int,
    title: str,
    also: Sequence[keras.Variable] = (),
) -> None:
    """Minimise `loss(model(batch[0]), *batch[1:])`. Each batch is made while the last is learned.

    The loss may have variables of its own, which are `also` learned.
    """
    variables = [*model.trainable_variables, *also]
    optimizer.build(variables)

    def step(inputs: tf.Tensor, *targets: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            value = loss(model(tf.cast(inputs, tf.float32), training=True), *targets)
        optimizer.apply(tape.gradient(value, variables), variables)

    def next_batch() -> list[tf.Tensor]:
        return list(map(tf.constant, next(batches)))

    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next_batch)
        # A concrete function spares the dispatch on its arguments, which is a third of a small step.
        compiled = tf.function(step, autograph=False).get_concrete_function(*coming.result())
        for _ in progress(range(steps), title):
            batch, coming = coming.result(), maker.submit(next_batch)
            compiled(*batch)
