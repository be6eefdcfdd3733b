"""Whose advice to take at each moment: the map's while it fits the readings, and else the follower's."""

import math
from dataclasses import dataclass

import numpy as np

from beamvis.beam_grid import BeamGrid
from beamvis.prediction import Blockage, Reason
from beamvis.ranking import Outlook
from beamvis.selector import Selector
from beamvis.tracking.belief import Belief
from beamvis.tracking.checks import SILENT_AUDIT_S, Audits, Scout, SignalScale
from beamvis.tracking.detours import Detours
from beamvis.tracking.follower import Follower
from beamvis.tracking.forecast import Forecast
from beamvis.tracking.hazard import LIKELY
from beamvis.tracking.identity import Identity
from beamvis.tracking.map_guide import MAX_WRONG_CHANCE, MapGuide
from beamvis.tracking.moment import Advice, Moment
from beamvis.tracking.routine import ROUTINE_S, Routine, RoutineSight
from beamvis.tracking.slides import Shares
from beamvis.tracking.suspects import Sight, Suspect, SuspectKey

MAX_ASTRAY = 0.5
DETOUR_S = 0.25  # for which a probed detour stands without further readings: half of a usual fade
TROUBLE_S = 1.0  # for which readings that contradicted the cameras stand, if no more come
LOOK_AHEAD_S = 0.3  # before a fade, its detour is measured. Any earlier, and that reading is old when needed
POSSIBLE = 0.1  # with this probability from the camera, a detour that the readings chose is a blockage
SUGGESTED, SUGGESTED_LOGITS = 3, -2.3  # of each suspect's pairs, the most; and a tenth as likely as its best


@dataclass
class MomentState:
    """A moment, with all that was believed before it, so that its readings can be weighed together."""

    moment: Moment
    sight: Sight
    identity: Identity
    routine: RoutineSight | None = None
    """For as long as the moment is one."""
    prior: tuple[list[Forecast], Shares] | None = None
    """The forecasts and the slides, once the moment has had to be weighed in full."""
    scout: int | None = None
    is_surprised: bool = False


