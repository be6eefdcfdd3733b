"""Telling a live motion JPEG camera from a frozen one, which sends the same few pictures in turn."""

from dataclasses import dataclass

REMEMBERED = 8  # A frozen capture goes round its buffers, of which drivers keep two to five.
SHORTEST_LOOP = 2  # However slow a camera is, two pictures in turn must not pass for live ones.
LONGEST_ROUND_S = 0.8  # Eight frozen pictures at 10 a second have all come by then.


@dataclass(frozen=True)
class RecentPictures:
    """A camera's last few different pictures. Sensor noise gives every live picture other bytes."""

    hashes: tuple[int, ...] = ()
    first_s: float | None = None
    """When the camera's very first picture came."""

    def has(self, picture: bytes) -> bool:
        """Whether the picture is a repeat."""
        return hash(picture) in self.hashes

    def adding(self, picture: bytes, now_s: float) -> "RecentPictures":
        """A copy with one more picture, and without the oldest if there are too many."""
        hashes = (*self.hashes, hash(picture))[-REMEMBERED:]
        return RecentPictures(hashes, now_s if self.first_s is None else self.first_s)

    def would_know_a_repeat(self, now_s: float) -> bool:
        """Whether enough has been seen to know a repeat. At first, even frozen pictures are new."""
        if self.first_s is None or len(self.hashes) < SHORTEST_LOOP:
            return False
        return len(self.hashes) == REMEMBERED or now_s - self.first_s > LONGEST_ROUND_S
