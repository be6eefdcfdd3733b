"""Scoring a bit map by intersection over union, as the paper does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Corners = NDArray[np.float64]
"""[[x0, y0], [x1, y1]], in cells."""


def intersection_over_union(points: NDArray[np.intp], truths: Sequence[Corners]) -> list[float]:
    """One figure for each true box, from the (x, y) of the bit map's ones.

    The paper finds each radio's cluster, and grows a rectangle from its centroid a cell at a time until no
    point is added. It does not say how it clusters: here a point goes to the nearest true box, and the
    centroid is a median, so that a stray point does not carry it off.
    """
    centres = np.array([truth.mean(axis=0) for truth in truths])
    owners = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
    return [
        _overlap(_grow(points[owners == at]), truth) if at in owners else 0.0
        for at, truth in enumerate(truths)
    ]


def _grow(cluster: NDArray[np.intp]) -> Corners:
    rings = np.abs(cluster - np.median(cluster, axis=0).round()).max(axis=1)
    radius = rings.min()
    while radius + 1 in rings:
        radius += 1
    inside = cluster[rings <= radius]
    return np.array([inside.min(axis=0) - 0.5, inside.max(axis=0) + 0.5])


def _overlap(a: Corners, b: Corners) -> float:
    shared = np.maximum(np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]), 0).prod()
    return float(shared / ((a[1] - a[0]).prod() + (b[1] - b[0]).prod() - shared))
