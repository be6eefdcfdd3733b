"""Training stage 1: a classifier of crops into antenna and background."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np

from beamvis.errors import SurveyError
from beamvis.images import Frame
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.network import Network
from beamvis.vision.paper.layout import Grid
from beamvis_convert.training.fitting import Batch
from beamvis_convert.training.paper.crops import cells_in, classifying, crops_of, in_cells
from beamvis_convert.training.paper.heads import antenna_mix, with_head
from beamvis_convert.training.paper.networks import BATCH, LIGHTS, lit, network, train_classifier
from beamvis_convert.training.paper.overlap import intersection_over_union
from beamvis_convert.training.plan import MIN_BOXES, TrainingPlan

STEPS = 14_000  # With half as many, the bit map's overlap with the boxes halves.
MAX_FRAMES = 150
BACKGROUND_CROPS = 600_000
# The background is mostly bare wall, which teaches little. So each batch has a few of its hardest crops.
CONFUSING_SHARE, CONFUSING_IN_BATCH = 0.005, 12
PIXEL_SCALE = 1 / 255


class Crops(NamedTuple):
    background: Frame
    antenna: Frame


def train_detector(plan: TrainingPlan, grid: Grid) -> keras.Model:
    """A model from crops of pixels to the logit for "antenna"."""
    crops = _cut(plan, plan.training, grid)
    model = network((*grid.window[::-1], 3), 2)
    steps = plan.steps(STEPS)
    train_classifier(model, _batches(crops, crops.background, plan.rng), steps // 4, "Stage 1")
    logits = classifying(_as_detector(model))(crops.background)[:, 0]
    confusing = crops.background[logits >= np.quantile(logits, 1 - CONFUSING_SHARE)]
    train_classifier(model, _batches(crops, confusing, plan.rng), steps - steps // 4, "Stage 1, harder crops")
    return _as_detector(model)


def score_detector(
    plan: TrainingPlan, captures: Sequence[Capture], grid: Grid, classifier: keras.Model, whole: Network
) -> dict[str, float]:
    """Accuracy on balanced, relit crops, and the overlap of the bit map's clusters with the boxes."""
    overlaps = []
    for capture, camera in _boxed(plan, captures):
        frame = plan.survey.frame(capture, camera)
        truths = [
            in_cells(box, (frame.shape[1], frame.shape[0]), grid) for box in capture.boxes[camera].values()
        ]
        rows, columns = np.unravel_index(grid.best_cells(whole(grid.prepare(CameraFrame(frame)))), grid.shape)
        overlaps += intersection_over_union(np.column_stack([columns, rows]), truths) if truths else []
    if len(overlaps) < MIN_BOXES:
        return {}
    classify, right = classifying(classifier), []
    for label, crops in enumerate(_cut(plan, captures, grid)):
        relit = lit(
            crops[plan.rng.integers(len(crops), size=20_000)], plan.rng.choice(LIGHTS, (20_000, 1, 1, 1))
        )
        right.append(np.mean((classify(relit)[:, 0] > 0) == label))
    return {
        "crop accuracy": float(np.mean(right)),
        "mean IoU": float(np.mean(overlaps)),
        "IoU above 0.5": float(np.mean(np.greater(overlaps, 0.5))),
    }


def _as_detector(model: keras.Model) -> keras.Model:
    return with_head(model, antenna_mix(2, 1), None, [keras.layers.Rescaling(PIXEL_SCALE)])


def _boxed(plan: TrainingPlan, captures: Sequence[Capture]) -> list[tuple[Capture, str]]:
    boxed = [(c, name) for name in plan.cameras for c in captures if name in c.images and name in c.boxes]
    return evenly_spaced(boxed, MAX_FRAMES)


def _cut(plan: TrainingPlan, captures: Sequence[Capture], grid: Grid) -> Crops:
    """A crop is an antenna if its centre is in a box. Those that only touch a box are neither."""
    boxed, antenna, background = _boxed(plan, captures), [], []
    if (count := sum(len(capture.boxes[camera]) for capture, camera in boxed)) < MIN_BOXES:
        raise SurveyError(
            f"{plan.survey.folder}: expected at least {MIN_BOXES} boxes in frames, found {count}"
        )
    for capture, camera in boxed:
        frame = plan.survey.frame(capture, camera)
        crops, size = crops_of(grid.prepare(CameraFrame(frame)), grid), (frame.shape[1], frame.shape[0])
        chosen = plan.rng.random(grid.shape) < BACKGROUND_CROPS / len(boxed) / np.prod(grid.shape)
        for box in capture.boxes[camera].values():
            antenna.append(crops[cells_in(box, size, grid)])
            chosen &= ~cells_in(box, size, grid, margin=max(grid.window) / grid.stride / 2)
        background.append(crops[chosen])
    return Crops(np.concatenate(background), np.concatenate(antenna))


def _batches(crops: Crops, confusing: Frame, rng: np.random.Generator) -> Iterator[Batch]:
    """Half antenna and half background, which relighting makes possible."""
    parts = (
        (confusing, CONFUSING_IN_BATCH),
        (crops.background, BATCH // 2 - CONFUSING_IN_BATCH),
        (crops.antenna, BATCH // 2),
    )
    labels = np.repeat([0, 1], BATCH // 2)
    while True:
        batch = np.concatenate([pool[rng.integers(len(pool), size=count)] for pool, count in parts])
        gains = rng.choice(LIGHTS, (BATCH, 1, 1, 1)) * rng.uniform(0.92, 1.08, (BATCH, 1, 1, 3))
        gains = gains.repeat(batch.shape[2], axis=2)  # NumPy is slow to broadcast over an axis of three.
        yield lit(batch, gains) * np.float32(PIXEL_SCALE), labels
