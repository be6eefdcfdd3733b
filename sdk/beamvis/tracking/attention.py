"""Which frames to search, and how thoroughly. While the radios move as foreseen, most frames hold no news."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from beamvis.selector import Selector
from beamvis.vision.observer import Frames, Observation

LONGEST_GAP_S = 0.21  # between searches. Carried forward for so long, a walker's radio is a few cm out
THOROUGH_S = 0.19  # between those that also seek a hidden radio far and wide, and look at a fixed one
NO_NEWS = Observation((), {}, (), {}, 0.0, 0.0)


@dataclass
class Feed:
    """The frames that come together, from one camera or several. Each time is that of the latest."""

    frame_s: float = -math.inf
    searched_s: float = -math.inf
    thorough_s: float = -math.inf
    observation: Observation | None = None
    shapes: tuple[tuple[int, ...], ...] = ()
    """Of its frames, in whose pixels its detections are."""


class Attention:
    def __init__(self, selector: Selector) -> None:
        self._observer = selector.observer
        self._watched = selector.site.warnings.view.camera if selector.site.warnings else None
        self._feeds: dict[tuple[str, ...], Feed] = defaultdict(Feed)

    def observe(self, frames: Frames, taken_s: float, may_pass_over: bool, wants_people: bool) -> Observation:
        """`NO_NEWS` if it `may_pass_over` these frames, and the next will come soon enough."""
        checked = self._observer.check_frames(frames)
        watched = self._watched if wants_people and self._watched in checked else None
        feed = self._feeds[tuple(checked)]
        period_s, feed.frame_s = taken_s - feed.frame_s, taken_s
        next_will_do = period_s > 0 and taken_s + period_s <= feed.searched_s + LONGEST_GAP_S
        if may_pass_over and next_will_do and not watched and self._observer.are_in_place(checked):
            return NO_NEWS

        earlier, shapes = feed.observation, tuple(frame.shape for frame in checked.values())
        if shapes != feed.shapes or not 0 < taken_s - feed.thorough_s < THOROUGH_S:
            feed.thorough_s, earlier = taken_s, None
        observation = self._observer.observe(checked, watched, earlier)
        feed.searched_s, feed.shapes = taken_s, shapes
        feed.observation = replace(observation, thumbnail=None) if watched else observation
        return observation
