"""Advice from a map of SNR. It remembers how the map has slid, and so which way a station faces."""

import math

import numpy as np

from beamvis.beam_grid import BeamGrid
from beamvis.bundle.site import Site
from beamvis.prediction import ENDS, End, Reason
from beamvis.ranking import Outlook, SnrOutputs
from beamvis.tracking.belief import Belief
from beamvis.tracking.contest import MISS_DB, Contest
from beamvis.tracking.forecast import Forecast
from beamvis.tracking.hazard import LIKELY
from beamvis.tracking.identity import Identity
from beamvis.tracking.moment import Advice, Moment
from beamvis.tracking.paths import DEPTH_DB
from beamvis.tracking.routine import Routine
from beamvis.tracking.slides import Shares, Slides
from beamvis.tracking.suspects import Sight, Suspect, SuspectKey
from beamvis.vision.compact.layout import CompactLayout

ROUNDS = (0.3, 2), (0.06, 3), (0.04, 6)
"""For each: how likely a pair must be to beat the favourite, and the most that are asked for.

The first is sparing, since reading the pair in use is free and often settles it.
"""
MAX_MISS_CHANCE = 0.25  # with more doubt left than this, a sweep is worth its cost
STOCK_MISS_DB = 2.0  # where only a sweep could settle a doubt, for a lone station that has not turned
WRONG_DB, MAX_WRONG_CHANCE = 3.0, 0.15  # without readings: how far off a beam may be, and how often
DETOUR_DB = 3.0  # behind the best with nobody in the way. Neighbouring beams are nearer
LONG_FADE_S = 1.0  # with nobody seen in the way, it may be furniture, which opens paths that the map lacks
PASSING_S = 2.0  # for which a person who was seen explains a fade. They may be standing beside the furniture
SETTLING_S = 0.1  # so long is any station allowed to have turned, since its last reading
TURNED_DEG, TURNED_CHANCE = 8.0, 0.95  # a station that is surely this far round has turned, and will again


