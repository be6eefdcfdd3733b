"""What moves in a camera's frames, by background subtraction."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture, Survey
from beamvis.vision.people.background import DARK_LEVEL, Background
from beamvis_convert.progress import progress
from beamvis_convert.training.blockage.view import empty_room
from beamvis_convert.training.finding.things import Array, Things

LONGER_SIDE_PX = 640  # A station that the detector can learn is still 8 pixels across.
ROOM_FRAMES = 41  # A pixel's median is the room's unless somebody covers it in half of so many frames.
LEAST_RADIUS_PX = 2.5  # Thinner things are noise, or the edges of a camera that sways.
LIMB_SHARE = 0.45  # What is thinner than this share of a blob's thickest part, such as a pole, is cut away.
MAX_THINGS = 32  # A frame with more shows a crowd, or a change of light. The largest are kept.
LEAST_SHADED_PX = 30  # With fewer pixels, a shadow cannot be told from a thing.
SHADE_TINT = 0.08  # As a logarithm, a shadow dims every channel alike to within this.
SHADE_TEXTURE = 0.6  # The ground shows through it, with at least this correlation.


def moving_things(survey: Survey, captures: Sequence[Capture], camera: str) -> Things:
    """`captures` are in the order of time, and have frames. Boxes are in the frames' own pixels."""
    zoom = min(LONGER_SIDE_PX / max(survey.frame(captures[0], camera).shape), 1)

    def picture(capture: Capture) -> Frame:
        frame = survey.frame(capture, camera)
        return np.asarray(cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), np.uint8)

    room = empty_room([picture(capture) for capture in evenly_spaced(captures, ROOM_FRAMES)])
    background, by_moment = Background(room), []
    for capture in progress(captures, f"Finding the station in {camera}"):
        relit = background.relight(picture(capture))
        rows = _describe(relit, room, background.differences(relit).mask)
        rows[:, :4] /= zoom
        by_moment.append(rows)
    return Things.of([capture.time_s or 0 for capture in captures], by_moment)


def _describe(picture: Frame, room: Frame, mask: Frame) -> Array:
    """(things, 8): each one's box; and the logarithms of its mean blue, green, red and contrast."""
    rows = []
    for x0, y0, x1, y1, is_inside in _parts(mask):
        own, behind = (one[y0:y1, x0:x1][is_inside] + np.float32(DARK_LEVEL) for one in (picture, room))
        if not _is_shadow(own, behind):
            contrast = own.mean(axis=1).std() / own.mean()
            rows.append([x0, y0, x1, y1, *np.log(own.mean(axis=0)), np.log1p(contrast)])
    rows.sort(key=lambda row: (row[2] - row[0]) * (row[3] - row[1]), reverse=True)
    return np.reshape(rows[:MAX_THINGS], (-1, 8)).astype(float)


def _parts(mask: Frame) -> Iterator[tuple[int, int, int, int, np.ndarray]]:
    """The thick parts of each blob, by a morphological opening: a box, and which of its pixels are inside.

    So a radio comes apart from the foot of its stand, whether or not the pole between them shows. What the
    picture's edge cuts off is left out, since its box would be wrong.
    """
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    for outline in cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        if min(width, height) < 2 * LEAST_RADIUS_PX:
            continue
        blob = np.zeros((height + 2, width + 2), np.uint8)  # It has a border of one pixel.
        cv2.drawContours(blob, [outline], 0, [1], cv2.FILLED, offset=(1 - left, 1 - top))
        depths_px = cv2.distanceTransform(blob, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        if depths_px.max() < LEAST_RADIUS_PX:
            continue
        radius_px = LIMB_SHARE * depths_px.max()
        count, cores = cv2.connectedComponents((depths_px > radius_px).view(np.uint8))
        for core in range(1, count):
            from_core_px = cv2.distanceTransform((cores != core).view(np.uint8), cv2.DIST_C, 3)
            part = ((from_core_px <= radius_px) & (blob > 0))[1:-1, 1:-1]
            x, y, across, down = cv2.boundingRect(part.view(np.uint8))
            x0, y0, x1, y1 = left + x, top + y, left + x + across, top + y + down
            if min(x0, y0) > 0 and x1 < mask.shape[1] and y1 < mask.shape[0]:
                yield x0, y0, x1, y1, part[y : y + down, x : x + across]


def _is_shadow(own: np.ndarray, behind: np.ndarray) -> bool:
    """Whether pixels, (pixels, 3), are only a shadow on those `behind`. A shadow follows the station too."""
    dimming = np.log(own.mean(axis=0) / behind.mean(axis=0))  # (3,)
    if len(own) < LEAST_SHADED_PX or dimming.max() > 0 or np.ptp(dimming) > SHADE_TINT:
        return False
    own_grey, behind_grey = (one.mean(axis=1) - one.mean() for one in (own, behind))
    return bool(
        own_grey @ behind_grey > SHADE_TEXTURE * np.linalg.norm(own_grey) * np.linalg.norm(behind_grey)
    )
