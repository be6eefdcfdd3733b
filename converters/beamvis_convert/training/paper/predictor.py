"""Training stage 2: a classifier of bit maps, with one class for each beam pair."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray

from beamvis.survey import Capture
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.network import Floats, Network
from beamvis.vision.paper.layout import PaperLayout
from beamvis_convert.progress import progress
from beamvis_convert.training.fitting import Batch
from beamvis_convert.training.int8 import LOGIT_RANGE
from beamvis_convert.training.paper.crops import classifying, crops_of
from beamvis_convert.training.paper.heads import as_logits
from beamvis_convert.training.paper.networks import (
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
from beamvis_convert.training.plan import TrainingPlan

MIN_STEPS, MAX_STEPS = 120, 1500
"""The paper's 10 epochs are too few for a small survey, and slow for a large one."""
DIM_AND_BRIGHT = LIGHTS[[5, -6]]
# Only this many times the kept cells are relit. A crop that ranks lower in both dim and bright light is never
# among the best.
CONTENDERS = 5
# Dropout teaches stage 2 to do without a few of the set cells, or without a camera.
CELL_DROPOUT, CAMERA_DROPOUT = 0.1, 0.15

Cells = NDArray[np.int32]
"""(captures, light levels, cameras, cells kept): the ones of bit maps as flat indices; -1 without a frame."""


class Part(NamedTuple):
    """A rectangle of the bit map, in cells."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left


def bit_maps(
    plan: TrainingPlan,
    captures: Sequence[Capture],
    layout: PaperLayout,
    classifier: keras.Model,
    whole: Network,
) -> Cells:
    """Each photograph at every light level. Only the crops that do well at either extreme are relit."""
    grid = layout.grid
    classify = classifying(classifier)
    cells = np.full((len(captures), len(LIGHTS), len(layout.cameras), grid.kept), -1, np.int32)
    for row, capture in enumerate(progress(captures, "Bit maps")):
        for camera, frame in plan.survey.frames(capture, layout.cameras).items():
            pixels = grid.prepare(CameraFrame(frame))
            rankings = [np.argsort(-whole(lit(pixels, gain)).ravel()) for gain in DIM_AND_BRIGHT]
            contenders = np.unique([ranking[: CONTENDERS * grid.kept] for ranking in rankings])
            crops = crops_of(pixels, grid)[np.unravel_index(contenders, grid.shape)]
            relit = np.concatenate([lit(crops, gain) for gain in LIGHTS])
            logits = classify(relit).reshape(len(LIGHTS), len(contenders))
            best = [contenders[grid.best_cells(in_one_light)] for in_one_light in logits]
            cells[row, :, layout.cameras.index(camera)] = best
    return cells


def train_predictor(
    plan: TrainingPlan, captures: Sequence[Capture], cells: Cells, layout: PaperLayout, title: str
) -> keras.Model:
    """Learns only the weights over the part of the map where radios appear; the rest are zero."""
    sweeps = plan.survey.sweeps
    winners = np.array([np.nanargmax(sweeps.values[capture.name]) for capture in captures])
    part = _part_with_radios(layout)
    on_part = network((*part.shape, len(layout.cameras)), len(sweeps.pairs))
    batches = _batches(cells, winners, part, layout.grid.shape[1], plan.rng)
    steps = min(max(EPOCHS * len(cells) * len(LIGHTS) // BATCH, MIN_STEPS), MAX_STEPS)
    train_classifier(on_part, batches, plan.steps(steps), title)
    on_whole = _widen(on_part, part, layout)
    return as_logits(on_whole, tail_floor(on_part, next(batches)[0]))


def _part_with_radios(layout: PaperLayout) -> Part:
    """The part of the map with radios. It has a kernel's margin and starts on a pooling boundary, so that its
    weights fit the whole map's."""
    height, width = layout.grid.shape
    rows, columns = np.unravel_index(
        [cell for test in layout.presence_tests for cell in test.cells], (height, width)
    )
    return Part(
        top=max(int(rows.min()) - KERNEL, 0) // POOL * POOL,
        left=max(int(columns.min()) - KERNEL, 0) // POOL * POOL,
        bottom=min(int(rows.max()) + KERNEL + 1, height),
        right=min(int(columns.max()) + KERNEL + 1, width),
    )


def _batches(
    cells: Cells, winners: NDArray[np.intp], part: Part, map_width: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Bit maps (batch, rows, columns, cameras) of the part, and their best pairs (batch,)."""
    cameras = cells.shape[2]
    while True:
        rows = rng.integers(len(cells), size=BATCH)
        ones = cells[rows, rng.integers(len(LIGHTS), size=BATCH)]  # (batch, cameras, cells kept)
        camera_kept = rng.random((BATCH, cameras)) > CAMERA_DROPOUT
        camera_kept[~camera_kept.any(axis=1)] = True  # Every example keeps at least one camera.
        cell_kept = rng.random(ones.shape) > CELL_DROPOUT

        y, x = np.divmod(ones, map_width)
        inside = (part.top <= y) & (y < part.bottom) & (part.left <= x) & (x < part.right)
        kept = inside & cell_kept & camera_kept[..., None]
        example, camera, _ = kept.nonzero()
        maps = np.zeros((BATCH, *part.shape, cameras), np.float32)
        maps[example, y[kept] - part.top, x[kept] - part.left, camera] = 1
        yield maps, winners[rows]


def _widen(on_part: keras.Model, part: Part, layout: PaperLayout) -> keras.Model:
    """The same classifier over the whole bit map: its first dense layer is padded with zeros."""
    kernel, bias, dense, *rest = on_part.get_weights()
    units = dense.shape[1]
    pooled_rows, pooled_columns = ((side - KERNEL + 1) // POOL for side in part.shape)
    all_rows, all_columns = ((side - KERNEL + 1) // POOL for side in layout.grid.shape)
    top, left = part.top // POOL, part.left // POOL
    padded = np.zeros((all_rows, all_columns, FILTERS, units), np.float32)
    learned = dense.reshape(pooled_rows, pooled_columns, FILTERS, units)
    padded[top : top + pooled_rows, left : left + pooled_columns] = learned

    model = network((*layout.grid.shape, len(layout.cameras)), on_part.output_shape[1])
    model.set_weights([kernel, bias, padded.reshape(-1, units), *rest])
    return model


def tail_floor(predictor: keras.Model, maps: Floats) -> float:
    """A logit far below the winner on all these maps. Cutting there leaves int8 fine steps near the top."""
    logits = as_logits(predictor)(maps)
    return float(np.asarray(logits).max(axis=1).min()) - LOGIT_RANGE
