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
FADE_DB = 2.5  # no steady station loses this much in `ROUTINE_S` by moving
RIVAL_DB = 5.0  # a faded path that is still this far above the next is the best, whatever the map's errors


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
    lead_db: float
    """Of the strongest path over the next, on the map."""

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

        if leader is None:
            is_usual = self.holds(moment.started_s) and not moment.is_probed
            return self.without_readings(outlook, in_use) if is_usual else None

        above_db = moment.readings_db[leader] - clear_db.item(leader)
        if not moment.is_probed:
            return self.without_readings(outlook, in_use) if self._fits(above_db, moment) else None
        is_near_best = clear_db[leader] >= clear_db[best] - TIE_DB
        if is_near_best and (self._fits(above_db, moment) or self._is_harmless_fade(-above_db, moment)):
            return Advice(outlook, strongest(moment.readings_db, in_use))
        return None

    def _fits(self, above_db: float, moment: Moment) -> bool:
        """A reading may be about as far above the map as before, or have come nearer to it."""
        if self.offset_db is None or moment.started_s > self.until_s:
            return False
        margin_db = MISFIT_DB + (0 if moment.is_probed else SIGNAL_ERROR_DB)
        return min(self.offset_db, 0) - margin_db <= above_db <= max(self.offset_db, 0) + margin_db

    def _is_harmless_fade(self, depth_db: float, moment: Moment) -> bool:
        is_recent = moment.started_s <= self.since_s + ROUTINE_S
        return self.is_steady and is_recent and FADE_DB <= depth_db <= self.lead_db - RIVAL_DB


class RoutineSight(NamedTuple):
    """A routine at one time: its suspect then, and that suspect's map as the routine slides it."""

    routine: Routine
    suspect: Suspect
    outlook: Outlook
