"""Whether the pictures on one motion JPEG connection have been waiting in a buffer.

Pictures with timestamps are judged as RTSP's are. Without them, the gaps between pictures are the only
sign: a new connection starts with the present picture, and one that falls idle has no backlog.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from beamvis_edge.cameras.freshness import Freshness

MAX_BACKLOG_S = 0.8
"""A connection that has been behind for longer is closed. Its successor opens half-way."""
MIN_IDLE_S, MIN_IDLE_SHARE = 0.002, 0.25
"""A gap is idle if it exceeds both `MIN_IDLE_S`, which no gap between packets does, and `MIN_IDLE_SHARE` of
the time that a picture takes.
"""
STALL_GAPS = 3  # A gap of this many usual ones is a stall of the network, and a backlog follows it.


class TimedPicture(NamedTuple):
    """A JPEG picture, and when it came on this machine's monotonic clock."""

    picture: bytes
    stamp_s: float | None
    """Its `X-Timestamp`, on the camera's clock."""
    idle_s: float
    """How long nothing came before it."""
    begun_s: float
    ended_s: float


@dataclass
class CameraTiming:
    """What is known of a camera's timing. It is kept from one connection to the next."""

    usual_gap_s: float = math.inf
    has_stuck_stamps: bool = False
    """Whether two different pictures had one timestamp, as when a server writes zeros or whole seconds."""


class Backlog:
    """Judges the pictures of one connection, in the order of their arrival."""

    def __init__(self, timing: CameraTiming) -> None:
        self.behind_s = 0.0
        """For how long the connection had been behind when its last picture came."""
        self.is_late = False
        """Whether the last picture had waited too long."""
        self.has_stamps = False
        """Whether the last picture was judged by its timestamp."""
        self._timing = timing
        self._freshness = Freshness()
        self._previous: TimedPicture | None = None
        self._count = 0
        self._clear_s = math.inf  # This is when there was last no backlog.

    def admits(self, timed: TimedPicture) -> bool:
        """Whether this picture is recent enough to use."""
        previous, self._previous = self._previous, timed
        if previous and timed.stamp_s is not None:
            is_stuck = timed.stamp_s == previous.stamp_s and timed.picture != previous.picture
            self._timing.has_stuck_stamps |= is_stuck
        stamp_s = None if self._timing.has_stuck_stamps else timed.stamp_s
        self.has_stamps = stamp_s is not None

        is_fresh = True
        if stamp_s is not None:
            is_fresh = self._freshness.admits(stamp_s, timed.ended_s)
            if not self._freshness.is_late:
                self._clear_s = timed.ended_s
        elif previous is None or self._fell_idle(timed):
            self._clear_s = timed.begun_s

        self._count += 1
        if self._count > 2:  # The first gaps depend on when the connection was opened.
            self._timing.usual_gap_s = max(timed.idle_s, MIN_IDLE_S)
        self.behind_s = timed.ended_s - self._clear_s
        self.is_late = self._freshness.is_late if self.has_stamps else self.behind_s > MAX_BACKLOG_S
        return is_fresh and not self.is_late

    def _fell_idle(self, timed: TimedPicture) -> bool:
        was_stalled = timed.idle_s > max(MAX_BACKLOG_S, STALL_GAPS * self._timing.usual_gap_s)
        was_idle = timed.idle_s > max(MIN_IDLE_S, MIN_IDLE_SHARE * (timed.ended_s - timed.begun_s))
        return was_idle and not was_stalled
