"""Fisheye lenses, by the unified camera model (Geyer and Daniilidis, 2000; in the form of Usenko, 2018).

A ray (x, y, z) of length 1 lands at (x, y) / (alpha + (1 - alpha) z), in focal lengths from the picture's
centre. Alpha is 0 for a pinhole, 0.5 for a stereographic fisheye, about 0.64 for an equidistant one and about
0.72 for an equisolid one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ALPHAS = 0.2, 0.35, 0.5, 0.58, 0.64, 0.72
"""From a wide lens's barrel distortion to an equisolid fisheye."""
FOCAL_LENGTHS = np.geomspace(0.12, 0.8, 40)
"""In picture widths and 5% apart: from an image circle of 220 degrees in a 16:9 frame, to a view of 70."""


class Lens(NamedTuple):
    """One lens, or a table of them. In a table each field has the shape (lenses, 1)."""

    alpha: Array
    focal_length: Array
    """In picture widths."""

    def rays(self, points: Array) -> Array:
        """From points, (points, 2) in picture widths from the centre, to unit rays, (..., points, 3)."""
        alpha = self.alpha
        x, y = points[:, 0] / self.focal_length, points[:, 1] / self.focal_length
        squared_radii = x**2 + y**2
        # The root has no value far outside the image circle, where nothing shows.
        root = np.sqrt(np.maximum(1 - (2 * alpha - 1) * squared_radii, 0))
        z = (1 - alpha**2 * squared_radii) / (alpha * root + 1 - alpha)
        return np.stack([x, y, z], axis=-1) / np.sqrt(squared_radii + z**2)[..., None]

    def project(self, rays: Array) -> Array:
        """The inverse of `rays`."""
        scales = self.focal_length / (self.alpha + (1 - self.alpha) * rays[..., 2])
        return rays[..., :2] * scales[..., None]

    def flow(self, rays: Array, rotation: Array) -> Array:
        """How far the rays' points move, (..., points, 2), when they turn by a rotation, (..., 3, 3)."""
        return self.project(rays @ np.swapaxes(rotation, -1, -2)) - self.project(rays)


USUAL_LENSES = Lens(*(values.reshape(-1, 1) for values in np.meshgrid(ALPHAS, FOCAL_LENGTHS)))
REWEIGHTINGS = 3  # Few of the matched landmarks are wrong, so the weights settle at once.


def fit_turn(before: Array, after: Array, tolerance: float) -> tuple[Lens, Array]:
    """The lens and the rotation, (3, 3), that best move the points `before` to those `after`.

    Both are (points, 2) in picture widths from the centre, as is the tolerance, beyond which a point is an
    outlier. Each usual lens gets its rotation from the Kabsch algorithm, iteratively reweighted.
    """
    rays_before, rays_after = USUAL_LENSES.rays(before), USUAL_LENSES.rays(after)  # (lenses, points, 3)
    weights = np.ones(rays_before.shape[:2])
    for _ in range(REWEIGHTINGS):
        covariances = np.swapaxes(rays_after * weights[..., None], 1, 2) @ rays_before  # (lenses, 3, 3)
        left, _, right = np.linalg.svd(covariances)
        rotations = left @ right
        misses = before + USUAL_LENSES.flow(rays_before, rotations) - after
        squared_errors = (misses[..., 0] ** 2 + misses[..., 1] ** 2) / tolerance**2  # (lenses, points)
        weights = 1 / (1 + squared_errors)
    best = int(np.minimum(squared_errors, 1).sum(axis=1).argmin())
    return Lens(USUAL_LENSES.alpha[best], USUAL_LENSES.focal_length[best]), rotations[best]
