"""Keeping a continued survey in one view, although its cameras may have moved since it was begun."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from beamvis.errors import FrameError, SurveyError
from beamvis.images import Frame
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.aligner import measure_offset
from beamvis.vision.view.landmarks import Matcher, shrink
from beamvis.vision.view.reference import MAX_FRAMES, learn_landmarks
from beamvis.vision.view.resampling import straighten

log = logging.getLogger(__name__)


class ViewError(Exception):
    """A frame cannot be aligned with the survey's earlier ones."""


class SurveyedView:
    """One camera's, from the frames that a survey has of it."""

    def __init__(self, survey: Survey, camera: str) -> None:
        self._camera = camera
        self._has_told = False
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
        if not landmarks:
            log.warning("camera %s shows too few steady corners to tell whether it has moved", camera)

    def align(self, frame: Frame) -> Frame:
        """The frame as it would be from the surveyed pose. Raises `ViewError`."""
        if not (matcher := self._matcher):
            return frame
        fit = matcher.fit(shrink(CameraFrame(frame), matcher.size))
        if fit and fit.is_still:
            return frame
        if not fit or fit.has_parallax():
            cause = "seems to have been carried" if fit else "is covered, or points elsewhere"
            raise ViewError(f"camera {self._camera} {cause}: its frames cannot be aligned with the survey's")
        if not self._has_told:
            offset = measure_offset(fit.pose, CameraFrame(frame).size, is_aligned=True)
            log.info("the picture from camera %s is %s; its frames are aligned", self._camera, offset)
        self._has_told = True
        return straighten(frame, fit.pose)
