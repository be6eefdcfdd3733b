"""How much of each frame to search. A radio is near to where it just was, so most need only a glance."""

import math
from collections.abc import Mapping
from dataclasses import replace

from beamvis.selector import Selector
from beamvis.vision.observer import Frames, Observation

SEARCH_S = 0.22  # between whole searches, which alone find a look-alike, or a fixed radio that has been moved


class Attention:
    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._latest: dict[tuple[str, ...], tuple[float, Observation]] = {}
        """By the cameras whose frames come together: their last whole search, and what they now show."""

    def observe(self, frames: Frames, taken_s: float, with_thumbnail: bool) -> Observation:
        cameras = tuple(frames) if isinstance(frames, Mapping) else ()
        searched_s, earlier = self._latest.get(cameras, (-math.inf, None))
        if not 0 < taken_s - searched_s < SEARCH_S:
            searched_s, earlier = taken_s, None
        warnings = self._selector.site.warnings
        watched = warnings.view.camera if warnings and with_thumbnail else None
        observation = self._selector.observer.observe(frames, watched, earlier)
        self._latest[cameras] = searched_s, replace(observation, thumbnail=None) if watched else observation
        return observation
