"""Finding the boxes that are not on their radio, before anything learns from them.

Each radio's boxes in each camera's frames are tested in two ways:

- A radio cannot be in two places. If what a box shows is still there in the frames where the radio is boxed
  elsewhere, the box is on a part of the room, such as a poster.
- Similar sweeps come from similar places. A box that is far from those of similar sweeps is wrong if it also
  looks unlike the others, or is where the other radio should be. No one of these signs is enough, since a
  radio may be partly covered, and places along one beam have similar sweeps.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.errors import SurveyError
from beamvis.images import Frame
from beamvis.prediction import ENDS, PEER, End
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture, Survey
from beamvis_convert.progress import tell
from beamvis_convert.training.label_notes import FrameName, half_done_frames
from beamvis_convert.training.plan import MIN_BOXES

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A box is compared with at most so many other frames and boxes, to keep the time linear in the survey's size.
MAX_FRAMES, MAX_BOXES = 24, 200
THUMBNAIL_PX = 6  # A thumbnail is so coarse that a camera's sway and noise hardly show.
# Noise and a change of light move a pixel by less than this share of the frame's mean brightness.
CHANGED_LEVEL = 0.15
# A sharp edge that sways moves a pixel by less than this share of the contrast in its box.
CHANGED_CONTRAST = 0.25
# A radio that leaves changes more than this share of a box's pixels, even in a loose box.
MAX_CHANGED_SHARE = 0.06
MIN_COMPARED = 3  # Fewer frames do not show how much the room changes by itself.
LEAST_CHANGE = 0.005  # One level of 255 is about this share of a frame's mean brightness.
ODD_CHANGE = 4  # The room changes by over so many times its usual change in very few frames.
SAME_PLACE = 0.25  # Boxes that are drawn round one thing have their sides within this share of their size.
ODD_LOOK = 2  # A box looks odd at this many times the median difference from the radio's usual look.
# A sweep may be blocked if it differs from the most similar one by over this many times the median.
ODD_SWEEP = 2
# A box is compared with this many captures of similar sweeps, since one or two may be elsewhere on the beam.
NEIGHBOURS = 3
# A box is far if it is beyond this many radio sizes, and beyond this many times the median distance.
FAR_SIZES, FAR_GAPS = 3, 4
MAX_WRONG_SHARE = 0.4  # If a larger share is wrong, the rest are too small a majority to be trusted.
# A slip of the hand explains up to this many boxes of a fixed radio that are on things that move.
MAX_STRAYS = 2
MAX_LIST_LENGTH = 4000  # A list of captures' names is cut at this many characters, which fill a screen.

AWAY = "is away from the one place that the others show"
ON_THE_ROOM = "is on something that stays there when the radio is elsewhere"
AGAINST_THE_SWEEPS = "is far from where the sweeps put that radio"


class Boxed(NamedTuple):
    """One radio's boxes in one camera's frames."""

    names: list[str]
    boxes: Floats
    """Shape (boxes, 4)."""
    peer_boxes: Floats
    """The other radio's boxes in the same frames, with NaN where it is hidden. Shape (boxes, 4)."""
    looks: Floats
    """The boxes' thumbnails. Shape (boxes, pixels, 3)."""

    @classmethod
    def of(cls, survey: Survey, captures: Sequence[Capture], camera: str, device: End) -> "Boxed":
        boxes = np.array([capture.boxes[camera][device] for capture in captures])
        peer_boxes = np.array([capture.boxes[camera].get(PEER[device], [np.nan] * 4) for capture in captures])
        looks = [_thumbnails(survey.frame(c, camera), boxes[[at]]) for at, c in enumerate(captures)]
        return cls([capture.name for capture in captures], boxes, peer_boxes, np.concatenate(looks))


def without_wrong_boxes(survey: Survey, cameras: Sequence[str]) -> tuple[Survey, dict[str, str]]:
    """An aligned survey with its wrongly boxed frames made unboxed; and the cause, by capture.

    It names those frames. It raises `SurveyError` if it cannot tell which of a radio's boxes are right.
    """
    causes: dict[FrameName, str] = {}
    for name, camera in half_done_frames(survey):
        if camera in cameras:
            causes[name, camera] = "one radio has been neither boxed nor called hidden"
    for camera, device in product(cameras, ENDS):
        for name, cause in _wrong_boxes(survey, camera, device).items():
            causes[name, camera] = f"the {device} box {cause}"

    _tell(causes)
    captures = [_unboxed(capture, causes) for capture in survey.captures]
    return replace(survey, captures=captures), {name: cause for (name, _), cause in causes.items()}


