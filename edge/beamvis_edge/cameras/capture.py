"""The process that reads one camera, and decodes its frames into memory that the daemon shares.

Its arguments are two descriptors: that memory, and a socket. On the socket it receives its settings as a
line of JSON, then a byte for each slot that is free again. It sends a line of JSON for each frame, or an
error. Its standard streams go nowhere, because native libraries print passwords.
"""

import json
import mmap
import os
import socket
import sys
import threading
import time
from collections import deque
from typing import Any

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.cameras.sources import CameraError, open_source

SLOTS = 6
MAX_PIXELS = 50_000_000


def main(memory: int, line: socket.socket) -> None:
    cv2.setNumThreads(1)
    incoming, free = line.makefile("rb"), deque(range(SLOTS))
    settings = CameraSettings.model_validate_json(incoming.readline())

    def collect_slots() -> None:
        try:
            while slot := incoming.read(1):
                free.append(slot[0])
        finally:
            os._exit(0)  # the daemon is gone, and the main thread may be stuck in a driver

    def send(**message: Any) -> None:
        line.sendall(json.dumps(message).encode() + b"\n")

    threading.Thread(target=collect_slots, daemon=True).start()
    slots = None
    try:
        for grabbed in open_source(settings):
            if slots is None:
                slots = _share(memory, grabbed(None), settings)
            if not free:
                continue
            into = slots[slot := free.pop()]
            if (frame := grabbed(into)) is not into:
                if frame.shape != into.shape:
                    raise CameraError("its resolution changed")
                into[:] = frame
            send(slot=slot, shape=slots.shape, time_s=time.monotonic())
        send(error="its stream ended")
    except CameraError as error:
        send(error=str(error))
    except Exception as error:  # its text may quote the source
        send(error=f"its driver raised {type(error).__name__}")


def _share(memory: int, first: Frame, settings: CameraSettings) -> Frame:
    height, width = first.shape[:2]
    if width * height > MAX_PIXELS:
        raise CameraError(f"expected at most {MAX_PIXELS:,} pixels, found {width} x {height}")
    if settings.width and (settings.width, settings.height) != (width, height):
        raise CameraError(f"expected {settings.width} x {settings.height} as set, found {width} x {height}")
    os.ftruncate(memory, SLOTS * first.nbytes)
    return np.frombuffer(mmap.mmap(memory, 0), np.uint8).reshape(SLOTS, *first.shape)


if __name__ == "__main__":
    main(int(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
    os._exit(0)  # a thread still holds the socket's reader
