"""Finding the whole JPEG pictures in a stream of bytes.

It goes by JPEG's own markers (ITU-T T.81, annex B). Cameras often misstate their multipart boundaries and
lengths, and neither would show that a picture is cut short.
"""

import re
from typing import NamedTuple

START = b"\xff\xd8\xff"
START_OF_IMAGE, END_OF_IMAGE = 0xD8, 0xD9
MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
"""Every marker but those that stand within the compressed data: a stuffed zero, a restart, and padding."""
MAX_PICTURE_BYTES = 64 * 2**20
MAX_HEADER_BYTES = 2048  # The longest known are ustreamer's with `extra_headers`, at under half of this.
TIMESTAMP = re.compile(rb"^X-Timestamp:[ \t]*(\d{1,12}\.\d{1,9})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)
"""Seconds with a fraction, as mjpg-streamer, ustreamer and ESP32 cameras write. Other forms are ignored."""


class StreamPart(NamedTuple):
    """A whole JPEG picture, and the `X-Timestamp` in the headers before it, if they have one."""

    picture: bytes
    stamp_s: float | None


class JpegStream:
    def __init__(self) -> None:
        self.cut_short = False
        """Whether the last picture to end had no end marker."""
        self._pending = bytearray()
        self._headers = b""
        """The last bytes that were passed over since the last whole picture."""
        self._read_to = 0
        """How many bytes of the present picture have been parsed; 0 between pictures."""

    @property
    def is_between_pictures(self) -> bool:
        return not self._read_to

    def feed(self, data: bytes) -> list[StreamPart]:
        """The pictures that this data completes."""
        self._pending += data
        pictures = []
        while self._find_start() and (marker := self._next_marker()):
            kind = self._pending[marker.end() - 1]
            if kind == END_OF_IMAGE:
                stamps = TIMESTAMP.findall(self._headers)
                stamp_s = float(stamps[-1]) if stamps else None
                pictures.append(StreamPart(bytes(self._pending[: marker.end()]), stamp_s))
                self._discard(marker.end())
                self._headers = b""
                self.cut_short = False
            elif kind == START_OF_IMAGE:
                self._discard(marker.start())
                self.cut_short = True
            elif len(length := self._pending[marker.end() : marker.end() + 2]) == 2:
                # The whole segment is skipped, since a thumbnail in it has markers of its own.
                self._read_to = marker.end() + int.from_bytes(length, "big")
            else:
                break
        if len(self._pending) > MAX_PICTURE_BYTES:
            self._discard(len(self._pending))
        return pictures

    def _find_start(self) -> bool:
        if self._read_to:
            return True
        if (start := self._pending.find(START)) < 0:
            self._discard(max(len(self._pending) - len(START) + 1, 0))  # The last bytes may begin one.
            return False
        self._discard(start)
        self._read_to = 2
        return True

    def _next_marker(self) -> re.Match[bytes] | None:
        marker = MARKER.search(self._pending, self._read_to)
        if not marker:
            self._read_to = max(self._read_to, len(self._pending) - 1)
        return marker

    def _discard(self, count: int) -> None:
        passed_over = self._pending[max(count - MAX_HEADER_BYTES, 0) : count]
        self._headers = (self._headers + passed_over)[-MAX_HEADER_BYTES:]
        del self._pending[:count]
        self._read_to = 0