def _unboxed(capture: Capture, frames: Mapping[FrameName, str]) -> Capture:
    """All of a frame's boxes go, since a radio that a boxed frame lacks counts as hidden."""
    kept = {camera: seen for camera, seen in capture.boxes.items() if (capture.name, camera) not in frames}
    return replace(capture, boxes=kept)


def _tell(causes: Mapping[FrameName, str]) -> None:
    names: dict[tuple[str, str], list[str]] = {}
    for (name, camera), cause in causes.items():
        names.setdefault((camera, cause), []).append(name)
    for (camera, cause), own in names.items():
        tell(
            f"Left out, the boxes of {len(own)} frames from {camera}: {cause}. "
            f"`beamvis-convert label --run` lists them.\n  {_listed(own)}"
        )


def _wrong_boxes(survey: Survey, camera: str, device: End) -> dict[str, str]:
    """What is wrong with each of this radio's wrong boxes, by capture."""
    captures = [c for c in survey.captures if camera in c.images and device in c.boxes.get(camera, {})]
    if len(captures) < MIN_BOXES:
        return {}
    boxed = Boxed.of(survey, captures, camera, device)
    names, boxes = boxed.names, boxed.boxes
    is_scenery = _is_scenery(survey, camera, captures, boxed)

    # Once one box of a fixed radio is misplaced, all the others pass for scenery too. The majority decides.
    is_at_one_place = _overlaps(boxes, np.median(boxes, axis=0))
    if np.mean(is_at_one_place & is_scenery) > 0.5:
        is_wrong = ~is_at_one_place
        is_undecided = int(np.sum(is_wrong & ~is_scenery)) > MAX_STRAYS
        causes = dict.fromkeys(compress(names, is_wrong), AWAY)
    else:
        is_misplaced = _is_against_the_sweeps(survey, boxed, is_scenery)
        is_wrong = is_scenery | is_misplaced
        is_undecided = False
        causes = dict.fromkeys(compress(names, is_misplaced), AGAINST_THE_SWEEPS)
        causes |= dict.fromkeys(compress(names, is_scenery), ON_THE_ROOM)

    if is_undecided or is_wrong.mean() > MAX_WRONG_SHARE:
        raise SurveyError(
            f"{survey.folder / 'boxes.csv'}: the {device} boxes from camera {camera} are not all on the same "
            f"thing: {len(causes)} of {len(names)} disagree with the rest. Correct these or the rest with "
            f"`beamvis-convert label`.\n  {_listed(sorted(causes))}"
        )
    return causes


def _is_scenery(survey: Survey, camera: str, captures: Sequence[Capture], boxed: Boxed) -> Mask:
    """Whether each box looks the same in most of the frames in which the radio is boxed elsewhere."""
    boxes = boxed.boxes
    others = evenly_spaced(range(len(boxes)), MAX_FRAMES)
    is_elsewhere = np.array([~_overlaps(boxes, boxes[at]) for at in others]).T  # (boxes, other frames)
    is_scenery = np.zeros(len(boxes), bool)
    if not is_elsewhere.any():
        return is_scenery
    views = np.stack([_thumbnails(survey.frame(captures[at], camera), boxes) for at in others], axis=1)
    for at in np.flatnonzero(is_elsewhere.any(axis=1)):
        is_scenery[at] = _is_unchanged(boxed.looks[at], views[at, is_elsewhere[at]])

    # Somebody may stand before the poster in one frame. That box goes with most of the others at its place.
    places = [_coincides(boxes, box) for box in evenly_spaced(list(boxes[is_scenery]), MAX_BOXES)]
    of_scenery = [is_there for is_there in places if is_scenery[is_there].mean() > 0.5]
    return np.asarray(np.any([is_scenery, *of_scenery], axis=0))


