"""A local page on which to box the radios in a few well-spread captures."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import numpy as np
from aiohttp import web

from beamvis.errors import SurveyError
from beamvis.images import as_jpeg, read_image
from beamvis.local_page import serve_page
from beamvis.prediction import Box, End
from beamvis.record import Record, parse
from beamvis.survey import Capture, Survey
from beamvis_convert.writing import save_boxes

MIN_SIDE_PX = 2


class Answer(Record):
    boxes: dict[End, Box]
    """Every radio that is visible in the frame."""


def well_spread(survey: Survey, count: int) -> list[Capture]:
    """Captures as unlike as possible in their sweeps, which follow the radios, and in their time."""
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
) -> AbstractAsyncContextManager[str]:
    captures = well_spread(survey, count)
    frames = [
        (capture, camera) for camera in survey.cameras for capture in captures if camera in capture.images
    ]

    def chosen(request: web.Request) -> tuple[Capture, str]:
        if (number := int(request.match_info["number"])) >= len(frames):
            raise web.HTTPNotFound
        return frames[number]

    async def listing(_: web.Request) -> web.Response:
        saved = survey.saved_boxes()  # another command may be labelling too
        rows = [
            {"capture": capture.name, "camera": camera, "boxes": saved.get(capture.name, {}).get(camera)}
            for capture, camera in frames
        ]
        return web.json_response({"devices": list(devices), "frames": rows})

    async def picture(request: web.Request) -> web.Response:
        """Encoded again, so that the browser shows the pixels that training will see."""
        capture, camera = chosen(request)
        frame = await asyncio.to_thread(read_image, capture.images[camera])
        return web.Response(body=as_jpeg(frame, frame.shape[1], quality=92), content_type="image/jpeg")

    async def save(request: web.Request) -> web.Response:
        (capture, camera), answer = chosen(request), parse(Answer, await request.read(), "boxes", SurveyError)
        height, width = read_image(capture.images[camera]).shape[:2]
        saved = survey.saved_boxes().get(capture.name, {}).get(camera, {})
        for device, (x0, y0, x1, y1) in answer.boxes.items():
            fits = (
                0 <= x0 <= x1 - MIN_SIDE_PX and x1 <= width and 0 <= y0 <= y1 - MIN_SIDE_PX and y1 <= height
            )
            if not fits and answer.boxes[device] != saved.get(device):
                raise SurveyError(
                    f"expected the {device} box inside the frame, {MIN_SIDE_PX} pixels or more across"
                )
        save_boxes(survey.folder, {(capture.name, camera): answer.boxes}, devices)
        return web.Response(status=204)

    frame = r"/frames/{number:\d{1,6}}"
    routes = [web.get("/frames", listing), web.get(frame, picture), web.put(frame, save)]
    return serve_page(Path(__file__).parent, routes, "127.0.0.1", port)
