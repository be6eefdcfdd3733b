"""A shortcut for the usual moment, in which nothing has changed but the station's place.

For a short while after the belief has left no doubt, its map is taken to hold, slid and offset as it was.
The first reading that does not fit ends that, and the moment is weighed in full. Even then, the first round
of probes needs no weighing: it is the map's best pair, and the one in use.
"""

from typing import NamedTuple

from beamvis.beam_grid import BeamGrid
from beamvis.ranking import Outlook
from beamvis.tracking.contest import HYSTERESIS_DB, strongest
from beamvis.tracking.forecast import SIGNAL_ERROR_DB
from beamvis.tracking.moment import Advice, Moment
from beamvis.tracking.suspects import Sight, Suspect, SuspectKey

ROUTINE_S = 0.27  # less than a map's error takes to change, or a station to turn by half a beam
STEADY_S = 1.0  # the same for a steady link
OPENING_S = 0.2  # more, for which it still says what to probe first: a slow camera's next frame
TIE_DB = 0.3  # a pair this near to the best on the map may well measure higher
MISFIT_DB = 0.5  # half of the loss that probes are spent to avoid, and over three times a reading's noise


class Routine(NamedTuple):
    key: SuspectKey
    """Of the suspect."""
    slide: tuple[float, float]
    """In rows and columns."""
    since_s: float
    is_steady: bool
    """Whether probes watch over a lone station that has never turned."""
    offset_db: float | None
    """How far the readings were above that map; `None` if they did not fit it, as in a fade."""

    @property
    def until_s(self) -> float:
        return self.since_s + (STEADY_S if self.is_steady else ROUTINE_S)

    def holds(self, now_s: float) -> bool:
        return self.offset_db is not None and now_s <= self.until_s

    def suspect(self, sight: Sight, now_s: float) -> Suspect | None:
        """`None` once it has run out, or its suspect is gone or in doubt."""
        if now_s > self.until_s + OPENING_S:
            return None
        return next((one for one in sight.suspects if one.key == self.key and not one.reason), None)

    def outlook(self, suspect: Suspect, grid: BeamGrid, logits_per_db: float) -> Outlook:
        if not any(self.slide):
            return suspect.outlook
        assert suspect.outlook.snrs_db is not None
        clear_db = grid.slide(suspect.outlook.snrs_db, *self.slide)
        return Outlook(clear_db * logits_per_db, clear_db)

    def without_readings(self, outlook: Outlook, in_use: int | None) -> Advice:
        clear_db = outlook.snrs_db
        assert clear_db is not None
        best = int(clear_db.argmax())
        stays = in_use is not None and clear_db[in_use] > clear_db[best] - HYSTERESIS_DB
        return Advice(outlook, in_use if stays else best)

    def advise(self, outlook: Outlook, moment: Moment, in_use: int | None) -> Advice | None:
        """`None` if the moment must be weighed in full."""
        clear_db, leader = outlook.snrs_db, moment.leader
        assert clear_db is not None
        best = int(clear_db.argmax())
        if moment.swept or moment.is_silent:
            return None
        if leader is None and moment.may_probe:
            wanted = [best] if in_use is None else [best, in_use]
            return Advice(outlook, None, probes=tuple(dict.fromkeys(wanted)))

        if not self.holds(moment.started_s):
            return None
        if leader is not None and not self._fits(moment.readings_db[leader] - clear_db.item(leader), moment):
            return None
        if not moment.is_probed:
            return self.without_readings(outlook, in_use)
        if leader is None or clear_db[leader] < clear_db[best] - TIE_DB:
            return None
        return Advice(outlook, strongest(moment.readings_db, in_use))

    def _fits(self, above_db: float, moment: Moment) -> bool:
        """A reading may be about as far above the map as before, or have come nearer to it."""
        assert self.offset_db is not None
        margin_db = MISFIT_DB + (0 if moment.is_probed else SIGNAL_ERROR_DB)
        return min(self.offset_db, 0) - margin_db <= above_db <= max(self.offset_db, 0) + margin_db


class RoutineSight(NamedTuple):
    """A routine at one time: its suspect then, and that suspect's map as the routine slides it."""

    routine: Routine
    suspect: Suspect
    outlook: Outlook
