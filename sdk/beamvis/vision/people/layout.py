"""What a bundle knows of the view in which it watches people. None of it is of any one person."""

import cv2
import numpy as np
from pydantic import Base64Bytes

from beamvis.errors import BundleError
from beamvis.images import Frame
from beamvis.prediction import End
from beamvis.schema import Schema
from beamvis.vision.people.viewpoint import Array, Viewpoint


class WatchedView(Schema):
    camera: str
    zoom: float
    """The scale from the survey's pixels to those of its thumbnails."""
    room: Base64Bytes
    """A JPEG thumbnail of the view, without whatever moved in it."""
    viewpoint: Viewpoint
    station_shapes: dict[End, list[tuple[float, float]]]
    """For each radio that moves: a polygon round it and what carries it, in a person's half widths and
    half heights from the radio."""

    def room_picture(self) -> Frame:
        picture = cv2.imdecode(np.frombuffer(self.room or b"?", np.uint8), cv2.IMREAD_COLOR)
        if picture is None:
            raise BundleError("expected a JPEG picture of the room with a bundle's warnings")
        return np.asarray(picture, np.uint8)

    def station_at(self, end: End, centre_px: Array) -> Array:
        """A station's polygon in a thumbnail, (corners, 2). `centre_px` is in the survey's pixels."""
        middle = centre_px * self.zoom
        return np.asarray(middle + self.station_shapes[end] @ self.viewpoint.outlines(middle[None])[0].T)
