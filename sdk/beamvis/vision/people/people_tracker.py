"""From one camera's thumbnails to the people who walk in its view.

It keeps a picture of the room without them, the last thumbnail in grey, and a few numbers for each person.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.vision.people.background import Background
from beamvis.vision.people.foreground import Foreground, fill
from beamvis.vision.people.person_detector import CLAIMED, PersonDetector
from beamvis.vision.people.silhouettes import Silhouettes, measure
from beamvis.vision.people.viewpoint import WAIST_M, Array, Viewpoint
from beamvis.vision.people.walkers import Walkers

MAX_PEOPLE = 24
# More foreground than this share of the picture is no crowd, but a lamp that was switched.
MAX_FOREGROUND = 0.4
ALL = 0.999  # This is a share of 1, with room for rounding.
# A body is measured if foreground fills the first share of it. It counts as still there if foreground that
# nothing else explains fills the second.
MIN_FILLED, MIN_SHOWN = 0.3, 0.15
HIDDEN_S = 0.5  # Somebody who does not show is carried forward for this long.
CONFIRMED_S = 0.09  # A newcomer must show for this long, which noise seldom does.
SAME_PERSON_M = 0.3  # Two people cannot be nearer than this, so such tracks are merged.

# These are a measured waist's standard deviations. The second grows on the floor as the view gets flatter.
SIDE_ERROR_M, HEIGHT_ERROR_M = 0.025, 0.04
# Those errors grow by these multiples of themselves for a person who is wholly obscured.
OBSCURED_SIDE, OBSCURED_HEIGHT = 2.0, 3.0
# A newcomer's errors are this many times as large, since the first fit starts from a rough place.
NEWCOMER_ERROR = 2.0

# This share of a body's pixels must change for it to have moved. A patch of light changes none.
STIRRED = 0.03
MOVED_M = 0.3  # A waist has moved once it is this far from its last rest, across the line of sight.
SCENERY_S, STANDING_S = 1.0, 30.0
"""A still thing becomes furniture after the first time if it never moved, or the second if it did."""
# It becomes furniture after this time if its head and feet are less filled than this share, since somebody
# has put it down.
PUT_DOWN_S, MIN_ENDS_FILLED = 2.0, 0.25

shared_newcomers = lru_cache(maxsize=8)(PersonDetector)


@dataclass
class Presence:
    first_s: float
    shown_s: float
    rest_px: Array
    """Where the waist was when it last moved."""
    furniture_s: float
    """When it becomes furniture, unless it moves."""
    moved_s: float = -np.inf
    changed: float = 0.0
    """The sum of its silhouettes' `changed` shares since it last moved."""

    def is_person(self, now_s: float) -> bool:
        has_stirred = self.changed > STIRRED or self.moved_s > -np.inf
        return has_stirred and self.shown_s - self.first_s >= CONFIRMED_S and now_s < self.furniture_s

    def see(self, seen: Silhouettes, at: int, now_s: float) -> None:
        self.shown_s = now_s
        self.changed += seen.changed[at]
        if math.dist(seen.waists_px[at], self.rest_px) > MOVED_M * seen.px_per_m[at]:
            if self.changed > STIRRED:
                self.moved_s, self.furniture_s = now_s, now_s + STANDING_S
            self.rest_px, self.changed = seen.waists_px[at], 0.0
        elif now_s > max(self.moved_s, self.first_s) + PUT_DOWN_S and seen.ends_filled[at] < MIN_ENDS_FILLED:
            self.furniture_s = now_s


