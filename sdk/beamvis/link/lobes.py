"""What one end's profile is like whenever a given beam is its best, over the surveyed places.

A room may change, or a station turn, but the radios stay the same. So where the map no longer holds, this
says which beams may take over from the one in use, without any order of beams.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from beamvis.link import parameters as p
from beamvis.paths import Paths
from beamvis.prediction import End
from beamvis.ranking import PairScores
from beamvis.sampling import evenly_spaced
from beamvis.selector import Selector
from beamvis.vision.compact.layout import CompactLayout
from beamvis.vision.network import Floats

MAX_PLACES = 300


class Lobes:
    def __init__(self, profiles_db: Floats, error_db: float) -> None:
        """The profiles are (samples, beams), and may be off by `error_db`."""
        self._profiles_db = profiles_db - profiles_db.max(axis=1, keepdims=True)
        self._error_db = error_db
        self._known: dict[int, tuple[Floats, Floats]] = {}

    def around(self, beam: int) -> tuple[Floats, Floats]:
        """The mean profile, (beams,), and the square root of its covariance, (beams, beams)."""
        if beam not in self._known:
            self._known[beam] = self._measure(beam)
        return self._known[beam]

    def _measure(self, beam: int) -> tuple[Floats, Floats]:
        """Where the survey has few samples, they are shrunk toward a profile of which nothing is known."""
        is_other = np.arange(self._profiles_db.shape[1]) != beam
        weights = np.exp(self._profiles_db[:, beam] / p.LOBE_SOFTNESS_DB)
        total = weights.sum() + p.UNKNOWN_LOBE_WEIGHT
        mean_db = (weights @ self._profiles_db + p.UNKNOWN_LOBE_WEIGHT * p.UNMAPPED_DB * is_other) / total
        deviations_db = self._profiles_db - mean_db
        covariance = (deviations_db.T * weights) @ deviations_db / total
        covariance += np.diag(
            p.UNKNOWN_LOBE_WEIGHT / total * p.UNMAPPED_ERROR_DB**2 * is_other + self._error_db**2
        )
        variances, axes = np.linalg.eigh(covariance)
        return mean_db.astype(np.float32), ((axes * np.sqrt(variances)) @ axes.T).astype(np.float32)


def mapped_profiles_db(by_place: Sequence[Paths], end: End) -> Floats:
    """(samples, beams): that end's profile on every path that is strong enough to use."""
    levels_db = np.array([paths.levels_db for paths in by_place])  # (places, paths)
    profiles_db = np.array([paths.tx_db if end == "tx" else paths.rx_db for paths in by_place])
    return np.asarray(profiles_db[levels_db > levels_db.max(axis=1, keepdims=True) - p.USEFUL_PATH_DB])


def surveyed_pair_scores(selector: Selector) -> Iterator[PairScores]:
    """Stage 2's scores at a sample of the surveyed places. `paper` keeps no places, and so gives none."""
    layout = selector.site.layout
    if isinstance(layout, CompactLayout):
        for place in evenly_spaced(layout.surveyed, MAX_PLACES):
            by_region = zip(layout.regions, place[::2], place[1::2], strict=True)
            yield selector.expect({(r.camera, r.device): [(x, y)] for r, x, y in by_region if x is not None})
