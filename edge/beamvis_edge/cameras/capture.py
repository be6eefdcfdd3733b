"""The process that reads one camera, and decodes its frames into memory that the daemon shares.

Its arguments are two descriptors: that memory, and a socket. On the socket it receives its settings as a
line of JSON, then two bytes for each slot that is free again: its number, and the reduction at which JPEGs
are now wanted. It sends a line of JSON for each frame, or an error. Its standard streams go nowhere, because
native libraries print passwords.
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

from beamvis.errors import FrameError
from beamvis.images import Frame, decode_image
from beamvis.memory import within_memory
from beamvis_edge.cameras.settings import CameraError, CameraSettings
from beamvis_edge.cameras.shot import part_of
from beamvis_edge.cameras.sources import open_source

SLOTS = 6
# The slots and decoding together take up to 27 bytes a pixel.
MAX_PIXELS = within_memory(50_000_000, bytes_each=48)
MAX_DECODING_S = 0.8  # A frame that took longer, as when this process was paused, is too old to use.
MAX_DAMAGED = 10  # A damaged picture is passed over, and more than this many in a row are a fault.


def main(memory: int, line: socket.socket) -> None:
    cv2.setNumThreads(1)
    wanted_reduction = 1  # The first frame is not reduced, since it gives the slots their size.
    incoming, free = line.makefile("rb"), deque(range(SLOTS))
    settings = CameraSettings.model_validate_json(incoming.readline())

    def collect_slots() -> None:
        nonlocal wanted_reduction
        try:
            while message := incoming.read(2):
                slot, wanted_reduction = message
                free.append(slot)
        finally:
            os._exit(0)  # The daemon is gone, and the main thread may be stuck in a driver.

    def send(**message: Any) -> None:
        line.sendall(json.dumps(message).encode() + b"\n")

    threading.Thread(target=collect_slots, daemon=True).start()
    slots, damaged = None, 0
    try:
        for grabbed in open_source(settings):
            if not free:
                continue
            grabbed_s, slot = time.monotonic(), free.pop()
            into = None if slots is None else slots[slot]
            try:
                frame, reduction = _decode(grabbed(into), wanted_reduction)
                damaged = 0
            except FrameError as error:
                free.append(slot)
                if (damaged := damaged + 1) > MAX_DAMAGED:
                    raise CameraError(str(error)) from None
                continue
            if slots is None:
                slots = _share(memory, frame, settings)
            place = part_of(slots[slot], reduction)
            if frame.shape != place.shape:
                raise CameraError("its resolution changed")
            if frame is not into:
                place[:] = frame
            if (now_s := time.monotonic()) - grabbed_s > MAX_DECODING_S:
                free.append(slot)
            else:
                send(slot=slot, shape=slots.shape, reduction=reduction, time_s=now_s)
        send(error="its stream ended")
    except CameraError as error:
        send(error=str(error))
    except Exception as error:  # Only the type is told, since the text may quote the source's password.
        send(error=f"its driver raised {type(error).__name__}")


def _decode(picture: Frame | bytes, reduction: int) -> tuple[Frame, int]:
    """The frame, and the reduction that it really has."""
    if isinstance(picture, bytes):
        return decode_image(picture, MAX_PIXELS, reduction), reduction
    return picture, 1


def _share(memory: int, first: Frame, settings: CameraSettings) -> Frame:
    height, width = first.shape[:2]
    if width * height > MAX_PIXELS:
        raise CameraError(f"expected at most {MAX_PIXELS:,} pixels, found {width} x {height}")
    if settings.width and (settings.width, settings.height) != (width, height):
        raise CameraError(f"expected {settings.width} x {settings.height} as set, found {width} x {height}")
    size = SLOTS * first.nbytes
    os.ftruncate(memory, size)
    if sys.platform == "linux":
        try:
            # The memory is reserved now, since a later shortage would kill this process silently.
            os.posix_fallocate(memory, 0, size)
        except OSError:
            raise CameraError(f"it needs {size >> 20} MB of shared memory; is /dev/shm too small?") from None
    return np.frombuffer(mmap.mmap(memory, 0), np.uint8).reshape(SLOTS, *first.shape)


if __name__ == "__main__":
    main(int(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
    os._exit(0)  # A usual exit would wait for the thread that holds the socket's reader.
