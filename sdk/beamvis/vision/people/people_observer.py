"""Turning the thumbnails of a series of observations into the people that they show."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from beamvis.vision.observer import Observation
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.people_tracker import PeopleTracker
from beamvis.vision.people.sharing import SharedWalkers
from beamvis.vision.people.walkers import Walkers

# This gives ten searches a second. A walker goes 15 cm between them, which mean shift can follow.
PERIOD_S = 0.09


class PeopleObserver:
    def __init__(
        self, view: WatchedView, period_s: float = PERIOD_S, shared: SharedWalkers | None = None
    ) -> None:
        self._shared = shared or SharedWalkers()
        self._is_in_place = True
        """Whether the camera is where its survey had it. Otherwise its picture is not another bundle's."""
        self._period_s = period_s
        self._walkers = Walkers.nobody(-math.inf)
        self._view = view
        room = view.room_picture()
        self.shape = room.shape
        """The shape of its thumbnails: (height, width, 3)."""
        self._people = PeopleTracker(room, view.viewpoint)

    def is_due(self, taken_s: float) -> bool:
        return taken_s >= self._walkers.time_s + self._period_s and not self._is_served(taken_s)

    def _is_served(self, taken_s: float) -> bool:
        return self._is_in_place and self._shared.is_searched_for(self._view, taken_s)

    def see(self, observation: Observation, taken_s: float) -> Observation:
        """The observation with walkers in place of its thumbnail. No moving radio counts as a person."""
        if (camera := self._view.camera) in observation.offsets:
            offset = observation.offsets[camera]
            self._is_in_place = offset is not None and offset.is_in_place
        if observation.walkers is None and self._is_served(taken_s):
            return replace(observation, thumbnail=None, walkers=self._shared.on_floor_of(self._view))
        if observation.thumbnail is None:
            return observation
        if not self.is_due(taken_s):
            return replace(observation, thumbnail=None, walkers=self._walkers)
        assert isinstance(observation.findings, Mapping)
        stations = [
            self._view.station_at(end, np.array(centre))
            for end in self._view.station_shapes
            for centre in observation.findings.get((self._view.camera, end), ())
        ]
        self._walkers = self._people.see(observation.thumbnail, stations, taken_s)
        if self._is_in_place:
            self._shared.post(self._view, self._walkers)
        return replace(observation, thumbnail=None, walkers=self._walkers)