def _is_unchanged(look: Floats, others: Floats) -> bool:
    """Whether a box's thumbnail, (pixels, 3), shows what most others of its place do, (frames, pixels, 3)."""
    contrast = np.minimum(np.ptp(look, axis=0), np.ptp(others, axis=1)).max(axis=1)  # (frames,)
    limits = np.maximum(CHANGED_LEVEL, CHANGED_CONTRAST * contrast)
    is_changed = np.abs(look - others).max(axis=2) > limits[:, None]  # (frames, pixels)
    if np.mean(is_changed.mean(axis=1) <= MAX_CHANGED_SHARE) <= 0.5:
        return False
    if len(others) < MIN_COMPARED:
        return True

    # A faint radio, as a monochrome camera may show it, still changes its place more than the room does.
    room = np.median(others, axis=0)
    usual_change = max(np.median(np.abs(others - room).mean(axis=(1, 2))), LEAST_CHANGE)
    return bool(np.abs(look - room).mean() <= ODD_CHANGE * usual_change)


def _is_against_the_sweeps(survey: Survey, boxed: Boxed, is_scenery: Mask) -> Mask:
    """Whether each box is far from those with the most similar sweeps, and seems to be on something else.

    It seems so if it looks odd, or if it is where those captures have the other radio.
    """
    is_wrong = np.zeros(len(boxed.names), bool)
    is_tested = ~is_scenery & np.array([name in survey.sweeps.values for name in boxed.names])
    if is_tested.sum() <= 2 * NEIGHBOURS:
        return is_wrong
    oddness = np.abs(boxed.looks - np.median(boxed.looks[is_tested], axis=0)).mean(axis=(1, 2))  # (boxes,)
    is_odd = oddness > ODD_LOOK * np.median(oddness[is_tested])
    ordinary = np.array(evenly_spaced(np.flatnonzero(is_tested & ~is_odd).tolist(), MAX_BOXES))
    sweeps = np.array([survey.sweeps.values[boxed.names[at]] for at in ordinary])  # (ordinary, pairs)
    centres, peer_centres = _centres(boxed.boxes), _centres(boxed.peer_boxes)

    # For each box: how unlike the most similar sweep is, and how far it is from each radio in similar sweeps.
    unlikeness, gap_px, peer_gap_px = np.zeros((3, len(boxed.names)))
    for at in np.flatnonzero(is_tested):
        differences = np.nansum(np.abs(sweeps - survey.sweeps.values[boxed.names[at]]), axis=1)
        differences[ordinary == at] = np.inf
        neighbours = ordinary[np.argsort(differences)[:NEIGHBOURS]]
        unlikeness[at] = differences.min()
        gap_px[at] = np.linalg.norm(centres[neighbours] - centres[at], axis=1).min()
        peer_gap_px[at] = np.fmin.reduce(np.linalg.norm(peer_centres[neighbours] - centres[at], axis=1))

    size_px = np.median((boxed.boxes[ordinary, 2:] - boxed.boxes[ordinary, :2]).max(axis=1))
    is_far = gap_px > max(FAR_SIZES * size_px, FAR_GAPS * np.median(gap_px[ordinary]))
    is_on_peer = FAR_GAPS * peer_gap_px < gap_px
    is_usual_sweep = unlikeness <= ODD_SWEEP * np.median(unlikeness[ordinary])
    return np.asarray(is_far & is_usual_sweep & (is_odd | is_on_peer))


def _thumbnails(frame: Frame, boxes: Floats) -> Floats:
    """What each box shows. Shape (boxes, pixels, 3).

    Dividing by the frame's mean colour (grey-world normalisation) takes out the light's strength and tint.
    """
    level = np.array(cv2.mean(frame)[:3]) + 1
    thumbnails = []
    for x0, y0, x1, y1 in boxes.tolist():
        size = math.ceil(x1 - x0), math.ceil(y1 - y0)
        centre = (x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2  # OpenCV counts from the first pixel's middle.
        crop = cv2.getRectSubPix(frame, size, centre)
        thumbnails.append(cv2.resize(crop, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA))
    return np.asarray(np.reshape(thumbnails, (len(boxes), -1, 3)) / level)


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _coincides(boxes: Floats, box: Floats) -> Mask:
    return np.asarray((np.abs(boxes - box) <= SAME_PLACE * np.tile(box[2:] - box[:2], 2)).all(axis=1))


def _overlaps(boxes: Floats, box: Floats) -> Mask:
    return np.asarray(((boxes[:, :2] < box[2:]) & (box[:2] < boxes[:, 2:])).all(axis=1))


def _listed(names: Iterable[str]) -> str:
    return textwrap.shorten(", ".join(names), MAX_LIST_LENGTH)
