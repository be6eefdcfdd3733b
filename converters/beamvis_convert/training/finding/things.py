"""The things in one camera's view that could be the station, and their tracks over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

Array = NDArray[np.float64]
Numbers = NDArray[np.intp]

MAX_STEP_S = 0.7  # After a longer time than this, a walker has moved by more than their own width.
MAX_STEP = 1.0  # A track's next box has its sides within so many of its sizes, taken together.


@dataclass(frozen=True)
class Things:
    """Sightings, in the order of time."""

    times_s: Array
    """The time of each moment. Shape (moments,)."""
    moments: Numbers
    """(things,): the moment at which each was seen."""
    boxes: Array
    """Each thing's box, as x0, y0, x1 and y1 in pixels. Shape (things, 4)."""
    looks: Array
    """(things, features): its colour and contrast, as logarithms. A detector's boxes have no features."""

    @classmethod
    def of(cls, times_s: ArrayLike, by_moment: Sequence[Array]) -> "Things":
        """Each moment has (things, 4 + features): a box, and then its look."""
        moments = np.repeat(np.arange(len(by_moment)), list(map(len, by_moment)))
        rows = np.concatenate(by_moment)
        return cls(np.asarray(times_s, float), moments, rows[:, :4], rows[:, 4:])

    @property
    def has_looks(self) -> bool:
        return bool(self.looks.shape[1])

    @property
    def seen_s(self) -> Array:
        """The time at which each thing was seen. Shape (things,)."""
        return self.times_s[self.moments]

    @property
    def centres(self) -> Array:
        """The middle of each box, in pixels. Shape (things, 2)."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sizes(self) -> Array:
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @cached_property
    def tracks(self) -> Numbers:
        """(things,): a number that mutual nearest neighbours in successive moments share."""
        tracks, sides = np.arange(len(self.moments)), np.sqrt(self.sizes.prod(axis=1))
        starts = np.searchsorted(self.moments, np.arange(len(self.times_s) + 1))
        for moment in np.flatnonzero(np.diff(self.times_s) <= MAX_STEP_S):
            before, after = (np.arange(starts[at], starts[at + 1]) for at in (moment, moment + 1))
            if not (len(before) and len(after)):
                continue
            steps = cdist(self.boxes[before], self.boxes[after]) / np.minimum.outer(
                sides[before], sides[after]
            )
            nearest = steps.argmin(axis=1)  # (before,)
            is_mutual = steps.argmin(axis=0)[nearest] == np.arange(len(before))
            is_linked = is_mutual & (steps.min(axis=1) < MAX_STEP)
            tracks[after[nearest[is_linked]]] = tracks[before[is_linked]]
        return tracks

    def sum_along_tracks(self, values: Array, within_s: float) -> Array:
        """From (things,) to (things,): a moving sum over each one's own track."""
        seen_s = self.seen_s - self.times_s[0]
        keys = self.tracks * (seen_s.max() + 3 * within_s) + seen_s  # They lay the tracks end to end.
        order = keys.argsort()
        sums = np.append(0, values[order].cumsum())
        first = keys[order].searchsorted(keys - within_s, side="left")
        last = keys[order].searchsorted(keys + within_s, side="right")
        return np.asarray(sums[last] - sums[first])

    def best_of_each_moment(self, scores: Array, among: NDArray[np.bool_]) -> Numbers:
        """For each moment, the number of the thing with the highest score `among` those that are marked."""
        ranked = np.flatnonzero(among)[np.argsort(-scores[among], kind="stable")]
        return ranked[np.unique(self.moments[ranked], return_index=True)[1]]
