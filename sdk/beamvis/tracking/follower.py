"""Advice from the readings, for when there is no map of SNR, or none that fits.

It climbs to a better neighbour when the signal changes, as a radio does by itself. Whatever the cameras
suggest is tried too, which is how it finds its way back.
"""

import math
from collections.abc import Sequence

import numpy as np

from beamvis.beam_grid import BeamGrid
from beamvis.ranking import Outlook
from beamvis.tracking.moment import Advice, Moment

LOOK_DB = 0.4  # a change of signal at which the neighbours are tried: a little over a reading's noise
FALL_DB = 3.0  # below the recent level, another path may be better
SINK_DB_PER_S = 1.5  # the recent level follows the signal down no faster than a station walks away
SWEEP_S = 1.0  # for which a sweep vouches for a pair that the cameras do not suggest
STRONGEST_S = 2.0  # for which the strongest recent pair is tried again, since its fade may be over
LOGITS_PER_DB, UNREAD_LOGIT = 3.0, -20.0


class Follower:
    def __init__(self, grid: BeamGrid) -> None:
        self._grid = grid
        self._swept_s = -math.inf
        self._level_db, self._level_s = -math.inf, 0.0
        self._looked: tuple[int, float] | None = None
        """The pair whose neighbours were last tried, and its reading then."""
        self._strongest: tuple[float, float, int] | None = None
        """A recent reading, its time and its pair."""

    def hear(self, moment: Moment) -> None:
        """Call it whoever advises, so that it can take over at any time."""
        if (leader := moment.leader) in moment.readings_db and leader is not None:
            reading_db, strongest = moment.readings_db[leader], self._recent_strongest(moment.started_s)
            if not strongest or reading_db > strongest[0] - FALL_DB:
                self._strongest = reading_db, moment.started_s, leader
        if moment.swept:
            self._hear_sweep(moment)

    def _recent_strongest(self, now_s: float) -> tuple[float, float, int] | None:
        return self._strongest if self._strongest and now_s - self._strongest[1] <= STRONGEST_S else None

    def _hear_sweep(self, moment: Moment) -> None:
        self._swept_s = self._level_s = moment.started_s
        self._level_db = (
            -math.inf if moment.choice is None else moment.readings_db.get(moment.choice, -math.inf)
        )
        self._looked = None if moment.choice is None else (moment.choice, self._level_db)

    def advise(
        self, moment: Moment, in_use: int | None, outlook: Outlook, suggested: Sequence[int], believes: bool
    ) -> Advice:
        """`suggested` are the cameras' pairs, best first. Unless it `believes` them, only a sweep vouches."""
        leader, now_s = moment.leader, moment.started_s
        vouched = (
            {near for pair in suggested for near in (pair, *self._grid.neighbours(pair))}
            if believes
            else set()
        )
        is_swept = now_s - self._swept_s <= SWEEP_S
        if moment.swept:
            return Advice(self._by_readings(outlook, moment), leader, is_detour=leader not in vouched)
        if leader is None:
            strongest = self._recent_strongest(now_s)
            own = [pair for pair in (in_use, strongest and strongest[2]) if pair is not None]
            wanted = [*own, *suggested] if is_swept or suggested else []
            return Advice(outlook, None, probes=tuple(dict.fromkeys(wanted)) if moment.may_probe else ())

        reading_db = moment.readings_db[leader]
        level_db = self._level_db - SINK_DB_PER_S * (now_s - self._level_s)
        is_vouched = leader in vouched or (is_swept and moment.is_probed)
        holds = is_vouched and reading_db > level_db - FALL_DB
        probes = self._neighbours_to_try(moment, leader) if moment.may_probe and is_vouched else ()
        if holds:
            self._level_db, self._level_s = max(level_db, reading_db), now_s
        if not moment.is_probed:  # the signal only says whether the cameras may go on
            return Advice(outlook, suggested[0] if holds else None)
        if not probes:
            self._looked = (leader, reading_db) if self._has_changed(leader, reading_db) else self._looked
        pair = leader if holds else None
        return Advice(
            self._by_readings(outlook, moment), pair, probes=probes, is_detour=leader not in vouched
        )

    def _has_changed(self, pair: int, reading_db: float) -> bool:
        return not (self._looked and self._looked[0] == pair and abs(reading_db - self._looked[1]) < LOOK_DB)

    def _neighbours_to_try(self, moment: Moment, leader: int) -> tuple[int, ...]:
        if not self._has_changed(leader, moment.readings_db[leader]):
            return ()
        return tuple(pair for pair in self._grid.neighbours(leader) if pair not in moment.readings_db)

    def _by_readings(self, outlook: Outlook, moment: Moment) -> Outlook:
        if (leader := moment.leader) is None:
            return outlook
        logits = np.full(len(outlook.logits), UNREAD_LOGIT, np.float32)
        if math.isfinite(best_db := moment.readings_db.get(leader, -math.inf)):
            for pair, reading_db in moment.readings_db.items():
                logits[pair] = max((reading_db - best_db) * LOGITS_PER_DB, UNREAD_LOGIT)
        logits[leader] = 0
        return outlook._replace(logits=logits)
