"""Finding people who are not followed yet: greedy template matching, on the foreground that is left over."""

import numpy as np
from numpy.typing import NDArray

from beamvis.images import Size
from beamvis.vision.people.foreground import Foreground, pixels_at
from beamvis.vision.people.viewpoint import Array, Reach, Viewpoint, are_within

MIN_HEIGHT_PX = 10  # A person who is smaller than this in the thumbnail is lost in the noise.
# The places that are tried are this far apart, and mean shift refines them.
SPACING = Reach(across=0.6, down=0.25)
TEMPLATE = Reach(across=1, down=1).grid(4, 10)
# These three points of the template rule out most places cheaply.
SPINE = np.flatnonzero(np.abs(TEMPLATE[:, 0]) < 0.5)[6:15:4]
# Each person accounts for the foreground within this reach, which allows for arms and a stride.
CLAIMED = Reach(across=1.5, down=1.3)
STATION_WEIGHT = 0.4  # Foreground that is probably a station's has this weight.
# Foreground must fill this share of the template. A person fills 0.6 or more, and a chair 0.3.
MIN_FILLED = 0.45
MIN_NEW, EMPTY_COST, MIN_SCORE = 0.25, 0.6, 0.15
"""A place's score is its unclaimed share, which must exceed `MIN_NEW`, less `EMPTY_COST` times its empty
share. It is a person from `MIN_SCORE` on.
"""


class PersonDetector:
    """It keeps no state, so that several may use one."""

    def __init__(self, viewpoint: Viewpoint, size: Size) -> None:
        self._viewpoint = viewpoint
        pixels = np.indices(size, np.float64).reshape(2, -1).T  # (pixels, 2)
        outlines = viewpoint.outlines(pixels + 0.5)
        half_sizes_px = outlines[:, (0, 1), (0, 1)]
        strides = 2 ** np.round(np.log2(np.maximum(half_sizes_px * SPACING, 1)))
        is_large = 2 * np.linalg.norm(outlines[:, :, 1], axis=1) >= MIN_HEIGHT_PX
        is_tried = is_large & (pixels % strides == 0).all(axis=1)

        self._places_px, self._outlines = pixels[is_tried] + 0.5, outlines[is_tried]
        self._templates = pixels_at(self._points_px(np.arange(len(self._outlines))), size)
        """(places, template's points)."""
        self._spines = self._templates[:, SPINE].T.copy()

    def find(self, foreground: Foreground, known_px: Array, most: int) -> Array:
        """(people, 2): the rough waists of some besides those at `known_px`."""
        is_clear = foreground.is_set & ~foreground.is_obscured
        places = np.flatnonzero(is_clear[self._spines].any(axis=0))
        pixels = self._templates[places]
        is_station = foreground.is_obscured[pixels] & (pixels < len(is_clear) - 1)
        weights = foreground.is_set[pixels] * np.where(is_station, STATION_WEIGHT, is_clear[pixels])
        is_filled = weights.mean(axis=1) > MIN_FILLED
        places, weights = places[is_filled], weights[is_filled]  # (places,); (places, points)
        costs = EMPTY_COST * (1 - weights.mean(axis=1))
        points_px = self._points_px(places).reshape(-1, 2)

        found: list[int] = []
        claimants_px, outlines = known_px, self._viewpoint.outlines(known_px)
        while len(places) and len(found) < most:
            is_claimed = are_within(points_px, claimants_px, outlines, CLAIMED).any(axis=0)
            weights = weights * ~is_claimed.reshape(weights.shape)
            new = weights.mean(axis=1)
            scores = np.where(new > MIN_NEW, new - costs, 0)
            if scores.max() < MIN_SCORE:
                break
            found.append(places[scores.argmax()])
            claimants_px, outlines = self._places_px[found[-1:]], self._outlines[found[-1:]]
        return np.asarray(self._places_px[found])

    def _points_px(self, places: NDArray[np.intp]) -> Array:
        """(places, template's points, 2)."""
        return np.asarray(
            self._places_px[places, None] + TEMPLATE @ self._outlines[places].transpose(0, 2, 1)
        )
