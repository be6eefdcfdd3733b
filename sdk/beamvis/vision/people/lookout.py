"""Turning the thumbnails of a series of observations into the people that they show."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from beamvis.vision.observer import Observation
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.people_tracker import PeopleTracker


class Lookout:
    def __init__(self, view: WatchedView) -> None:
        self._view = view
        room = view.room_picture()
        self.shape = room.shape
        """Of its thumbnails."""
        self._people = PeopleTracker(room, view.viewpoint)

    def see(self, observation: Observation, taken_s: float) -> Observation:
        """With walkers in place of its thumbnail. Whatever looks like a moving radio is no person."""
        if observation.thumbnail is None:
            return observation
        assert isinstance(observation.findings, Mapping)
        stations = [
            self._view.station_at(end, np.array(centre))
            for end in self._view.station_shapes
            for centre in observation.findings.get((self._view.camera, end), ())
        ]
        walkers = self._people.see(observation.thumbnail, stations, taken_s)
        return replace(observation, thumbnail=None, walkers=walkers)
