"""One frame from a camera."""

from dataclasses import dataclass

from beamvis.images import Frame


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, and the monotonic time at which it was decoded. Keep the shot for as long as its pixels."""

    pixels: Frame
    time_s: float
