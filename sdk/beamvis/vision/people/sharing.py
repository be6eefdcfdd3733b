"""Searching one camera's frames for people once, on behalf of several bundles.

Each bundle calibrated the camera by itself, so their floors differ a little. They agree on the picture.
"""

import math

import numpy as np

from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.viewpoint import WAIST_M
from beamvis.vision.people.walkers import Walkers

FRESH_S = 0.35  # A people observer that has missed three looks has stopped, and another takes over.
STEPS_M = np.array([(0, 0), (0.01, 0), (0, 0.01)])  # The change of floor is differentiated over these.


class SharedWalkers:
    """The first people observer to post does the searching, for as long as it keeps posting."""

    def __init__(self) -> None:
        self._posted: tuple[WatchedView | None, Walkers] = None, Walkers.nobody(-math.inf)

    def is_searched_for(self, view: WatchedView, taken_s: float) -> bool:
        searcher, walkers = self._posted
        return searcher is not view and abs(taken_s - walkers.time_s) < FRESH_S

    def post(self, view: WatchedView, walkers: Walkers) -> None:
        self._posted = view, walkers

    def on_floor_of(self, view: WatchedView) -> Walkers:
        searcher, walkers = self._posted
        if not (searcher and len(walkers.states)):
            return walkers
        waists_px = searcher.viewpoint.project(walkers.places_m[:, None] + STEPS_M, WAIST_M) / searcher.zoom
        places_m = view.viewpoint.under(waists_px * view.zoom, WAIST_M)  # (people, 3, 2)
        jacobians = np.zeros((len(places_m), 4, 4))
        by_step = (places_m[:, 1:] - places_m[:, :1]).transpose(0, 2, 1) / STEPS_M.max()  # (people, 2, 2)
        jacobians[:, :2, :2] = jacobians[:, 2:, 2:] = by_step
        speeds = (by_step @ walkers.states[:, 2:, None])[:, :, 0]
        covariances = jacobians @ walkers.covariances @ jacobians.transpose(0, 2, 1)
        return Walkers(walkers.time_s, np.hstack([places_m[:, 0], speeds]), covariances)
