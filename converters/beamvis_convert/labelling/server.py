"""Which frames the page offers, and how it loads and saves them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from beamvis.errors import SurveyError
from beamvis.images import as_jpeg, read_image
from beamvis.local_page import NOT_FOUND, Reply, Request, Route, json_reply, serve_page
from beamvis.prediction import Box, End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Capture, Survey
from beamvis.survey.writer import SurveyWriter

MIN_SIDE_PX = 2
JPEG_QUALITY = 92


class Answer(Schema):
    boxes: dict[End, Box]
    """Every radio that is visible in the frame."""


def well_spread(survey: Survey, count: int) -> list[Capture]:
    """By farthest-point sampling over the sweeps, which follow the radios, and over time."""
    if not (captures := [capture for capture in survey.captures if capture.images]):
        raise SurveyError(f"{survey.folder}: expected frames to label, found none")
    blank = np.zeros(len(survey.sweeps.pairs))
    sweeps = np.nan_to_num(np.array([survey.sweeps.values.get(c.name, blank) for c in captures], np.float32))
    scale = float(np.sqrt(sweeps.var(axis=0).sum())) or 1
    points = np.column_stack([sweeps / scale, np.linspace(0, 1, len(captures))])
    chosen, gaps = [], np.full(len(captures), np.inf)
    for _ in range(min(count, len(captures))):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return [captures[at] for at in sorted(chosen)]


def serve_labelling(
    survey: Survey, count: int, devices: Sequence[End], port: int
) -> AbstractContextManager[str]:
    captures = well_spread(survey, count)
    frames = [
        (capture, camera) for camera in survey.cameras for capture in captures if camera in capture.images
    ]
    numbered = {str(number): frame for number, frame in enumerate(frames)}

    def listing(_: Request) -> Reply:
        saved = survey.saved_boxes()  # another command may be labelling too
        rows = [
            {"capture": capture.name, "camera": camera, "boxes": saved.get(capture.name, {}).get(camera)}
            for capture, camera in frames
        ]
        return json_reply({"devices": list(devices), "frames": rows})

    def picture(request: Request) -> Reply:
        """Encoded again, so that the browser shows the pixels that training will see."""
        if request.values["number"] not in numbered:
            return NOT_FOUND
        capture, camera = numbered[request.values["number"]]
        frame = read_image(capture.images[camera])
        return Reply(as_jpeg(frame, frame.shape[1], JPEG_QUALITY), "image/jpeg")

    def save(request: Request) -> Reply:
        if request.values["number"] not in numbered:
            return NOT_FOUND
        capture, camera = numbered[request.values["number"]]
        answer = validate(Answer, read_json(request.body, "boxes", SurveyError), "boxes", SurveyError)
        _check_boxes(survey, capture, camera, answer)
        SurveyWriter(survey.folder).set_boxes({(capture.name, camera): answer.boxes}, devices)
        return Reply()

    one_frame = r"/frames/(?P<number>\d+)"
    routes = [
        Route("GET", "/frames", listing),
        Route("GET", one_frame, picture),
        Route("PUT", one_frame, save),
    ]
    return serve_page(Path(__file__).parent, routes, "127.0.0.1", port)


def _check_boxes(survey: Survey, capture: Capture, camera: str, answer: Answer) -> None:
    """A box that was there already may overhang the frame, as other tools' do."""
    height, width = read_image(capture.images[camera]).shape[:2]
    saved = survey.saved_boxes().get(capture.name, {}).get(camera, {})
    for device, box in answer.boxes.items():
        x0, y0, x1, y1 = box
        is_inside = x0 >= 0 and y0 >= 0 and x1 <= width and y1 <= height
        is_large_enough = min(x1 - x0, y1 - y0) >= MIN_SIDE_PX
        if not (is_inside and is_large_enough) and box != saved.get(device):
            raise SurveyError(
                f"expected the {device} box inside the frame, {MIN_SIDE_PX} pixels or more across"
            )
