"""The radios' positions over a survey, and how densely they cover it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beamvis.compact.layout import Centres, Layout, Track
from beamvis.survey import Capture
from beamvis_convert.cameras import spread

MIN_TOLERANCE = 0.75  # radio sizes, like all lengths here
SAME_SPOT = 0.2
MAX_SURVEYED = 2000
MAX_PROBED = 500


@dataclass(frozen=True)
class Positions:
    tracks: list[Track]
    captures: list[Capture]
    points: NDArray[np.float64]
    """(captures, tracks, 2) in pixels; NaN where the camera does not see the radio."""

    @classmethod
    def of(cls, tracks: list[Track], located: Sequence[tuple[Capture, Centres]]) -> "Positions":
        points = [[at.get((t.camera, t.device), (np.nan, np.nan)) for t in tracks] for _, at in located]
        return cls(tracks, [capture for capture, _ in located], np.reshape(points, (-1, len(tracks), 2)))

    @property
    def sizes(self) -> NDArray[np.float64]:
        return np.array([track.size for track in self.tracks])

    def spacing(self) -> float:
        """The usual distance from one surveyed spot to the next."""
        return float(np.median(_gaps(self._scaled[self._distinct(SAME_SPOT / 2)])))

    def layout(self) -> Layout:
        """Tolerates a little more than the survey's own wider gaps."""
        same = SAME_SPOT
        while len(kept := self._distinct(same)) > MAX_SURVEYED:
            same *= 1.5
        usual = float(np.quantile(_gaps(self._scaled[kept]), 0.9))
        surveyed = [
            [None if np.isnan(value) else round(value, 1) for value in point]
            for point in self.points[kept].reshape(len(kept), -1).tolist()
        ]
        return Layout(tracks=self.tracks, surveyed=surveyed, tolerance=max(MIN_TOLERANCE, 1.5 * usual))

    @property
    def _scaled(self) -> NDArray[np.float64]:
        return (self.points / self.sizes).reshape(len(self.points), -1)

    def _distinct(self, distance: float) -> list[int]:
        """One capture from each cube of this side."""
        cubes = np.nan_to_num(self._scaled // distance, nan=-1e9)
        return sorted(np.unique(cubes, axis=0, return_index=True)[1].tolist())


def _gaps(spots: NDArray[np.float64]) -> list[float]:
    """From each of a sample of the spots to the nearest other."""
    probed = spread(list(spots), MAX_PROBED) if len(spots) > 1 else []
    return [gap for spot in probed if (gap := np.partition(_distances(spots, spot), 1)[1]) < np.inf] or [0]


def _distances(spots: NDArray[np.float64], spot: NDArray[np.float64]) -> NDArray[np.float64]:
    """As the selector measures: the largest difference in any coordinate that `spot` has."""
    differences = np.abs(spots - spot)[:, ~np.isnan(spot)]
    return np.asarray(np.where(np.isnan(differences), np.inf, differences).max(axis=1))
