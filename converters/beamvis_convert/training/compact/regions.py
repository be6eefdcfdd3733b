"""Working out from a survey's boxes where to look for each radio, and at what scale."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.errors import SurveyError
from beamvis.images import Size
from beamvis.prediction import ENDS, End
from beamvis.survey import Capture
from beamvis.vision.compact.layout import Region, Sightings
from beamvis.vision.compact.window import Window
from beamvis_convert.training.compact.architecture import VOTING, make_window
from beamvis_convert.training.plan import MIN_BOXES, TrainingPlan

MARGIN = 0.75  # A window reaches this many radio sizes beyond the surveyed centres.
# A few boxes may fall short of each end of a radio's range, by up to this many of the gaps between them.
MISSED_GAPS = 3

# A radio is fixed if it stays within each drift, in radio sizes, in the matching share of its sightings.
USUAL_DRIFT, USUAL_SHARE = 0.15, 0.9  # A box that is drawn by hand errs by this much.
MAX_DRIFT, RARE_SHARE = 0.4, 0.995  # A sighting errs by this much when someone hides half of the radio.
# A radio that is seen in a smaller share of the captures may have been elsewhere, so it counts as moving.
MIN_SEEN_SHARE = 0.8
# A fixed radio's window is wider than it needs, so that a few more such windows cover its surroundings.
FIXED_MARGIN = 2.0

Pixels = NDArray[np.float64]


def plan_regions(
    plan: TrainingPlan, captures: Sequence[Capture], found: Mapping[str, Sightings]
) -> list[Region]:
    """From the boxes of `captures`, and what stage 1 has `found` so far in those without, by their names.

    A radio gets a window only if its detector has enough to train on.
    """
    boxes = {(name, device): _boxes(captures, name, device) for name in plan.cameras for device in ENDS}
    sizes = {key: np.median(own[:, 2:] - own[:, :2], axis=0) for key, own in boxes.items() if own.size}
    centres = {key: _centres(captures, found, *key) for key in sizes}
    moving = {device for name, device in sizes if not _stays(centres[name, device], sizes[name, device])}
    moving |= {device for _, device in sizes if _seen_share(found, captures, device) < MIN_SEEN_SHARE}
    regions = []
    for name, camera in plan.cameras.items():
        own = [
            _plan_region(plan, name, device, centres[name, device], sizes[name, device], device not in moving)
            for device in ENDS
            if (name, device) in sizes
        ]
        if not camera and all(len(_boxes(plan.training, name, device)) < MIN_BOXES for device in ENDS):
            raise _too_few(plan, f"a radio from camera {name}, which has no frames", ", or correct its name")
        if camera and not any(region.window for region in own):
            raise _too_few(plan, f"a radio in the frames of camera {name}", ", or leave that camera out")
        regions += own
    searched = {region.device for region in regions if region.window}
    unsearched = {region.device for region in regions} - searched
    if unsearched and any(plan.cameras.values()):
        raise _too_few(plan, f"{min(unsearched)} in the frames of one camera", "")
    return regions


def _plan_region(
    plan: TrainingPlan, name: str, device: End, centres: Pixels, radio_size: Pixels, is_fixed: bool
) -> Region:
    if is_fixed:
        low = high = np.median(centres, axis=0)  # (2,)
        margin = FIXED_MARGIN * radio_size
    else:
        low, high = centres.min(axis=0), centres.max(axis=0)
        margin = MARGIN * radio_size + MISSED_GAPS * (high - low) / len(centres)

    camera = plan.cameras[name]
    with_frames = [capture for capture in plan.training if name in capture.images]
    window = None
    if camera and len(_boxes(with_frames, name, device)) >= MIN_BOXES:
        window = _window(low - margin, high + margin, radio_size, camera.size)
    return Region(
        camera=name,
        device=device,
        centre=((low + high) / 2).tolist(),
        radius=float(((high - low) / 2 + margin).max()),
        radio_size=radio_size.tolist(),
        window=window,
        max_drift=MAX_DRIFT if is_fixed else None,
    )


def _centres(captures: Sequence[Capture], found: Mapping[str, Sightings], camera: str, device: End) -> Pixels:
    """The centres of a radio's boxes, and of each sighting that had no look-alike. Shape (centres, 2)."""
    boxes = _boxes(captures, camera, device)
    unboxed = [capture.name for capture in captures if camera not in capture.boxes]
    sightings = [found.get(name, {}).get((camera, device), ()) for name in unboxed]
    return np.array(
        [*(boxes[:, :2] + boxes[:, 2:]) / 2, *(points[0] for points in sightings if len(points) == 1)]
    )


def _seen_share(found: Mapping[str, Sightings], captures: Sequence[Capture], device: End) -> float:
    """The share of the captures with any sighting that show this radio; 1 before stage 1 has looked."""
    searched = [sightings for capture in captures if (sightings := found.get(capture.name))]
    return float(np.mean([any(end == device for _, end in sightings) for sightings in searched] or 1))


def _stays(centres: Pixels, radio_size: Pixels) -> bool:
    drifts = (np.abs(centres - np.median(centres, axis=0)) / radio_size).max(axis=1)  # (centres,)
    return bool(np.mean(drifts <= USUAL_DRIFT) >= USUAL_SHARE and np.mean(drifts <= MAX_DRIFT) >= RARE_SHARE)


def _too_few(plan: TrainingPlan, what: str, alternative: str) -> SurveyError:
    return SurveyError(
        f"{plan.survey.folder / 'boxes.csv'}: expected at least {MIN_BOXES} boxes of {what}, besides those "
        f"held out for validation, and found fewer; box about 20 captures{alternative}"
    )


def _boxes(captures: Sequence[Capture], camera: str, device: End) -> Pixels:
    """One radio's boxes in one camera. Shape (boxes, 4)."""
    return np.array([box for capture in captures if (box := capture.boxes.get(camera, {}).get(device))])


def _window(low: Pixels, high: Pixels, radio_size: Pixels, frame: Size) -> Window:
    """The window whose cells cover the centres from `low` to `high`, with the radio at its usual size."""
    low, high = np.maximum(low, 0), np.minimum(high, frame)
    step = np.maximum(radio_size / VOTING.radio_px, 1)  # A small radio is not enlarged.
    strides = (high - low) / step / VOTING.stride_px
    columns, rows = (VOTING.field_px + VOTING.stride_px * max(math.ceil(count), 1) for count in strides)
    left, top = ((low + high) / 2 - step * (columns, rows) / 2).tolist()
    return make_window(left, top, float(step[0]), float(step[1]), columns, rows)
