"""Setting from a survey when `paper` declines."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.images import Size
from beamvis.prediction import ENDS, Box, End
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.network import Floats, Network
from beamvis.vision.paper.layout import Grid, PaperLayout, PresenceTest, evidence
from beamvis_convert.progress import progress
from beamvis_convert.training.augment import relight
from beamvis_convert.training.paper.crops import cells_in

MAX_FRAMES = 60
EVIDENCE_CELLS = 3
NEAR_CELLS = 2  # A crop within this many cells of a box still overlaps the radio.
HEADROOM = 3.0  # This margin is in logits.
# Thresholds come from these quantiles, so that a few odd frames do not set them.
WEAKEST, STRONGEST = 0.05, 0.95
SCENERY_SHARE = 0.2  # A cell that fires this often with no radio near shows scenery, such as a poster.
FIXTURE_SHARE = 0.8  # In a survey without boxes, a cell that fires this often is taken for scenery.

Mask = NDArray[np.bool_]


def plan_layout(
    survey: Survey, sizes: Mapping[str, Size], grid: Grid, detector: Network, needs_every_camera: bool
) -> PaperLayout:
    """`detector` gives each crop's logit for "antenna"."""
    rng = np.random.default_rng(0)
    framed = {camera: [c for c in survey.captures if camera in c.images] for camera in sizes}
    boxed = {camera: [c for c in captures if camera in c.boxes] for camera, captures in framed.items()}
    has_boxes = all(any(c.boxes[camera] for c in captures) for camera, captures in boxed.items())
    tests = []
    lowest_kept = 0.0
    for camera, size in sizes.items():
        captures = evenly_spaced((boxed if has_boxes else framed)[camera], MAX_FRAMES)
        frames = (relight(survey.frame(c, camera), rng) for c in progress(captures, f"Thresholds, {camera}"))
        # (frames, rows, columns)
        maps = np.stack([detector(grid.prepare(CameraFrame(frame)))[:, :, 0] for frame in frames])
        lowest_kept = min(lowest_kept, *(float(logits.take(grid.best_cells(logits)[-1])) for logits in maps))
        if not has_boxes:
            tests.append(_test_for_any_radio(camera, maps))
            continue
        for device in ENDS:
            boxes = [capture.boxes[camera].get(device) for capture in captures]
            if any(boxes):
                region = cells_in(_extent(survey, camera, device), size, grid, NEAR_CELLS)
                tests.append(_test_for_radio(camera, device, maps, _near(boxes, size, grid), region))
    return PaperLayout(
        grid=grid,
        cameras=list(sizes),
        needs_every_camera=needs_every_camera,
        floor=min(lowest_kept, *(test.threshold for test in tests)) - HEADROOM,
        presence_tests=tests,
        evidence_cells=EVIDENCE_CELLS,
    )


def _extent(survey: Survey, camera: str, device: End) -> Box:
    """The box round all of a radio's boxes."""
    boxes = [box for capture in survey.captures if (box := capture.boxes.get(camera, {}).get(device))]
    x0, y0, _, _ = np.min(boxes, axis=0)
    _, _, x1, y1 = np.max(boxes, axis=0)
    return x0, y0, x1, y1


def _near(boxes: Sequence[Box | None], size: Size, grid: Grid) -> Mask:
    """Which cells are near each frame's box. Shape (frames, rows, columns)."""
    return np.stack([cells_in(b, size, grid, NEAR_CELLS) if b else np.zeros(grid.shape, bool) for b in boxes])


def _test_for_radio(camera: str, device: End, maps: Floats, near: Mask, region: Mask) -> PresenceTest:
    """Halfway between what the radio scores, and what its region scores where it is not."""
    scenery = ((maps > 0) & ~near).sum(axis=0) > SCENERY_SHARE * (~near).sum(axis=0)
    cells = region & ~scenery if (region & ~scenery).any() else region

    def scores(masks: Mask) -> list[float]:
        pairs = zip(maps, masks, strict=True)
        return [evidence(logits[mask], EVIDENCE_CELLS) for logits, mask in pairs if mask.any()]

    weakest = float(np.quantile(scores(cells & near) or [0], WEAKEST))
    elsewhere = scores(cells & ~near)
    threshold = (weakest + float(np.quantile(elsewhere, STRONGEST))) / 2 if elsewhere else weakest - HEADROOM
    return PresenceTest(
        camera=camera, device=device, cells=np.flatnonzero(cells).tolist(), threshold=threshold
    )


def _test_for_any_radio(camera: str, maps: Floats) -> PresenceTest:
    """Without boxes, a radio is whatever scores well and is not always there."""
    moving = (maps > 0).mean(axis=0) < FIXTURE_SHARE
    cells = moving if moving.any() else ~moving
    weakest = float(np.quantile([evidence(logits[cells], EVIDENCE_CELLS) for logits in maps], WEAKEST))
    threshold = max(weakest / 2, 0)
    return PresenceTest(camera=camera, device=None, cells=np.flatnonzero(cells).tolist(), threshold=threshold)
