"""A camera as the daemon sees it: the newest frame, from a process that is restarted when it fails."""

import asyncio
import json
import logging
import math
import mmap
import os
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import numpy as np

from beamvis.images import REDUCTIONS, Size
from beamvis_edge.backoff import Backoff
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.cameras.shot import Shot, part_of
from beamvis_edge.logs import describe_failure

OPEN_TIMEOUT_S, STALL_TIMEOUT_S = 15.0, 3.0
FFMPEG_OPTIONS = "rtsp_transport;tcp|flags;low_delay|analyzeduration;500000"
KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
"""These stop glibc from returning each frame's memory. Faulting it in again can cost more than decoding."""

log = logging.getLogger(__name__)


class Camera:
    def __init__(self, name: str, settings: CameraSettings) -> None:
        self.name, self._settings = name, settings
        self.shot: Shot | None = None
        """The newest frame; `None` while the camera is down."""
        self.fault = "it has given no frame yet"
        """Why it is down, or last was."""
        self.size: Size = 0, 0
        """The width and height of its frames before any reduction, when it was last up."""
        self.least_widths: dict[object, float] = {}
        """The least width that each reader needs. JPEGs are decoded at a reduced size if all allow it."""
        self.listeners: list[Callable[[], None]] = []
        self.frames = self.restarts = 0

    async def run(self) -> None:
        backoff = Backoff()
        while True:
            try:
                fault = await self._capture()
            except OSError as failure:
                fault = f"its process failed ({failure.strerror})"
            except Exception as failure:  # One camera's fault must not end the daemon.
                fault = f"passing its frames on failed with {describe_failure(failure)}"
            if self.shot or fault != self.fault:
                log.warning("camera %s is down: %s", self.name, fault)
            self.shot = None
            self.fault = fault
            self.restarts += 1
            await backoff.wait()

    async def _capture(self) -> str:
        """Run one capture process until it fails, and say how."""
        ours, theirs = socket.socketpair()
        with ours, theirs, _shared_memory() as memory:
            descriptors = memory.fileno(), theirs.fileno()
            process = subprocess.Popen(
                [sys.executable, "-m", "beamvis_edge.cameras.capture", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=_environment(),
                start_new_session=True,  # Ctrl-C and SIGHUP are meant for the daemon alone.
            )
            try:
                theirs.close()
                reader, writer = await asyncio.open_connection(sock=ours)
                # The settings go over the socket, since any user of this machine could read an argument.
                settings = self._settings.model_dump(mode="json", exclude={"username", "password"})
                writer.write(json.dumps({**settings, "source": self._settings.location}).encode() + b"\n")
                try:
                    return await self._receive(reader, ours, memory.fileno()) or await _cause_of_end(process)
                finally:
                    writer.close()
            finally:
                process.kill()  # `subprocess` reaps it later, without blocking the loop.

    async def _receive(self, reader: asyncio.StreamReader, line: socket.socket, memory: int) -> str | None:
        """Pass frames on until there is a fault, or else until the process ends."""
        loop, slots = asyncio.get_running_loop(), None
        timer = loop.call_later(OPEN_TIMEOUT_S, reader.set_exception, TimeoutError())
        try:
            while (text := await reader.readline()).endswith(b"\n"):
                if "error" in (message := json.loads(text)):
                    return str(message["error"])
                if slots is None:
                    shared = mmap.mmap(memory, 0, access=mmap.ACCESS_READ)
                    slots = np.frombuffer(shared, np.uint8).reshape(message["shape"])
                    self.size = slots.shape[2], slots.shape[1]
                    log.info("camera %s is up: %d x %d", self.name, *self.size)
                slot, reduction = message["slot"], message["reduction"]
                previous, self.shot = (
                    self.shot,
                    Shot(part_of(slots[slot], reduction), message["time_s"], reduction),
                )
                self.frames += 1
                for listener in self.listeners:
                    listener()
                weakref.finalize(self.shot, _free, line, slot, self._wanted_reduction())
                del previous  # Its slot is freed only now, so that this does not delay the listeners.
                timer.cancel()
                timer = loop.call_later(STALL_TIMEOUT_S, reader.set_exception, TimeoutError())
            return None
        except ConnectionResetError:
            return None
        except TimeoutError:
            return "it sends no new frames"
        finally:
            timer.cancel()

    def _wanted_reduction(self) -> int:
        least_width = max(self.least_widths.values(), default=math.inf)
        return max((by for by in REDUCTIONS if self.size[0] / by >= least_width), default=1)


def _shared_memory() -> IO[bytes]:
    """A file for the frames. It is outside /dev/shm, which a container limits to 64 MB, if Python allows."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("beamvis-frames"), "rb+")
    return tempfile.TemporaryFile(dir="/dev/shm" if sys.platform == "linux" else None)


def _environment() -> dict[str, str]:
    """The capture process's environment. It has no proxy, to which FFmpeg would send a camera's login."""
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return {"OPENCV_FFMPEG_CAPTURE_OPTIONS": FFMPEG_OPTIONS, **KEEP_HEAP, **kept}


async def _cause_of_end(process: "subprocess.Popen[bytes]") -> str:
    with suppress(subprocess.TimeoutExpired):
        await asyncio.to_thread(process.wait, 1)
    status = process.returncode or 0
    if status >= 0:
        return "its process ended; `pip check` shows whether a package is missing"
    likely = "; is memory short?" if -status in (signal.SIGKILL, signal.SIGBUS) else ""
    return f"its process ended by a signal ({signal.strsignal(-status)}){likely}"


def _free(line: socket.socket, slot: int, reduction: int) -> None:
    with suppress(OSError):  # The socket is closed if the process has been replaced.
        line.send(bytes([slot, reduction]))
