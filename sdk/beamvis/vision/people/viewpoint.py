"""How a camera sees the floor: a pinhole model, whose metres come from the height of a usual person.

On the floor, the origin is under the camera, x is to its right and y is ahead.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from beamvis.schema import Schema

Array = NDArray[np.float64]

# The width is between that of the shoulders and that of a side view.
PERSON_HEIGHT_M, PERSON_WIDTH_M = 1.72, 0.44
WAIST_M = PERSON_HEIGHT_M / 2
PERSON_RADII_M = np.array([PERSON_WIDTH_M, PERSON_WIDTH_M, PERSON_HEIGHT_M]) / 2
NEAREST_M = 0.1
LEAST_DIP = 0.01  # A ray is taken to dip at least this many radians, so that it meets the floor somewhere.


class Reach(NamedTuple):
    """From a person's waist, in half widths and half heights."""

    across: float
    down: float

    def grid(self, columns: int, rows: int) -> Array:
        """(rows * columns, 2): points spread evenly over it, row by row."""
        across = ((np.arange(columns) + 0.5) / columns * 2 - 1) * self.across
        down = ((np.arange(rows) + 0.5) / rows * 2 - 1) * self.down
        return np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)


class Viewpoint(Schema):
    centre_px: tuple[float, float]
    """The middle of the picture."""
    focal_px: PositiveFloat
    pitch_deg: float
    """How far below the horizon the camera looks."""
    roll_deg: float
    height_m: PositiveFloat

    def axes(self) -> Array:
        """(3, 3): its rows are the picture's right, the picture's down, and the line of sight."""
        return _axes(self.pitch_deg, self.roll_deg)

    def reaches(self, points_px: Array) -> Array:
        """(..., 2): how far each pixel's ray goes over the floor, for each metre that it falls."""
        rays = self.rays(points_px)
        return np.asarray(rays[..., :2] / np.maximum(-rays[..., 2:], LEAST_DIP))

    def under(self, points_px: Array, height_m: float) -> Array:
        """(..., 2): the places on the floor under things of that height, which show at these pixels."""
        return self.reaches(points_px) * (self.height_m - height_m)

    def project(self, places_m: Array, height_m: float) -> Array:
        """The inverse of `under`. What is behind the camera lands far outside the picture."""
        axes = self.axes()
        seen = places_m @ axes[:, :2].T + (height_m - self.height_m) * axes[:, 2]
        return np.asarray(
            seen[..., :2] / np.maximum(seen[..., 2:], NEAREST_M) * self.focal_px + self.centre_px
        )

    def outlines(self, waists_px: Array) -> Array:
        """(people, 2, 2): each turns a circle of radius 1 into the ellipse that a person there would fill.

        A person is an upright ellipsoid, so this holds from the side and from above alike.
        """
        axes = self.axes()
        slopes = (waists_px - self.centre_px) / self.focal_px  # (people, 2)
        dips = np.maximum(-axes[2, 2] - slopes @ axes[:2, 2], LEAST_DIP)
        px_per_m = dips * (self.focal_px / (self.height_m - WAIST_M))
        jacobians = (axes[:2] - slopes[:, :, None] * axes[2]) * px_per_m[:, None, None]
        radii = jacobians * PERSON_RADII_M  # (people, 2, 3)
        return outlines_of(radii @ radii.transpose(0, 2, 1))

    def rays(self, points_px: Array) -> Array:
        """(..., 3), each of which goes 1 along the line of sight."""
        axes = self.axes()
        return np.asarray((points_px - self.centre_px) / self.focal_px @ axes[:2] + axes[2])


@lru_cache(maxsize=16)
def _axes(pitch_deg: float, roll_deg: float) -> Array:
    pitch, roll = math.radians(pitch_deg), math.radians(roll_deg)
    sight = np.array([0, math.cos(pitch), -math.sin(pitch)])
    down = np.array([0, -math.sin(pitch), -math.cos(pitch)])
    right = np.array([1.0, 0, 0])
    cos, sin = math.cos(roll), math.sin(roll)
    return np.array([cos * right + sin * down, cos * down - sin * right, sight])


def outlines_of(squares: Array) -> Array:
    """Cholesky factors, as [[half width, lean], [0, half height]], so that the circle's rows stay level."""
    half_heights = np.sqrt(squares[:, 1, 1])
    leans = squares[:, 0, 1] / half_heights
    outlines = np.zeros(squares.shape)
    outlines[:, 0, 0] = np.sqrt(squares[:, 0, 0] - leans**2)
    outlines[:, 0, 1], outlines[:, 1, 1] = leans, half_heights
    return outlines


def are_within(points_px: Array, waists_px: Array, outlines: Array, reach: Reach) -> NDArray[np.bool_]:
    """(people, points): whether each point is within `reach` of each person."""
    dx = points_px[:, 0] - waists_px[:, :1]
    dy = points_px[:, 1] - waists_px[:, 1:]
    down = dy / outlines[:, 1, 1:]
    across = (dx - down * outlines[:, 0, 1:]) / outlines[:, 0, :1]
    return np.asarray((np.abs(across) < reach.across) & (np.abs(down) < reach.down))
