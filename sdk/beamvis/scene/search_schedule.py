"""How thoroughly to search each frame. A fixed or a hidden radio needs a look only now and then."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from beamvis.images import Size
from beamvis.selector import Selector
from beamvis.vision.observer import Frames, Observation

THOROUGH_S = 0.19  # At any usual frame rate this gives five thorough searches a second, or one in each lease.


@dataclass
class Feed:
    """The frames that come together, from one camera or several."""

    thorough_s: float = -math.inf
    """When they were last searched thoroughly."""
    observation: Observation | None = None
    sizes: tuple[Size, ...] = ()
    """The sizes of the last frames, in whose pixels the observation's detections are."""


class SearchSchedule:
    def __init__(self, selector: Selector) -> None:
        self._observer = selector.observer
        self._watched = selector.site.warnings.view.camera if selector.site.warnings else None
        self._feeds: dict[tuple[str, ...], Feed] = defaultdict(Feed)

    def observe(self, frames: Frames, taken_s: float, wants_people: bool) -> Observation:
        checked = self._observer.check_frames(frames)
        watched = self._watched if wants_people and self._watched in checked else None
        feed = self._feeds[tuple(checked)]
        earlier, sizes = feed.observation, tuple(frame.size for frame in checked.values())
        if sizes != feed.sizes or not 0 < taken_s - feed.thorough_s < THOROUGH_S:
            feed.thorough_s, earlier = taken_s, None
        observation = self._observer.observe(checked, watched, earlier)
        feed.sizes = sizes
        feed.observation = replace(observation, thumbnail=None) if watched else observation
        return observation