class PeopleTracker:
    def __init__(self, room: Frame, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        self._background = Background(room)
        self._grey = cv2.cvtColor(room, cv2.COLOR_BGR2GRAY)
        self._newcomers = shared_newcomers(viewpoint, (room.shape[1], room.shape[0]))
        self._walkers = Walkers.nobody(-np.inf)
        self._presences: list[Presence] = []
        """One for each of the walkers."""

    def see(self, thumbnail: Frame, stations: Sequence[Array], taken_s: float) -> Walkers:
        """`stations` are polygons. A thumbnail that is no newer than the last changes nothing."""
        if taken_s > self._walkers.time_s:
            relit = self._background.relight(thumbnail)
            mask = self._background.foreground(relit)
            if np.count_nonzero(mask) > MAX_FOREGROUND * mask.size:
                mask[:] = 0
            before, self._grey = self._grey, cv2.cvtColor(relit, cv2.COLOR_BGR2GRAY)
            foreground = Foreground(mask, cast(Frame, cv2.absdiff(self._grey, before)), stations)
            self._carry_forward(taken_s)
            self._add_newcomers(foreground, self._follow(foreground))
            if self._background.is_due(taken_s):
                self._background.follow(relit, self._room_mask(foreground), taken_s)
        return self._people()

    def _people(self) -> Walkers:
        now_s = self._walkers.time_s
        return self._walkers.only([presence.is_person(now_s) for presence in self._presences])

    def _carry_forward(self, taken_s: float) -> None:
        self._keep([taken_s - presence.shown_s <= HIDDEN_S for presence in self._presences])
        self._walkers = self._walkers.at(taken_s) if self._presences else Walkers.nobody(taken_s)
        places_m = self._walkers.places_m.tolist()
        self._keep(
            [
                all(math.dist(place_m, older_m) >= SAME_PERSON_M for older_m in places_m[:at])
                for at, place_m in enumerate(places_m)
            ]
        )

    def _keep(self, kept: list[bool]) -> None:
        self._walkers, self._presences = self._walkers.only(kept), list(compress(self._presences, kept))

    def _follow(self, foreground: Foreground) -> Array:
        """Measure the known people and update their filters. It returns the waists that were found, (people,
        2).
        """
        expected_px = self._viewpoint.project(self._walkers.places_m, WAIST_M)
        if not self._presences:
            return expected_px
        seen = measure(foreground, self._viewpoint, expected_px, np.zeros((0, 2)))
        is_found = (seen.filled > MIN_FILLED) & (seen.body_obscured < ALL)
        self._walkers = self._walkers.corrected(*self._on_the_floor(seen), is_found)

        now_s = self._walkers.time_s
        for at in np.flatnonzero(is_found & (seen.shown > MIN_SHOWN)).tolist():
            self._presences[at].see(seen, at, now_s)
        return np.asarray(seen.waists_px[is_found])

    def _add_newcomers(self, foreground: Foreground, known_px: Array) -> None:
        rough_px = self._newcomers.find(foreground, known_px, MAX_PEOPLE - len(self._presences))
        if len(rough_px):
            seen = measure(foreground, self._viewpoint, rough_px, known_px)
            places_m, errors = self._on_the_floor(seen)
            self._walkers = self._walkers.joined_by(places_m, NEWCOMER_ERROR**2 * errors)
            now_s = self._walkers.time_s
            self._presences += [
                Presence(now_s, now_s, waist_px, now_s + SCENERY_S) for waist_px in seen.waists_px
            ]

    def _on_the_floor(self, seen: Silhouettes) -> tuple[Array, Array]:
        """Places in metres, (people, 2), and their covariances, (people, 2, 2)."""
        reaches = self._viewpoint.reaches(seen.waists_px)
        side_m = SIDE_ERROR_M * (1 + OBSCURED_SIDE * seen.body_obscured)
        away_m = (HEIGHT_ERROR_M * (1 + OBSCURED_HEIGHT * seen.ends_obscured))[:, None] * reaches
        errors = side_m[:, None, None] ** 2 * np.eye(2) + away_m[:, :, None] * away_m[:, None, :]
        return reaches * (self._viewpoint.height_m - WAIST_M), errors

    def _room_mask(self, foreground: Foreground) -> Frame:
        """All but people and stations, which would otherwise fade into the room while they stand."""
        is_room = 1 - foreground.stations
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * CLAIMED
        waists_px = self._viewpoint.project(self._people().places_m, WAIST_M)
        for waist_px, outline in zip(waists_px, self._viewpoint.outlines(waists_px), strict=True):
            fill(is_room, waist_px + corners @ outline.T, 0)
        return is_room
