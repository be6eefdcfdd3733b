"""The labelling page's routes. A frame is known to it by its number among all of the survey's."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from http import HTTPStatus
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.images import as_jpeg, read_image
from beamvis.local_page import Reply, Request, Route, json_reply, serve_page
from beamvis.prediction import End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Capture, Survey
from beamvis.survey.reader import BoxesByFrame, is_outside
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.labelling.answers import (
    UNANSWERED,
    ChangedElsewhereError,
    change_answers,
    label_complete_frames,
    note_new,
    radios_to_answer,
    read_answers,
)
from beamvis_convert.labelling.choice import new_captures, suggest
from beamvis_convert.training.label_notes import Answers, FrameName, read_notes
from beamvis_convert.training.run_index import RADIO_NOT_FOUND

MIN_SIDE_PX = 2
JPEG_QUALITY = 92


class Change(Schema):
    was: Answers
    now: Answers


def serve_labelling(
    survey: Survey,
    count: int,
    devices: Sequence[End],
    left_out: Mapping[str, str],
    found: BoxesByFrame,
    port: int,
) -> AbstractContextManager[str]:
    """`left_out` says why training passed over some captures, and `found` has the boxes that it made."""
    frames = [(c, camera) for camera in survey.cameras for c in survey.captures if camera in c.images]
    if not frames:
        raise SurveyError(f"{survey.folder}: expected frames to label, found none")
    numbers = {(capture.name, camera): number for number, (capture, camera) in enumerate(frames)}
    writer = SurveyWriter(survey.folder)
    with writer.lock:  # an earlier command may have waited for a radio that this one is not asked about
        label_complete_frames(survey, writer, devices)
    labelled = [frame for frame, answers in read_answers(survey).items() if answers.is_labelled]
    new = new_captures(survey, {capture for capture, _ in labelled}, set(read_notes(survey).new))
    new_names = {capture.name for capture in new}
    note_new(survey, sorted(new_names))
    not_found = [capture for capture in survey.captures if left_out.get(capture.name) == RADIO_NOT_FOUND]
    suggested = []
    for camera in survey.cameras:
        boxed = {capture for capture, its_camera in labelled if its_camera == camera}
        proposed = [capture for capture in survey.captures if camera in found.get(capture.name, {})]
        wanted = (proposed, new) if proposed else (not_found, new, survey.captures)
        lots = ([capture for capture in lot if camera in capture.images] for lot in wanted)
        suggested += [numbers[capture.name, camera] for capture in suggest(survey, lots, count, boxed)]

    def radios(answers: Mapping[FrameName, Answers]) -> dict[str, list[End]]:
        return {camera: radios_to_answer(answers, camera, devices) for camera in survey.cameras}

    def listing(_: Request) -> Reply:
        answers = read_answers(survey)  # another tab or command may be labelling too
        rows = [
            {
                "capture": capture.name,
                "camera": camera,
                "is_new": capture.name in new_names,
                "left_out": left_out.get(capture.name),
                "found": found.get(capture.name, {}).get(camera, {}),
                "stored": answers.get((capture.name, camera), UNANSWERED).model_dump(),
            }
            for capture, camera in frames
        ]
        return json_reply(
            {"devices": devices, "radios": radios(answers), "frames": rows, "suggested": suggested}
        )

    def frame_of(request: Request) -> tuple[Capture, str]:
        if (number := int(request.values["number"])) >= len(frames):
            raise SurveyError(f"expected a frame below {len(frames)}, found {number}")
        return frames[number]

    def picture(request: Request) -> Reply:
        """Encoded again, so that the browser shows the pixels that training will see."""
        capture, camera = frame_of(request)
        frame = read_image(capture.images[camera])
        return Reply(as_jpeg(frame, frame.shape[1], JPEG_QUALITY), "image/jpeg")

    def save(request: Request) -> Reply:
        """Answers with what is stored afterwards."""
        capture, camera = frame_of(request)
        if (request.values.get("capture"), request.values.get("camera")) != (capture.name, camera):
            raise SurveyError("this page is from an earlier command, with other frames; load it again")
        change = validate(Change, read_json(request.body, "boxes", SurveyError), "boxes", SurveyError)
        _check_boxes(capture.images[camera], change)
        try:
            change_answers(survey, (capture.name, camera), change.was, change.now, devices)
            status = HTTPStatus.OK
        except ChangedElsewhereError:
            status = HTTPStatus.CONFLICT
        answers = read_answers(survey)
        stored = answers.get((capture.name, camera), UNANSWERED)
        return json_reply({"stored": stored.model_dump(), "radios": radios(answers)}, status)

    one_frame = r"/frames/(?P<number>\d+)"
    routes = [
        Route("GET", "/frames", listing),
        Route("GET", one_frame, picture),
        Route("PUT", one_frame, save),
    ]
    return serve_page(Path(__file__).parent / "page", routes, "127.0.0.1", port)


def _check_boxes(image: Path, change: Change) -> None:
    """Undo may bring back a box that overhangs the frame a little, as other tools' do."""
    height, width = read_image(image).shape[:2]
    for device, box in change.now.boxes.items():
        if box is None or box == change.was.boxes.get(device):
            continue
        x0, y0, x1, y1 = box
        if is_outside(box, width, height) or min(x1 - x0, y1 - y0) < MIN_SIDE_PX:
            raise SurveyError(
                f"expected the {device} box inside the frame, {MIN_SIDE_PX} pixels or more across"
            )
