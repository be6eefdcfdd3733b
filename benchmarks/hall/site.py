"""What a hall is made of. Lengths are in metres, with x across it, y along it and z up."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Triple = tuple[float, float, float]

WIDTH_PX, HEIGHT_PX, FRAMES_PER_S = 1280, 720, 20
STATION_HEIGHT_M = 1.0


@dataclass(frozen=True)
class HallCamera:
    origin: Triple
    target: Triple
    field_of_view_deg: float
    """Across the picture's width, or across a fisheye's image circle, which fills its height."""
    is_fisheye: bool = False
    knocked_deg: Triple = (0, 0, 0)
    """A further turn, as a rotation vector in the camera's own axes: right, down and forward."""

    def project(self, points: Array) -> Array:
        """From (points, 3) to pixels, (points, 2), through a pinhole or an equidistant fisheye."""
        forward = np.subtract(self.target, self.origin)
        forward = forward / np.linalg.norm(forward)
        right = np.cross(forward, (0, 0, 1))
        right = right / np.linalg.norm(right)
        seen = (points - self.origin) @ np.array([right, np.cross(forward, right), forward]).T
        seen = seen @ cv2.Rodrigues(np.radians(self.knocked_deg))[0]
        if self.is_fisheye:
            off_axis = np.maximum(np.linalg.norm(seen[:, :2], axis=1, keepdims=True), 1e-9)
            radii_px = np.degrees(np.arctan2(off_axis, seen[:, 2:])) * HEIGHT_PX / self.field_of_view_deg
            return np.asarray(seen[:, :2] / off_axis * radii_px + (WIDTH_PX / 2, HEIGHT_PX / 2))
        focal_px = WIDTH_PX / 2 / np.tan(np.radians(self.field_of_view_deg) / 2)
        depths = np.maximum(seen[:, 2:], 0.05)  # This keeps what is behind the camera from flipping over.
        return np.asarray(seen[:, :2] / depths * focal_px + (WIDTH_PX / 2, HEIGHT_PX / 2))


@dataclass(frozen=True)
class Hall:
    width_m: float = 7.0
    length_m: float = 8.0
    access_point: Triple = (3.2, 0.3, 1.3)
    """The position of `tx`, which faces along the hall."""
    camera: HallCamera = HallCamera(origin=(6.8, 7.8, 3.4), target=(3.0, 3.6, 0.2), field_of_view_deg=92)
    markers_bgr: tuple[Triple, Triple] = ((200, 90, 20), (20, 110, 235))
    """The colours of the markers on `tx` and `rx`."""
    wall_losses_db: tuple[float, float] = (7, 10)
    """The loss of a reflection from each side wall."""
    people: int = 2
    station: Literal["marked", "robot", "carried"] = "marked"
    """A radio on a stand, with a marker; a grey robot that faces where it drives; or a person's radio."""
    seed: int = 1
    """The seed for the posters and the floor tiles."""

    def with_camera_moved(
        self, carried: Triple = (0, 0, 0), aimed: Triple = (0, 0, 0), knocked_deg: Triple = (0, 0, 0)
    ) -> "Hall":
        """The camera and its target are both `carried`, and then the target is shifted by `aimed`."""
        origin = np.add(self.camera.origin, carried)
        target = np.add(self.camera.target, carried) + aimed
        camera = replace(self.camera, origin=tuple(origin), target=tuple(target), knocked_deg=knocked_deg)
        return replace(self, camera=camera)
