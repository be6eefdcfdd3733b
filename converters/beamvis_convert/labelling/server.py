"""The routes of the labelling page.

`GET /frames` gives the list of frames and the survey's token, which the other routes require. `GET /picture`
gives one frame as JPEG. `GET /answers` gives all the stored answers, and `PUT /answers` first changes those
of one frame. A request names its frame by `capture` and `camera` in the query.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from http import HTTPStatus
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.images import as_jpeg, read_image
from beamvis.local_page import Reply, Request, Route, json_reply, serve_page
from beamvis.prediction import End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Survey
from beamvis.survey.journal import version_of
from beamvis.survey.reader import BoxesByFrame, is_outside
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.labelling.answers import (
    ChangedElsewhereError,
    change_answers,
    label_complete_frames,
    radios_to_answer,
    read_answers,
)
from beamvis_convert.labelling.choice import frames_to_list
from beamvis_convert.training.label_notes import Answers, FrameName

MIN_SIDE_PX = 2  # A smaller box is a slip of the mouse.
JPEG_QUALITY = 92  # Compression then blurs no edge that a box should follow.


class AnswersChange(Schema):
    """The body of `PUT /answers`: a frame's answers as the page last saw them, and as they should be."""

    was: Answers
    now: Answers


class LabellingServer:
    """Serves the labelling page for the survey in `folder`.

    Each camera should get `count` boxed frames, and the page asks about the radios in `devices`. From a run
    of training, `left_out` has the reason for each capture that it did not use, and `found` has the boxes
    that it found by itself.
    """

    def __init__(
        self,
        folder: Path,
        count: int,
        devices: Sequence[End],
        left_out: Mapping[str, str],
        found: BoxesByFrame,
    ) -> None:
        self._count = count
        self._devices = devices
        self._left_out = left_out
        self._found = found
        self._frames_version = version_of(folder / "frames.csv") if folder.is_dir() else None
        self._survey = Survey.load(folder)
        images = (image for capture in self._survey.captures for image in capture.images.values())
        if not (first_image := next(images, None)):
            raise SurveyError(f"{folder}: expected frames to label, found none")
        # The token outlasts a restart on the same survey, so that an open tab can still save its boxes.
        identity = first_image.resolve(), version_of(first_image)
        self._token = hashlib.sha256(repr(identity).encode()).hexdigest()
        # An earlier command may have left frames waiting for a radio that this one does not ask about.
        writer = SurveyWriter(folder)
        with writer.lock:
            label_complete_frames(self._survey, writer, devices)

    def serve(self, port: int) -> AbstractContextManager[str]:
        """A context in which the page is served on loopback. It gives the page's URL."""
        routes = [
            Route("GET", "/frames", self._list_frames),
            Route("GET", "/picture", self._picture),
            Route("GET", "/answers", self._answers),
            Route("PUT", "/answers", self._save),
        ]
        return serve_page(Path(__file__).parent / "page", routes, "127.0.0.1", port)

    def current_survey(self) -> Survey:
        """The survey, which is read again if captures have been recorded, imported or removed."""
        folder = self._survey.folder
        version = version_of(folder / "frames.csv")
        if version != self._frames_version:
            self._survey = Survey.load(folder)
            self._frames_version = version
        return self._survey

    def _list_frames(self, _: Request) -> Reply:
        survey = self.current_survey()
        listed = frames_to_list(survey, read_answers(survey), self._count, self._left_out, self._found)
        frames = [
            {
                "capture": capture,
                "camera": camera,
                "is_suggested": is_suggested,
                "left_out": self._left_out.get(capture),
                "found": self._found.get(capture, {}).get(camera, {}),
            }
            for (capture, camera), is_suggested in listed.items()
        ]
        return json_reply({"token": self._token, "frames": frames})

    def _picture(self, request: Request) -> Reply:
        """The frame is encoded again, so that the browser shows the pixels that training will see."""
        _, image = self._requested_frame(request)
        pixels = read_image(image)
        return Reply(as_jpeg(pixels, pixels.shape[1], JPEG_QUALITY), "image/jpeg")

    def _answers(self, request: Request, status: HTTPStatus = HTTPStatus.OK) -> Reply:
        self._check_token(request)
        answers = read_answers(self._survey)
        frames = [
            {"capture": capture, "camera": camera, "answers": one.model_dump()}
            for (capture, camera), one in answers.items()
        ]
        radios = {camera: radios_to_answer(answers, camera, self._devices) for camera in self._survey.cameras}
        return json_reply({"frames": frames, "radios": radios}, status)

    def _save(self, request: Request) -> Reply:
        frame, image = self._requested_frame(request)
        change = validate(AnswersChange, read_json(request.body, "boxes", SurveyError), "boxes", SurveyError)
        _check_boxes(image, change)
        try:
            change_answers(self._survey, frame, change.was, change.now, self._devices)
        except ChangedElsewhereError:
            return self._answers(request, HTTPStatus.CONFLICT)
        return self._answers(request)

    def _requested_frame(self, request: Request) -> tuple[FrameName, Path]:
        """The name of the frame that a request is about, and its image file."""
        self._check_token(request)
        name, camera = request.values.get("capture", ""), request.values.get("camera", "")
        for capture in self._survey.captures:
            if capture.name == name and camera in capture.images:
                return (name, camera), capture.images[camera]
        raise SurveyError("the survey has no such frame. Load the page again")

    def _check_token(self, request: Request) -> None:
        """Refuse a tab that was opened for another survey on this port, whose frames' names may match."""
        if request.values.get("token") != self._token:
            raise SurveyError("this page is for another survey than the command's. Load it again")


def _check_boxes(image: Path, change: AnswersChange) -> None:
    """Refuse a new box that is tiny or outside its frame. It may overhang a little, as an undone one can."""
    height, width = read_image(image).shape[:2]
    for device, box in change.now.boxes.items():
        if box is None or box == change.was.boxes.get(device):
            continue
        x0, y0, x1, y1 = box
        if is_outside(box, width, height) or min(x1 - x0, y1 - y0) < MIN_SIDE_PX:
            raise SurveyError(
                f"expected the {device} box inside the frame, {MIN_SIDE_PX} pixels or more across"
            )
