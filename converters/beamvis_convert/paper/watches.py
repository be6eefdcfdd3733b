"""Setting from a survey when `paper` declines."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.images import Size
from beamvis.paper.layout import Grid, PaperLayout, Watch, evidence
from beamvis.prediction import ENDS, Box, End
from beamvis.runtime import Floats, Network
from beamvis.survey import Survey
from beamvis_convert.augment import relight
from beamvis_convert.cameras import spread
from beamvis_convert.paper.crops import cells_in
from beamvis_convert.progress import progress

MAX_FRAMES = 60
NEAR_CELLS = 2  # a crop this near a box still overlaps the radio
HEADROOM = 3.0  # logits

Mask = NDArray[np.bool_]


def plan_layout(
    survey: Survey, sizes: Mapping[str, Size], grid: Grid, detector: Network, needs_every_camera: bool
) -> PaperLayout:
    """`detector` gives each crop's logit for "antenna"."""
    rng, watches, lowest = np.random.default_rng(0), list[Watch](), 0.0
    framed = {camera: [c for c in survey.captures if camera in c.images] for camera in sizes}
    boxed = {camera: [c for c in captures if camera in c.boxes] for camera, captures in framed.items()}
    by_device = all(any(c.boxes[camera] for c in captures) for camera, captures in boxed.items())
    for camera, size in sizes.items():
        captures = spread((boxed if by_device else framed)[camera], MAX_FRAMES)
        frames = (
            relight(survey.frame(c, camera), rng, 0.6) for c in progress(captures, f"Thresholds, {camera}")
        )
        maps = np.stack([detector(grid.prepare(frame))[:, :, 0] for frame in frames])
        lowest = min(lowest, *(float(logits.take(grid.best_cells(logits)[-1])) for logits in maps))
        if not by_device:
            watches.append(_watch_everywhere(camera, maps))
        for device in ENDS if by_device else ():
            if any(boxes := [capture.boxes[camera].get(device) for capture in captures]):
                ever = [box for c in survey.captures if (box := c.boxes.get(camera, {}).get(device))]
                region = cells_in(
                    (*np.min(ever, axis=0)[:2], *np.max(ever, axis=0)[2:]), size, grid, NEAR_CELLS
                )
                watches.append(_watch_radio(camera, device, maps, _near(boxes, size, grid), region))
    floor = min(lowest, *(watch.threshold for watch in watches)) - HEADROOM
    return PaperLayout(
        grid=grid, cameras=list(sizes), needs_every_camera=needs_every_camera, floor=floor, watches=watches
    )


def _near(boxes: Sequence[Box | None], size: Size, grid: Grid) -> Mask:
    return np.stack([cells_in(b, size, grid, NEAR_CELLS) if b else np.zeros(grid.shape, bool) for b in boxes])


def _watch_radio(camera: str, device: End, maps: Floats, near: Mask, region: Mask) -> Watch:
    """Halfway between what the radio scores, and what its region scores where it is not."""
    scenery = ((maps > 0) & ~near).sum(axis=0) > 0.2 * (~near).sum(axis=0)  # such as a poster of its colour
    cells = region & ~scenery if (region & ~scenery).any() else region
    present = [
        evidence(logits[cells & at]) for logits, at in zip(maps, near, strict=True) if (cells & at).any()
    ]
    absent = [
        evidence(logits[cells & ~at]) for logits, at in zip(maps, near, strict=True) if (cells & ~at).any()
    ]
    weakest = float(np.quantile(present or [0], 0.05))
    threshold = (weakest + float(np.quantile(absent, 0.95))) / 2 if absent else weakest - HEADROOM
    return Watch(camera=camera, device=device, cells=np.flatnonzero(cells).tolist(), threshold=threshold)


def _watch_everywhere(camera: str, maps: Floats) -> Watch:
    """Without boxes, a radio is whatever scores well and is not always there."""
    moving = (maps > 0).mean(axis=0) < 0.8
    cells = moving if moving.any() else ~moving
    weakest = float(np.quantile([evidence(logits[cells]) for logits in maps], 0.05))
    return Watch(
        camera=camera, device=None, cells=np.flatnonzero(cells).tolist(), threshold=max(weakest / 2, 0)
    )