class MapGuide:
    def __init__(self, site: Site, snr: SnrOutputs, grid: BeamGrid) -> None:
        self._snr, self._grid = snr, grid
        self._axes = _slides(site, snr, grid, "tx"), _slides(site, snr, grid, "rx")
        self._has_turned = bool(site.turning)
        self._slides: Shares = np.outer(self._axes[0].prior, self._axes[1].prior)
        self._heard_s = math.inf  # so that no time counts before the first reading
        self._short_since_s = math.inf
        self._confirmed: tuple[SuspectKey | None, float] = None, -math.inf
        """The suspect whose strongest path the readings last showed clear, and when."""

    def forecasts(self, sight: Sight, now_s: float) -> list[Forecast]:
        return [
            Forecast(one, self._snr, self._grid, self._axes, self.fade_chance(one, now_s))
            for one in sight.suspects
        ]

    def fade_chance(self, suspect: Suspect, now_s: float) -> float:
        """A person excuses a shortfall only on a path that was clear, and surely the link's, just before."""
        return suspect.hazard.imminent if self._was_lately_clear(suspect, now_s) else 0.0

    def _was_lately_clear(self, suspect: Suspect, now_s: float) -> bool:
        key, clear_s = self._confirmed
        return suspect.key == key and now_s - clear_s <= PASSING_S

    def slides_at(self, now_s: float) -> Shares:
        """What is believed of them before any reading at this time."""
        tx, rx = (axis.transition(max(now_s - self._heard_s, 0), self._has_turned) for axis in self._axes)
        return np.asarray(tx @ self._slides @ rx.T)

    def confirm(self, suspect: Suspect, now_s: float) -> None:
        """The readings show that it is the link, and that its strongest path is clear."""
        self._confirmed = suspect.key, now_s

    def remember(self, belief: Belief, now_s: float) -> None:
        self._slides, self._heard_s = belief.slides, now_s
        if suspect := belief.confirmed:
            self.confirm(suspect, now_s)
        marginals = self._slides.sum(axis=1), self._slides.sum(axis=0)
        for axis, shares, step_deg in zip(self._axes, marginals, self._grid.steps_deg, strict=True):
            is_turned = np.abs(axis.offsets) * step_deg > TURNED_DEG
            self._has_turned |= bool(axis.may_turn and shares @ is_turned > TURNED_CHANCE)

    def without_readings(self, sight: Sight, identity: Identity, in_use: int | None, now_s: float) -> Advice:
        """A station that has never been seen to turn is taken to face as it did."""
        slides = self.slides_at(now_s if self._has_turned else min(now_s, self._heard_s + SETTLING_S))
        moment = Moment(now_s)
        belief = Belief(self.forecasts(sight, now_s), identity, slides, moment, self._grid)
        contest = self._contest(belief, moment, in_use)
        pair = contest.favourite(in_use)
        outlook, (suspect, *_) = self.outlook(belief, moment), belief.likeliest
        if suspect.reason:
            return Advice(outlook, None, suspect.reason)
        if contest.chance_of_losing(pair, WRONG_DB) + identity.astray > MAX_WRONG_CHANCE:
            is_ambiguous = len(sight.suspects) > 1 or sight.crowd > 1
            return Advice(outlook, None, Reason.AMBIGUOUS if is_ambiguous else Reason.UNCERTAIN)
        return Advice(outlook, pair)

    def advise(self, belief: Belief, moment: Moment, in_use: int | None) -> Advice:
        contest, outlook = self._contest(belief, moment, in_use), self.outlook(belief, moment)
        if moment.choice is not None:
            self._short_since_s = math.inf
            return Advice(outlook, moment.choice, is_detour=contest.is_detour(moment.choice, DETOUR_DB))
        pair = contest.favourite(in_use)
        probes = self._probes(contest, moment, pair, in_use) if moment.may_probe else ()
        if not moment.readings_db:
            return Advice(outlook, None, probes=probes)

        shortfall_db = contest.shortfall_db(pair)
        if not probes:
            is_short = shortfall_db > DETOUR_DB + 2 * self._snr.spread.level_db
            is_short &= belief.fade_chance < LIKELY
            self._short_since_s = min(self._short_since_s, moment.started_s) if is_short else math.inf
        reason = belief.likeliest[0].reason
        if reason and not moment.is_probed:
            return Advice(outlook, None, reason)
        is_plain = not self._has_turned and len(belief.identity.shares) == 1
        miss_db = STOCK_MISS_DB if is_plain and not moment.is_probed else MISS_DB
        is_sure = (
            contest.is_on_measured_path(pair)
            and contest.chance_of_losing(pair, miss_db) <= MAX_MISS_CHANCE
            and shortfall_db < DEPTH_DB
            and moment.started_s < self._short_since_s + LONG_FADE_S
        )
        return Advice(
            outlook, pair if is_sure else None, probes=probes, is_detour=contest.is_detour(pair, DETOUR_DB)
        )

    def routine(self, belief: Belief, moment: Moment, advice: Advice) -> Routine | None:
        """For the next moments, if this one has left no doubt of the suspect, and any fade is a passing one.

        A station that turns needs probes for that, since a signal is too coarse to show it turning.
        """
        suspect, tx, rx, _ = belief.likeliest
        was_clear = self._was_lately_clear(suspect, moment.started_s)
        if not (belief.is_sure and was_clear) or advice.pair is None:
            return None
        if self._has_turned and not moment.is_probed:
            return None
        return Routine(
            key=suspect.key,
            slide=(self._axes[0].offsets.item(tx), self._axes[1].offsets.item(rx)),
            since_s=moment.started_s,
            is_steady=moment.is_probed and not self._has_turned and len(belief.identity.shares) == 1,
            offset_db=self._clear_offset_db(belief, moment, advice),
        )

    def _clear_offset_db(self, belief: Belief, moment: Moment, advice: Advice) -> float | None:
        """How far the best reading is above the map, if the strongest path was found clear and as mapped."""
        leader, clear_db = moment.leader, advice.outlook.snrs_db
        if advice.probes or advice.is_detour or not belief.confirmed or leader not in moment.readings_db:
            return None
        assert leader is not None and clear_db is not None
        offset_db = moment.readings_db[leader] - clear_db.item(leader)
        return offset_db if abs(offset_db) < MISS_DB else None

    def outlook(self, belief: Belief, moment: Moment) -> Outlook:
        """The likeliest map, slid; its logits also know of the fades and the readings."""
        suspect, tx, rx, fades_db = belief.likeliest
        clear_db = suspect.outlook.snrs_db
        assert clear_db is not None
        rows, columns = self._axes[0].offsets[tx], self._axes[1].offsets[rx]
        if rows or columns:
            clear_db = self._grid.slide(clear_db, rows, columns)
        now_db = clear_db - fades_db
        now_db[list(moment.readings_db)] = list(self._readings_db(moment).values())
        return Outlook(now_db * self._snr.logits_per_db, clear_db)

    def _readings_db(self, moment: Moment) -> dict[int, float]:
        """With a lost sample far below the map's floor, and finite."""
        return {pair: max(db, self._snr.floor_db - DEPTH_DB) for pair, db in moment.readings_db.items()}

    def _contest(self, belief: Belief, moment: Moment, in_use: int | None) -> Contest:
        entrants = [pair for pair in (in_use, moment.leader) if pair is not None]
        if moment.leader is not None:
            entrants += self._grid.neighbours(moment.leader)
        return Contest(belief.scenarios(), self._readings_db(moment), entrants, self._grid)

    def _probes(
        self, contest: Contest, moment: Moment, favourite: int, in_use: int | None
    ) -> tuple[int, ...]:
        least_chance, most = ROUNDS[moment.rounds]
        if moment.rounds and moment.leader is not None:
            wanted = contest.challengers(moment.leader, least_chance, most)
        else:
            wanted = [favourite, *([] if in_use is None else [in_use])]
            wanted += contest.challengers(favourite, least_chance, most)
        return tuple(dict.fromkeys(wanted))


def _slides(site: Site, snr: SnrOutputs, grid: BeamGrid, end: End) -> Slides:
    """Any radio that moves may turn."""
    assert isinstance(site.layout, CompactLayout)
    at = ENDS.index(end)
    may_turn = end in site.turning or any(r.device == end and not r.is_fixed for r in site.layout.regions)
    return Slides(
        grid.shape[at], snr.spread.beams[at], grid.steps_deg[at] if may_turn else None, end in site.turning
    )
