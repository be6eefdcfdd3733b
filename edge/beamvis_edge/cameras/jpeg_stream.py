"""Finding the whole JPEG pictures in a stream of bytes.

It goes by JPEG's own markers (ITU-T T.81, annex B). Cameras often misstate their multipart boundaries and
lengths, and neither would show that a picture is cut short.
"""

import re

START = b"\xff\xd8\xff"
START_OF_IMAGE, END_OF_IMAGE = 0xD8, 0xD9
MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
"""All but those that stand within the compressed data: a stuffed zero, a restart, and padding."""
MAX_PICTURE_BYTES = 64 * 2**20


class JpegStream:
    def __init__(self) -> None:
        self.cut_short = False
        """Whether the last picture to end had no end marker."""
        self._pending = bytearray()
        self._read_to = 0
        """How far into a picture that has begun; 0 between pictures."""

    @property
    def is_between_pictures(self) -> bool:
        return not self._read_to

    def feed(self, data: bytes) -> list[bytes]:
        """The pictures that this data completes."""
        self._pending += data
        pictures = []
        while self._find_start() and (marker := self._next_marker()):
            kind = self._pending[marker.end() - 1]
            if kind == END_OF_IMAGE:
                pictures.append(bytes(self._pending[: marker.end()]))
                self._discard(marker.end())
                self.cut_short = False
            elif kind == START_OF_IMAGE:
                self._discard(marker.start())
                self.cut_short = True
            elif len(length := self._pending[marker.end() : marker.end() + 2]) == 2:
                self._read_to = marker.end() + int.from_bytes(length, "big")  # past any thumbnail's markers
            else:
                break
        if len(self._pending) > MAX_PICTURE_BYTES:
            self._discard(len(self._pending))
        return pictures

    def _find_start(self) -> bool:
        if self._read_to:
            return True
        if (start := self._pending.find(START)) < 0:
            del self._pending[: 1 - len(START)]  # the last bytes may begin one
            return False
        del self._pending[:start]
        self._read_to = 2
        return True

    def _next_marker(self) -> re.Match[bytes] | None:
        marker = MARKER.search(self._pending, self._read_to)
        if not marker:
            self._read_to = max(self._read_to, len(self._pending) - 1)
        return marker

    def _discard(self, count: int) -> None:
        del self._pending[:count]
        self._read_to = 0
