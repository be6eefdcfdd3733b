"""Each kind of camera, as an endless series of frames that are converted only if they are wanted."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import cv2

from beamvis.errors import BeamvisError
from beamvis.images import Frame
from beamvis_edge.cameras.freshness import Freshness
from beamvis_edge.cameras.settings import CameraSettings

Grabbed = Callable[[Frame | None], Frame]
"""Gives the frame as BGR, in the array that it is passed if it can."""


class CameraError(BeamvisError):
    """Its message is shown, so it never quotes the source."""


def open_source(settings: CameraSettings) -> Iterator[Grabbed]:
    return {"device": _device, "picamera2": _picamera2, "stream": _stream, "file": _file}[settings.kind](
        settings
    )


def _stream(settings: CameraSettings) -> Iterator[Grabbed]:
    one_thread = [cv2.CAP_PROP_N_THREADS, 1]  # each further decoding thread holds a frame back
    capture = _opened(cv2.VideoCapture(settings.location, cv2.CAP_FFMPEG, one_thread))
    # MJPEG over HTTP has no timestamps, and FFmpeg invents some.
    return _live(capture, stamped=settings.location.startswith("rtsp"))


def _device(settings: CameraSettings) -> Iterator[Grabbed]:
    capture = _opened(cv2.VideoCapture(settings.key, cv2.CAP_V4L2))
    exposure, code = settings.exposure_us, settings.pixel_format
    controls: list[tuple[str, int, float | None]] = [  # the format limits the sizes, and the size the rates
        ("pixel_format", cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*code) if code else None),
        ("width", cv2.CAP_PROP_FRAME_WIDTH, settings.width),
        ("height", cv2.CAP_PROP_FRAME_HEIGHT, settings.height),
        ("fps", cv2.CAP_PROP_FPS, settings.fps),
        ("exposure_us", cv2.CAP_PROP_AUTO_EXPOSURE, exposure and 1),  # V4L2_EXPOSURE_MANUAL
        ("exposure_us", cv2.CAP_PROP_EXPOSURE, exposure and exposure / 100),  # V4L2 counts in 100 us
        ("focus", cv2.CAP_PROP_FOCUS, settings.focus),
    ]
    if settings.focus is not None:
        capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)  # a lens with manual focus alone refuses this
    for name, control, value in controls:
        if value is not None and not capture.set(control, value):
            raise CameraError(f"it refused its {name}; `v4l2-ctl --all` lists what it takes")
    return _live(capture, stamped=True)


def _live(capture: cv2.VideoCapture, stamped: bool) -> Iterator[Grabbed]:
    """Grabs every frame, wanted or not, so that none waits in a buffer."""
    freshness = Freshness()
    while capture.grab():
        if not stamped or freshness.admits(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, time.monotonic()):
            yield partial(_retrieve, capture)


def _file(settings: CameraSettings) -> Iterator[Grabbed]:
    """Loops in step with the monotonic clock, as do other files and the replay radio."""
    capture = _opened(cv2.VideoCapture(settings.location, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]))
    count, fps = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), settings.fps or capture.get(cv2.CAP_PROP_FPS)
    if count < 1 or not fps > 0:
        raise CameraError("the file states no length or frame rate")
    position = 0
    while True:
        tick = math.floor(time.monotonic() * fps) + 1
        if not position <= (due := tick % count) <= position + fps:
            capture.set(cv2.CAP_PROP_POS_FRAMES, position := due)
        caught_up = all(capture.grab() for _ in range(position, due))
        time.sleep(max(wait := tick / fps - time.monotonic(), 0))  # decode when due, as for a camera
        position = due + 1
        if not (caught_up and capture.grab()):
            if not due:
                return
            count = due  # the header promised more frames than there are
        elif wait > -1 / fps:
            yield partial(_retrieve, capture)


def _picamera2(settings: CameraSettings) -> Iterator[Grabbed]:
    try:
        from picamera2 import Picamera2
    except ImportError:
        raise CameraError("Picamera2 is not installed. Run: sudo apt install python3-picamera2") from None
    main: dict[str, Any] = {"format": "RGB888"}  # which is BGR in memory
    controls: dict[str, Any] = {}
    if settings.width:
        main["size"] = settings.width, settings.height
    if settings.fps:
        controls["FrameRate"] = settings.fps
    if settings.exposure_us:
        controls["ExposureTime"] = round(settings.exposure_us)
    if settings.focus is not None:
        controls.update(AfMode=0, LensPosition=settings.focus)  # manual
    camera = Picamera2(int(settings.key.partition(":")[2]))
    camera.configure(camera.create_video_configuration(main=main, controls=controls, queue=False))
    camera.start()
    while True:
        request = camera.capture_request()
        yield partial(lambda request, _: cast(Frame, request.make_array("main")), request)
        request.release()


def _opened(capture: cv2.VideoCapture) -> cv2.VideoCapture:
    if not capture.isOpened():
        raise CameraError("it did not open; check its source and login, and that nothing else is using it")
    return capture


def _retrieve(capture: cv2.VideoCapture, into: Frame | None) -> Frame:
    decoded, frame = capture.retrieve(into)
    if not decoded:
        raise CameraError("a frame could not be decoded")
    return cast(Frame, frame)
