"""Working out from a survey's boxes where to look for each radio, and at what scale."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.compact.layout import Track
from beamvis.compact.votes import FIELD_PX, RADIO_PX, STRIDE_PX
from beamvis.compact.window import Window
from beamvis.errors import SurveyError
from beamvis.images import Size
from beamvis.prediction import ENDS, End
from beamvis.survey import Capture
from beamvis_convert.job import MIN_BOXES, Job

MARGIN = 0.75  # round the surveyed centres, in radio sizes


def plan_tracks(job: Job, captures: Sequence[Capture]) -> list[Track]:
    """From the boxes of `captures`. A radio gets a window only if its detector has enough to train on."""
    tracks = []
    for name, camera in job.cameras.items():
        planned = []
        for device in ENDS:
            if not (boxes := _boxes(captures, name, device)).size:
                continue
            centres, size = (boxes[:, :2] + boxes[:, 2:]) / 2, np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
            low, high = centres.min(axis=0), centres.max(axis=0)
            # Few boxes are likely to have missed the ends of the radio's range.
            margin = MARGIN * size + 3 * (high - low) / len(boxes)
            pictured = len(_boxes([c for c in job.training if name in c.images], name, device))
            watched = camera and pictured >= MIN_BOXES
            planned.append(
                Track(
                    camera=name,
                    device=device,
                    centre=((low + high) / 2).tolist(),
                    reach=float(((high - low) / 2 + margin).max()),
                    size=size.tolist(),
                    window=_window(low - margin, high + margin, size, camera.size)
                    if camera and watched
                    else None,
                )
            )
        if not camera and all(len(_boxes(job.training, name, device)) < MIN_BOXES for device in ENDS):
            raise _too_few(job, f"a radio from camera {name}, which has no frames", ", or correct its name")
        if camera and not any(track.window for track in planned):
            raise _too_few(job, f"a radio in the frames of camera {name}", ", or leave that camera out")
        tracks += planned
    for device in {track.device for track in tracks} if any(job.cameras.values()) else ():
        if not any(track.window for track in tracks if track.device == device):
            raise _too_few(job, f"{device} in the frames of one camera", "")
    return tracks


def _too_few(job: Job, what: str, alternative: str) -> SurveyError:
    return SurveyError(
        f"{job.survey.folder / 'boxes.csv'}: expected at least {MIN_BOXES} boxes of {what}, besides those "
        f"held out for validation, and found fewer; box about 20 captures{alternative}"
    )


def _boxes(captures: Sequence[Capture], camera: str, device: End) -> NDArray[np.float64]:
    return np.array([box for capture in captures if (box := capture.boxes.get(camera, {}).get(device))])


def _window(
    low: NDArray[np.float64], high: NDArray[np.float64], size: NDArray[np.float64], frame: Size
) -> Window:
    """The window whose cells cover the centres from `low` to `high`, with the radio at its usual size."""
    low, high = np.maximum(low, 0), np.minimum(high, frame)
    step = np.maximum(size / RADIO_PX, 1)
    columns, rows = (FIELD_PX + STRIDE_PX * max(math.ceil(n), 1) for n in (high - low) / step / STRIDE_PX)
    left, top = ((low + high) / 2 - step * (columns, rows) / 2).tolist()
    return Window(left, top, float(step[0]), float(step[1]), columns, rows)
