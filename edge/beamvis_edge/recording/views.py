"""Keeping a continued survey in one view, although its cameras may have moved since it was begun."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import cv2
import numpy as np

from beamvis.errors import FrameError, SurveyError
from beamvis.images import Frame, Size
from beamvis.prediction import Offset
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.network import Floats
from beamvis.vision.view.aligner import IN_PLACE, measure_offset
from beamvis.vision.view.landmarks import FINE, Matcher, relief, shrink
from beamvis.vision.view.reference import MAX_FRAMES, learn_landmarks
from beamvis.vision.view.resampling import straighten
from beamvis_edge.daemon.live.camera_move import describe_correction

MIN_CORRELATION_PEAK = 0.12  # A pan of 25 degrees gives about 0.2, and an unrelated picture under 0.1.
MIN_ROUGH_SHIFT_PX = 5  # The landmarks would have followed a smaller shift, so they must be covered.

log = logging.getLogger(__name__)


class ViewError(Exception):
    """A frame cannot be aligned with the survey's earlier ones."""


class SurveyedView:
    """One camera's, from the frames that a survey has of it."""

    def __init__(self, survey: Survey, camera: str) -> None:
        self._camera = camera
        self._has_logged_move = False
        self.offset: Offset | None = IN_PLACE
        """How far the last frame given to `align` was from the survey's view; `None` if that is unknown."""
        captures = evenly_spaced([c for c in survey.captures if camera in c.images], MAX_FRAMES)

        def readable_frames() -> Iterator[Frame]:
            for capture in captures:
                with suppress(FrameError):  # training will name a damaged picture
                    yield survey.frame(capture, camera)

        first = next(readable_frames(), None)
        if first is None:
            raise SurveyError(f"{survey.folder}: the pictures of camera {camera} cannot be read")
        self.shape = first.shape
        landmarks = learn_landmarks(frame for frame in readable_frames() if frame.shape == self.shape)
        self._matcher = Matcher.of(landmarks) if landmarks else None
        self.picture = landmarks.picture if landmarks else None
        """A grey JPEG of the surveyed view; `None` if the view has too few steady corners."""
        if not landmarks:
            log.warning("camera %s shows too few steady corners to tell whether it has moved", camera)

    def align(self, frame: Frame) -> Frame:
        """The frame as the camera would have taken it from the surveyed pose. It may raise `ViewError`."""
        if not (matcher := self._matcher):
            return frame
        size = CameraFrame(frame).size
        grey = shrink(CameraFrame(frame), matcher.size)
        fit = matcher.fit(grey)
        if fit and fit.is_still:
            self.offset = IN_PLACE
            return frame
        if not fit:
            self.offset = self._rough_shift(grey, size)
            cause = "points elsewhere" if self.offset else "is covered, or points elsewhere"
            raise self._view_error(cause)
        self.offset = measure_offset(fit.pose, size, is_aligned=not fit.has_parallax())
        if not self.offset.is_aligned:
            raise self._view_error("seems to have been carried")
        if not self._has_logged_move:
            log.info("the picture from camera %s is %s; its frames are aligned", self._camera, self.offset)
        self._has_logged_move = True
        return straighten(frame, fit.pose)

    def _rough_shift(self, grey: Frame, size: Size) -> Offset | None:
        """A shift too large for the landmarks, by phase correlation; `None` if the pictures share nothing."""
        assert self.picture
        surveyed = cv2.imdecode(np.frombuffer(self.picture, np.uint8), cv2.IMREAD_GRAYSCALE)
        shift_px, peak = cv2.phaseCorrelate(_padded_detail(cast(Frame, surveyed)), _padded_detail(grey))
        if peak < MIN_CORRELATION_PEAK or math.hypot(*shift_px) < MIN_ROUGH_SHIFT_PX:
            return None
        offset = Offset(shift_px[0], shift_px[1], roll_deg=0.0, zoom=1.0, is_aligned=False)
        return offset.scaled(size[0] / grey.shape[1], size[1] / grey.shape[0])

    def _view_error(self, cause: str) -> ViewError:
        how = f" ({describe_correction(self.offset)})" if self.offset else ""
        return ViewError(f"camera {self._camera} {cause}. Put it back{how}, or record into a new folder")


def _padded_detail(grey: Frame) -> Floats:
    """The picture's local contrast, padded with zeros to twice its size.

    Correlation is circular. Without the padding, a shift of over half the picture would read as its opposite.
    """
    detail = relief(grey, FINE.surroundings_px).astype(np.float32)
    height, width = detail.shape
    return np.pad(detail - detail.mean(), ((0, height), (0, width)))
