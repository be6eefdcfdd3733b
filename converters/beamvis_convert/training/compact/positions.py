"""The radios' positions over a survey, and how densely they cover it. Lengths are in radio sizes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture
from beamvis.vision.compact.layout import Centres, CompactLayout, Region
from beamvis_convert.training.compact.architecture import make_layout

MIN_TOLERANCE = 0.75
# A radio may stand 1.5 times as far from a surveyed spot as the survey's wider gaps are long.
WIDE_GAP_QUANTILE, GAP_TOLERANCE = 0.9, 1.5
SAME_SPOT = 0.2  # Captures nearer than this count as one, or radios at rest would make the survey look dense.
MAX_SURVEYED = 2000  # The selector compares every frame with each surveyed spot, so their number is limited.
VISIT_S = 2.0  # Captures within one span of this length are one visit, in which a station hardly turns.
MAX_GAPS = 500
HIDDEN = np.nan, np.nan

Spots = NDArray[np.float64]
"""(captures, coordinates): x and y in each region, or NaN where its camera does not see the radio."""


class Positions:
    def __init__(self, regions: list[Region], located: Sequence[tuple[Capture, Centres]]) -> None:
        self.regions = regions
        self.captures = [capture for capture, _ in located]
        self.times_s = np.array([capture.time_s for capture in self.captures], float)
        """Shape (captures,), with NaN for a capture that has no time."""
        self.centres = [centres for _, centres in located]
        self.radio_sizes = np.array([region.radio_size for region in regions])
        """The radio's width and height in each region, in pixels. Shape (regions, 2)."""
        points = [[centres.get((r.camera, r.device), HIDDEN) for r in regions] for centres in self.centres]
        self._pixels: Spots = np.reshape(points, (len(located), -1))
        self.spots: Spots = self._pixels / self.radio_sizes.ravel()
        """The radios' positions in radio sizes. Shape (captures, coordinates)."""

    def centres_at(self, spot: NDArray[np.float64]) -> Centres:
        """The radios' centres in pixels, from a spot of shape (coordinates,) in radio sizes."""
        points = (spot.reshape(-1, 2) * self.radio_sizes).tolist()
        by_region = zip(self.regions, points, strict=True)
        return {(region.camera, region.device): (x, y) for region, (x, y) in by_region if not np.isnan(x)}

    def visits(self) -> NDArray[np.float64]:
        """(captures,): a number that those of one visit share. One without a time is a visit by itself."""
        times_s = self.times_s
        return np.where(np.isnan(times_s), np.arange(len(times_s)) + 0.5, times_s // VISIT_S)

    def of(self, rows: NDArray[np.intp]) -> "Positions":
        return Positions(self.regions, [(self.captures[at], self.centres[at]) for at in rows])

    def spacing(self) -> float:
        """The usual distance from one surveyed spot to the next."""
        return float(np.median(_gaps(self.spots[self._distinct(SAME_SPOT / 2)])))

    def layout(self) -> CompactLayout:
        same_spot = SAME_SPOT
        while len(kept := self._distinct(same_spot)) > MAX_SURVEYED:
            same_spot *= 1.5
        wide_gap = float(np.quantile(_gaps(self.spots[kept]), WIDE_GAP_QUANTILE))
        surveyed = [
            [None if np.isnan(value) else round(value, 1) for value in spot]
            for spot in self._pixels[kept].tolist()
        ]
        return make_layout(self.regions, surveyed, tolerance=max(MIN_TOLERANCE, GAP_TOLERANCE * wide_gap))

    def _distinct(self, side: float) -> list[int]:
        """Voxel downsampling: one capture from each cube of this side."""
        cubes = np.nan_to_num(self.spots // side, nan=-1e9)
        return sorted(np.unique(cubes, axis=0, return_index=True)[1].tolist())


def _gaps(spots: Spots) -> list[float]:
    """The distance from each of a sample of the spots to its nearest neighbour."""
    if len(spots) < 2:
        return [0]
    gaps = [np.partition(distances(spots, spot), 1)[1] for spot in evenly_spaced(list(spots), MAX_GAPS)]
    return [gap for gap in gaps if gap < np.inf] or [0]


def distances(spots: Spots, spot: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each spot's Chebyshev distance from `spot` over its known coordinates, as the selector measures it."""
    differences = np.abs(spots - spot)[:, ~np.isnan(spot)]
    return np.asarray(np.where(np.isnan(differences), np.inf, differences).max(axis=1))
