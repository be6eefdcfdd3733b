"""Stage 2: a classifier of bit maps, with one class for each beam pair."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
from numpy.typing import NDArray

from beamvis.paper.layout import PaperLayout
from beamvis.runtime import Floats, Network
from beamvis.survey import Capture
from beamvis_convert.fitting import Batch
from beamvis_convert.job import Job
from beamvis_convert.paper.crops import classifying, crops_of
from beamvis_convert.paper.heads import as_logits
from beamvis_convert.paper.networks import (
    BATCH,
    EPOCHS,
    FILTERS,
    KERNEL,
    LIGHTS,
    POOL,
    lit,
    network,
    train_classifier,
)
from beamvis_convert.progress import progress
from beamvis_convert.quantise import LOGIT_RANGE

MIN_STEPS, MAX_STEPS = 300, 1500
CONTENDERS = 5  # times the cells kept
DROPPED_CELLS, DROPPED_CAMERAS = 0.1, 0.15

Cells = NDArray[np.int32]
"""(captures, light levels, cameras, cells kept): the ones of bit maps as flat indices; -1 without a frame."""


def bit_maps(
    job: Job, captures: Sequence[Capture], layout: PaperLayout, classifier: keras.Model, whole: Network
) -> Cells:
    """Each photograph at every light level. Only the crops that do well at either extreme are relit."""
    grid, classify = layout.grid, classifying(classifier)
    cells = np.full((len(captures), len(LIGHTS), len(layout.cameras), grid.kept), -1, np.int32)
    for row, capture in enumerate(progress(captures, "Bit maps")):
        for camera, frame in job.survey.frames(capture, layout.cameras).items():
            pixels = grid.prepare(frame)
            ranked = [np.argsort(-whole(lit(pixels, gain)).ravel()) for gain in LIGHTS[[5, -6]]]
            contenders = np.unique([order[: CONTENDERS * grid.kept] for order in ranked])
            crops = crops_of(pixels, grid)[np.unravel_index(contenders, grid.shape)]
            logits = classify(np.concatenate([lit(crops, gain) for gain in LIGHTS])).reshape(len(LIGHTS), -1)
            cells[row, :, layout.cameras.index(camera)] = [contenders[grid.best_cells(at)] for at in logits]
    return cells


def train_predictor(
    job: Job, captures: Sequence[Capture], cells: Cells, layout: PaperLayout, title: str
) -> keras.Model:
    """Learns only the weights over the part of the map where radios appear; the rest are zero."""
    sweeps, shape = job.survey.sweeps, (*layout.grid.shape, len(layout.cameras))
    winners = np.array([np.nanargmax(sweeps.values[capture.name]) for capture in captures])
    watched = np.array(
        np.unravel_index([cell for watch in layout.watches for cell in watch.cells], shape[:2])
    )
    first = np.maximum(watched.min(axis=1) - KERNEL, 0) // POOL
    top, left = first * POOL
    bottom, right = np.minimum(watched.max(axis=1) + KERNEL + 1, shape[:2])

    def batches() -> Iterator[Batch]:
        while True:
            rows = job.rng.integers(len(cells), size=BATCH)
            ones = cells[rows, job.rng.integers(len(LIGHTS), size=BATCH)]
            given = job.rng.random(ones.shape[:2]) > DROPPED_CAMERAS
            given[~given.any(axis=1)] = True
            y, x = np.divmod(ones, shape[1])
            on = (top <= y) & (y < bottom) & (left <= x) & (x < right) & given[..., None]
            example, camera, _ = (on := on & (job.rng.random(ones.shape) > DROPPED_CELLS)).nonzero()
            maps = np.zeros((BATCH, bottom - top, right - left, shape[2]), np.float32)
            maps[example, y[on] - top, x[on] - left, camera] = 1
            yield maps, winners[rows]

    part = network((int(bottom - top), int(right - left), shape[2]), len(sweeps.pairs))
    steps = min(max(EPOCHS * len(cells) * len(LIGHTS) // BATCH, MIN_STEPS), MAX_STEPS)
    train_classifier(part, batches(), job.steps(steps), title)

    weights = part.get_weights()
    (rows, columns), learned = (
        ((side - KERNEL + 1) // POOL for side in shape[:2]),
        part.layers[2].output.shape[1:],
    )
    dense = np.zeros((rows, columns, FILTERS, weights[2].shape[1]), np.float32)
    dense[first[0] : first[0] + learned[0], first[1] : first[1] + learned[1]] = weights[2].reshape(
        *learned, -1
    )
    model = network(shape, len(sweeps.pairs))
    model.set_weights([*weights[:2], dense.reshape(-1, dense.shape[3]), *weights[3:]])
    return as_logits(model, tail_floor(part, next(batches())[0]))


def tail_floor(predictor: keras.Model, maps: Floats) -> float:
    """A logit far below the winner on all these maps. Cutting there leaves int8 fine steps near the top."""
    logits = as_logits(predictor)(maps)
    return float(np.asarray(logits).max(axis=1).min()) - LOGIT_RANGE