class Adviser:
    def __init__(self, selector: Selector, audit_s: float) -> None:
        site = selector.site
        self._audit_s = audit_s
        self._site, self._ranker = site, selector.ranker
        self._grid = BeamGrid(site.pairs, site.codebooks)
        self._guide = MapGuide(site, site.snr, self._grid) if site.snr else None
        self._follower, self._scout = Follower(self._grid), Scout(self._grid)
        self._detours = Detours(self._grid)
        self._audits, self._scale = Audits(), SignalScale()
        self._identity, self._identity_s = Identity({}), -math.inf
        self._last: tuple[Moment, Advice] | None = None
        self._routine: Routine | None = None
        self._has_swept = False
        self._checked_s = -math.inf
        """When a sweep or a detour last tested a place that the cameras were sure of."""
        self.is_uncertain = False
        """Whether the tracker's last answer was that."""
        self.in_use: int | None = None

    @property
    def likeliest_key(self) -> SuspectKey:
        shares = self._identity.shares
        return max(shares, key=shares.__getitem__, default=())

    def begin(self, sight: Sight, now_s: float) -> MomentState:
        return MomentState(
            Moment(now_s), sight, self._identity_at(sight, now_s), self._routine_at(sight, now_s)
        )

    def as_snr_db(self, state: MomentState, signal_db: float) -> float | None:
        """Without a map there is no scale to bring it to, and only its changes count."""
        if not self._guide:
            return signal_db
        if state.sight.suspects:
            likeliest = max(state.sight.suspects, key=lambda suspect: state.identity.shares[suspect.key])
            assert likeliest.outlook.snrs_db is not None
            if self._guide.fade_chance(likeliest, state.moment.started_s) < LIKELY:
                self._scale.learn(signal_db, float(likeliest.outlook.snrs_db.max()))
        return self._scale.snr_db(signal_db)

    def take_in(self, state: MomentState) -> Advice:
        """Learn from all that the moment holds so far, in place of what it held before."""
        moment = state.moment
        self._follower.hear(moment)
        self._detours.hear(moment)
        if moment.swept:
            self._has_swept = True
            self._audits.hear_sweep(moment.started_s)
        advice = self._by_routine(state) or self._weigh(state)
        if not moment.has_evidence:
            if moment.is_silent and self._audits.is_due(moment.started_s, SILENT_AUDIT_S):
                self._last = moment, Advice(advice.outlook, None)
            return advice

        is_sure_of_place = any(not suspect.reason for suspect in state.sight.suspects)
        is_check = is_sure_of_place and (advice.is_detour or (moment.swept and not self._site.turning))
        self._checked_s = moment.started_s if is_check else -math.inf
        needs_audits = not (self._guide and (moment.is_probed or self._has_swept))
        is_audit_due = needs_audits and self._audits.is_due(moment.started_s, self._audit_s)
        if (state.is_surprised or is_audit_due) and not moment.swept:
            advice = Advice(advice.outlook, None)
        self._last = moment, advice
        return advice

    def hear_scout(self, state: MomentState, reading_db: float) -> None:
        if state.routine:
            outlook = state.routine.outlook
        elif self._guide and (belief := self._belief(state)):
            outlook = self._guide.outlook(belief, state.moment)
        else:
            return
        assert state.scout is not None and outlook.snrs_db is not None
        state.is_surprised = self._scout.is_surprising(state.scout, reading_db, outlook.snrs_db)

    def between_moments(self, sight: Sight, now_s: float) -> Advice:
        """From the cameras, unless the last readings were against them."""
        identity = self._identity_at(sight, now_s)
        if self._last:
            moment, advice = self._last
            age_s = now_s - moment.started_s
            if advice.pair is not None and advice.is_detour and moment.is_probed and age_s <= DETOUR_S:
                return advice
            if sight.suspects and (advice.pair is None or advice.is_detour) and age_s <= TROUBLE_S:
                return Advice(advice.outlook, None)
        if not sight.suspects:
            return Advice(self._blank(), None, Reason.NOT_SEEN)
        if (usual := self._routine_at(sight, now_s)) and usual.routine.holds(now_s):
            return usual.routine.without_readings(usual.outlook, self.in_use)
        if self._guide:
            return self._guide.without_readings(sight, identity, self.in_use, now_s)
        return self._by_logits(sight, identity)

    def is_steady(self, now_s: float) -> bool:
        """Whether probes go on confirming a lone station that has never turned."""
        if not (self._routine and self._routine.is_steady and self._last):
            return False
        moment, _ = self._last
        return moment.is_probed and now_s <= moment.started_s + ROUTINE_S

    def is_overruled(self, now_s: float) -> bool:
        if not self._last or now_s - self._checked_s > TROUBLE_S:
            return False
        return self._last[1].is_detour or self.is_uncertain

    def blockage(self, sight: Sight, now_s: float) -> Blockage | None:
        """Each suspect counts by its chance of being the link."""
        shares, astray = self._identity_at(sight, now_s)
        in_view = 1 - astray if sight.crowd > 1 else 1  # among look-alikes, the peer may be the hidden one
        chances = [in_view * shares[suspect.key] * suspect.hazard.probability for suspect in sight.suspects]
        if (probability := sum(chances)) < POSSIBLE:
            return None
        suspect = sight.suspects[int(np.argmax(chances))]
        in_s, outlook = suspect.hazard.in_s, suspect.outlook
        if self._last and (moment := self._last[0]).has_evidence and now_s - moment.started_s <= DETOUR_S:
            advice = self._last[1]
            outlook = advice.outlook  # it knows which way the station faces
            if advice.is_detour and self._guide and astray <= MAX_ASTRAY:
                in_s, probability = 0.0, 1.0
        if probability < LIKELY:
            return None
        pair = None if outlook.snrs_db is None else self._detours.best(outlook.snrs_db, now_s)
        detour = None if pair is None else self._ranker.candidates(outlook, [pair])[0]
        return Blockage(in_s, min(probability, 1.0), detour)

    def _identity_at(self, sight: Sight, now_s: float) -> Identity:
        self._identity = self._identity.after(max(now_s - self._identity_s, 0), sight)
        self._identity_s = max(now_s, self._identity_s)
        return self._identity

    def _routine_at(self, sight: Sight, now_s: float) -> RoutineSight | None:
        routine, snr = self._routine, self._site.snr
        if routine and snr and (suspect := routine.suspect(sight, now_s)):
            return RoutineSight(routine, suspect, routine.outlook(suspect, self._grid, snr.logits_per_db))
        return None

    def _by_routine(self, state: MomentState) -> Advice | None:
        if state.routine and self._guide:
            (routine, suspect, outlook), moment = state.routine, state.moment
            if advice := routine.advise(outlook, moment, self.in_use):
                if moment.is_probed and advice.pair is not None:
                    self._guide.confirm(suspect, moment.started_s)
                return self._with_scout(state, self._with_detour(moment, suspect, advice))
        state.routine = None
        return None

    def _weigh(self, state: MomentState) -> Advice:
        moment, guide, belief = state.moment, self._guide, self._belief(state)
        map_fits = belief is not None and belief.identity.astray <= MAX_ASTRAY
        if guide and belief and map_fits:
            advice = guide.advise(belief, moment, self.in_use)
            advice = self._with_scout(state, self._with_detour(moment, belief.likeliest[0], advice))
        else:
            advice = self._follow(state)
        if moment.has_evidence:
            self._routine = None
            # A signal alone could never clear a doubt that it had raised, so that is not remembered.
            can_be_cleared = advice.pair is not None or moment.is_probed or self._has_swept
            if guide and belief and can_be_cleared:
                guide.remember(belief, moment.started_s)
                self._identity = belief.identity
                self._routine = guide.routine(belief, moment, advice) if map_fits else None
        return advice

    def _belief(self, state: MomentState) -> Belief | None:
        if not (self._guide and state.sight.suspects):
            return None
        if not state.prior:
            now_s = state.moment.started_s
            state.prior = self._guide.forecasts(state.sight, now_s), self._guide.slides_at(now_s)
        forecasts, slides = state.prior
        return Belief(forecasts, state.identity, slides, state.moment, self._grid)

    def _with_detour(self, moment: Moment, suspect: Suspect, advice: Advice) -> Advice:
        """Just before a foreseen fade, the way round it is measured too."""
        hazard, clear_db = suspect.hazard, advice.outlook.snrs_db
        if moment.rounds or not moment.may_probe or hazard.probability < LIKELY or hazard.in_s > LOOK_AHEAD_S:
            return advice
        assert clear_db is not None
        pair = self._detours.best(clear_db, moment.started_s)
        if pair is None or pair in advice.probes or self._detours.is_measured(pair, moment.started_s):
            return advice
        return advice._replace(probes=(*advice.probes, pair))

    def _with_scout(self, state: MomentState, advice: Advice) -> Advice:
        if state.moment.rounds or not state.moment.may_probe:
            return advice
        scout = self._scout.send()
        if scout is None or scout in advice.probes:
            return advice
        state.scout = scout
        return advice._replace(probes=(*advice.probes, scout))

    def _follow(self, state: MomentState) -> Advice:
        """For a bundle with no map, whose logits are all that there is; or one whose map has failed."""
        has_no_map = self._guide is None
        suspects = sorted(state.sight.suspects, key=lambda suspect: -state.identity.shares[suspect.key])
        suggested = []
        for suspect in suspects:
            logits = suspect.outlook.logits
            leading = np.argsort(-logits)[: SUGGESTED if has_no_map else 1].tolist()
            suggested += [pair for pair in leading if logits[pair] - logits[leading[0]] >= SUGGESTED_LOGITS]
        if has_no_map and suspects and not state.moment.is_probed:
            blind = self._by_logits(state.sight, state.identity)
            suggested = [] if blind.pair is None else [blind.pair, *suggested]

        believes = has_no_map and not self._site.turning and not any(suspect.reason for suspect in suspects)
        outlook = suspects[0].outlook if suspects else self._blank()
        advice = self._follower.advise(state.moment, self.in_use, outlook, suggested, believes)
        return advice if suspects else advice._replace(reason=Reason.NOT_SEEN)

    def _by_logits(self, sight: Sight, identity: Identity) -> Advice:
        """Without SNR, nothing says what a wrong suspect would cost, so nearly all must agree."""
        likeliest = max(sight.suspects, key=lambda suspect: identity.shares[suspect.key])
        pair = self._ranker.choose(likeliest.outlook, self.in_use)
        others = [suspect for suspect in sight.suspects if self._ranker.choose(suspect.outlook, pair) != pair]
        if sum(identity.shares[suspect.key] for suspect in others) + identity.astray > MAX_WRONG_CHANCE:
            return Advice(likeliest.outlook, None, Reason.AMBIGUOUS)
        if likeliest.reason or self._site.turning:
            return Advice(likeliest.outlook, None, likeliest.reason or Reason.UNCERTAIN)
        return Advice(likeliest.outlook, pair)

    def _blank(self) -> Outlook:
        return Outlook(np.zeros(len(self._site.pairs), np.float32), None)
