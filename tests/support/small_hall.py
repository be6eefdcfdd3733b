"""The hall at a thumbnail's size, with people who walk where a test says."""

from dataclasses import astuple

import cv2
import numpy as np

from beamvis.vision.people.viewpoint import Viewpoint
from hall.blocks import block, paint, person, radio
from hall.pictures import empty_room
from hall.site import WIDTH_PX, Hall, HallCamera

SIZE = 320, 180
ZOOM = SIZE[0] / WIDTH_PX
MARKER_BGR = 255, 0, 255


class SmallCamera(HallCamera):
    def project(self, points):
        return super().project(points) * ZOOM


class SmallHall:
    def __init__(self, hall=Hall()):  # noqa: B008
        self.hall, self.camera = hall, SmallCamera(*astuple(hall.camera))
        self.room = cv2.resize(empty_room(hall), SIZE, interpolation=cv2.INTER_AREA)
        self._noise = np.random.default_rng(0).normal(0, 1.5, (2 * SIZE[1], SIZE[0], 3)).astype(np.int16)
        self._drawn = 0
        sight = np.subtract(hall.camera.target, hall.camera.origin)
        self._ahead = sight[:2] / np.hypot(*sight[:2])
        self.viewpoint = Viewpoint(
            centre_px=(160, 90),
            focal_px=160 / np.tan(np.radians(hall.camera.field_of_view_deg) / 2),
            pitch_deg=np.degrees(np.arctan2(-sight[2], np.hypot(*sight[:2]))),
            roll_deg=0,
            height_m=hall.camera.origin[2],
        )

    def from_camera(self, places):
        """From the hall's floor plan to the viewpoint's."""
        right = self._ahead[1], -self._ahead[0]
        return np.subtract(places, self.camera.origin[:2]) @ np.array([right, self._ahead]).T

    def box(self, station):
        corners = radio(np.array([*station, 1.0]), 0, MARKER_BGR)[2:]
        points = self.camera.project(np.concatenate([part.corners for part in corners]))
        return np.array([points.min(axis=0), points.max(axis=0)])

    def draw(self, people=(), stations=(), chairs=(), light=1.0):
        things = [
            (at, person(np.array(at), 0.5, 4.5 * sum(at), [(60, 30, 20), (40, 150, 40)])) for at in people
        ]
        things += [(at, radio(np.array([*at, 1.0]), 0, MARKER_BGR)) for at in stations]
        things += [(at, [block((*at, 0.5), (0.55, 0.55, 1.0), (30, 60, 130))]) for at in chairs]
        picture = self.room.copy()
        for _, blocks in sorted(things, key=lambda thing: -np.hypot(*self.from_camera(thing[0]))):
            paint(picture, self.camera, blocks)
        self._drawn += 1
        noise = self._noise[self._drawn * 37 % SIZE[1] :][: SIZE[1]]
        return cv2.addWeighted(picture, light, noise, 1, 0, dtype=cv2.CV_8U)
