"""Each kind of camera, as an endless series of frames that are converted only if they are wanted."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import cv2

from beamvis.images import Frame
from beamvis_edge.cameras import motion_jpeg, picamera, rtsp, v4l2
from beamvis_edge.cameras.freshness import Freshness
from beamvis_edge.cameras.settings import CameraError, CameraSettings

Grabbed = Callable[[Frame | None], Frame | bytes]
"""Gives the frame as BGR, in the array that it is passed if it can; or else as a JPEG, not yet decoded."""

MOTION_JPEG = cv2.VideoWriter.fourcc(*"MJPG")
UNDECODED = -1  # In this format, FFmpeg gives a file's packets as they are.
ONE_THREAD = [cv2.CAP_PROP_N_THREADS, 1]  # Each further decoding thread would hold a frame back.


def open_source(settings: CameraSettings) -> Iterator[Grabbed]:
    openers = {"device": _device, "picamera2": _picamera2, "rtsp": _rtsp, "http": _http, "file": _file}
    return openers[settings.kind](settings)


def _rtsp(settings: CameraSettings) -> Iterator[Grabbed]:
    capture = cv2.VideoCapture(settings.location, cv2.CAP_FFMPEG, ONE_THREAD)
    if not capture.isOpened() and (algorithm := rtsp.unsupported_digest(settings.location)):
        raise CameraError(
            f"it asks for a {algorithm} digest login, which FFmpeg lacks; set its RTSP digest to MD5 alone"
        )
    return _live(_opened(capture))


def _http(settings: CameraSettings) -> Iterator[Grabbed]:
    for picture in motion_jpeg.pictures(settings):
        yield partial(_undecoded, picture)


def _undecoded(picture: bytes, _: Frame | None) -> bytes:
    return picture


def _device(settings: CameraSettings) -> Iterator[Grabbed]:
    capture = _opened(cv2.VideoCapture(settings.key, cv2.CAP_V4L2))
    v4l2.configure(capture, settings)
    if capture.get(cv2.CAP_PROP_FOURCC) == MOTION_JPEG:
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return _live(capture)


def _live(capture: cv2.VideoCapture) -> Iterator[Grabbed]:
    """Grabs every frame, wanted or not, so that none waits in a buffer."""
    freshness = Freshness()
    while capture.grab():
        if freshness.admits(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, time.monotonic()):
            yield partial(_retrieve, capture)


def _file(settings: CameraSettings) -> Iterator[Grabbed]:
    """Loops in step with the monotonic clock, as do other files and the replay radio."""
    capture = _opened(cv2.VideoCapture(settings.location, cv2.CAP_FFMPEG, ONE_THREAD))
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    fps = settings.fps or capture.get(cv2.CAP_PROP_FPS)
    if count < 1 or not fps > 0:
        raise CameraError("the file states no length or frame rate")
    # A file that must be turned upright has to be decoded by OpenCV.
    is_upright = not capture.get(cv2.CAP_PROP_ORIENTATION_META)
    if is_upright and capture.get(cv2.CAP_PROP_FOURCC) == MOTION_JPEG:
        capture.set(cv2.CAP_PROP_FORMAT, UNDECODED)
    position = 0  # This is the frame that the next grab gives.
    while True:
        tick = math.floor(time.monotonic() * fps) + 1
        due = tick % count
        # To skip up to a second's frames, decoding is quicker than seeking.
        if not position <= due <= position + fps:
            capture.set(cv2.CAP_PROP_POS_FRAMES, due)
            position = due
        caught_up = all(capture.grab() for _ in range(position, due))
        early_s = tick / fps - time.monotonic()
        time.sleep(max(early_s, 0))  # A frame is decoded when it is due, as a camera's is.
        position = due + 1
        if not (caught_up and capture.grab()):
            if not due:
                return
            count = due  # The header promised more frames than there are.
        elif early_s > -1 / fps:  # A frame is dropped if the next is already due.
            yield partial(_retrieve, capture)


def _picamera2(settings: CameraSettings) -> Iterator[Grabbed]:
    camera = picamera.start(settings)
    while True:
        request = camera.capture_request()
        yield partial(lambda request, _: cast(Frame, request.make_array("main")), request)
        request.release()


def _opened(capture: cv2.VideoCapture) -> cv2.VideoCapture:
    if not capture.isOpened():
        raise CameraError("it did not open; check its source and login, and that nothing else is using it")
    return capture


def _retrieve(capture: cv2.VideoCapture, into: Frame | None) -> Frame | bytes:
    decoded, frame = capture.retrieve(into)
    if not decoded:
        raise CameraError("a frame could not be decoded")
    return cast(Frame, frame) if frame.ndim == 3 else frame.tobytes()
