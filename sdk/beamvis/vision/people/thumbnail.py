"""The small picture in which people are sought."""

from beamvis.images import Frame, Size
from beamvis.vision.view.aligner import AlignedFrame
from beamvis.vision.view.resampling import straighten

LONGER_SIDE_PX = 320  # At this size a person 30 m away is still 20 pixels high, and no face can be made out.


def thumbnail_size(size: Size) -> Size:
    zoom = LONGER_SIDE_PX / max(size)
    return max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)


def make_thumbnail(aligned: AlignedFrame, size: Size) -> Frame:
    """The surveyed view in BGR, (height, width, 3)."""
    small = aligned.frame.shrunk(size)
    return small if aligned.pose is None else straighten(small, aligned.pose)
