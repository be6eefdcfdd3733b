"""One link's memory: from frames and readings over time to probes and beams."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, Blockage, Candidate, End, Pair, Prediction, Reason
from beamvis.selector import Selector
from beamvis.tracking.adviser import Adviser, MomentState
from beamvis.tracking.checks import AUDIT_S
from beamvis.tracking.moment import Advice
from beamvis.tracking.scene import Scene
from beamvis.tracking.suspects import SuspectKey
from beamvis.vision.observer import Frames, Observation

MOMENT_S = 0.02  # readings this close together are of one channel. A fade takes longer to come
PROBED_S = 0.25  # for which a slow exchange of probes still says something of the present
BACKWARD_S = 0.25  # a question about a time this much earlier than the last means that the clock stepped back
LATEST_S = 2.0  # and so does a frame or reading this late. A less late one is passed over
NUMBER, INTEGER = (float, Real), (int, Integral)  # the first spares the slow check of an abstract class
MAX_DB = 1000.0  # either way. No scale of signal reaches it


class BeamTracker:
    """Chooses beams ahead of the motion, and confirms them with a few readings. See docs/tracker.md.

    Times are seconds on any one clock of the caller's. It reads none itself, and does no I/O. Several
    trackers may share a selector; each is for one thread at a time.

    audit_s: how often it asks for a sweep, if it has nothing else to hold its readings against.
    scene: one that is shown the frames by somebody else, for several links at once.
    """

    def __init__(self, selector: Selector, *, audit_s: float = AUDIT_S, scene: Scene | None = None) -> None:
        if not isinstance(selector, Selector):
            raise BeamvisError(f"expected a BeamSelector, found {selector!r}")
        if not (isinstance(audit_s, int | float) and audit_s > 0):
            raise BeamvisError(f"expected a number of seconds above 0 for audit_s, found {audit_s!r}")
        self.selector = selector
        self._steered = [beam is not None for beam in selector.site.pairs[0]]
        self._audit_s = audit_s
        self._scene = scene or Scene(selector)
        self._start_over()

    def _start_over(self) -> None:
        self._adviser = Adviser(self.selector, self._audit_s)
        self._state: MomentState | None = None
        self._advice: Advice | None = None
        self._asked_in_round: int | None = None
        """While an exchange of probes goes on: how many rounds had been heard when it last asked."""
        self._exchanged_s = -math.inf
        """When it last had an answer to its probes, however long after their moment began."""
        self._latest_s = -math.inf

    def _forget(self) -> None:
        self._scene.forget()
        self._start_over()

    def see(self, frame: Frames | Observation, taken_s: float) -> None:
        """Frames as for `BeamSelector.predict`, or its `observe` of them, and when they were taken."""
        taken_s = _check_time("taken_s", taken_s)
        if isinstance(frame, Observation):
            observation = frame
        else:
            observation = self._scene.look(frame, taken_s, self._adviser.is_steady(taken_s))
        if not self._scene.accepts(observation):
            raise BeamvisError("expected an observation from this tracker's bundle, found another's")
        if taken_s < self._scene.last_taken_s(observation) - LATEST_S:
            self._forget()
        self._latest_s = max(self._latest_s, taken_s)
        self._scene.see(observation, taken_s)

    def see_boxes(self, boxes: Mapping[str, Mapping[End, Sequence[float]]], taken_s: float) -> None:
        """Your own detector's boxes, as for `BeamSelector.predict_from_boxes`."""
        self.see(self.selector.observe_boxes(boxes), taken_s)

    def probes(self, now_s: float) -> tuple[Candidate, ...]:
        """The pairs worth measuring next, for `hear`; none once it is satisfied, or would rather sweep."""
        now_s = _check_time("now_s", now_s)
        self._note_time(now_s, BACKWARD_S)
        was_answered = self._state and self._asked_in_round not in (None, self._state.moment.rounds)
        state = self._state if self._state and was_answered else self._state_at(now_s)
        if was_answered:
            self._exchanged_s = now_s
        if not state.moment.is_probed:
            state.moment.is_probed = True
            self._advice = self._adviser.take_in(state)
        assert self._advice
        self._asked_in_round = state.moment.rounds if self._advice.probes else None
        outlook, probes = self._advice.outlook, self._advice.probes
        return self.selector.ranker.candidates(outlook, probes) if probes else ()

    def hear(self, readings: Mapping[Pair, float | None], now_s: float, *, swept: bool = False) -> None:
        """SNR in dB on the survey's scale, by (tx beam, rx beam). NaN or `None` is a lost sample.

        `swept` says that the radios swept, and that the best of these is their choice.
        """
        if not isinstance(readings, Mapping):
            raise BeamvisError(f"expected readings as {{(tx_beam, rx_beam): dB}}, found {readings!r}")
        levels_db = {self._check_pair(pair): _check_level(level) for pair, level in readings.items()}
        if not (state := self._state_to_hear(_check_time("now_s", now_s))):
            return
        numbers, moment = self.selector.ranker.numbers, state.moment
        known = {numbers[pair]: level for pair, level in levels_db.items() if pair in numbers}
        scouted_db = None if swept or state.scout is None else known.pop(state.scout, None)
        moment.readings_db.update(known)
        moment.rounds += 1
        if swept:
            best = max(levels_db, key=levels_db.__getitem__, default=None)
            moment.swept = True
            moment.choice = numbers.get(best) if best and levels_db[best] > -math.inf else None
        if scouted_db is not None:
            self._adviser.hear_scout(state, scouted_db)
            state.scout = None
        self._reconsider(state)

    def hear_signal(self, pair: Pair, signal_db: float | None, now_s: float, *, swept: bool = False) -> None:
        """A stock radio's signal on the pair in use, on any fixed scale of dB, if it has one.

        `swept` says that the pair is the radios' own choice.
        """
        number = self.selector.ranker.numbers.get(self._check_pair(pair))
        level_db = _check_level(signal_db)
        if not (state := self._state_to_hear(_check_time("now_s", now_s))):
            return
        if swept:
            state.moment.swept, state.moment.choice = True, number
        state.moment.is_silent = level_db == -math.inf
        if number is not None and level_db > -math.inf:
            snr_db = self._adviser.as_snr_db(state, level_db)
            if snr_db is not None:
                state.moment.readings_db[number] = snr_db
        self._reconsider(state)

    def predict(self, now_s: float, *, current: Candidate | None = None) -> Prediction:
        """The beams for now, or a decline. `current` stays first through a near tie, as for the selector."""
        now_s = _check_time("now_s", now_s)
        kept = self.selector.number_of(current)
        self._note_time(now_s, BACKWARD_S)
        ends_exchange = self._asked_in_round is not None or now_s <= self._exchanged_s + MOMENT_S
        state = self._state_within(now_s, PROBED_S if ends_exchange else MOMENT_S)
        self._asked_in_round = None
        if state and self._advice and state.moment.has_evidence:
            sight, advice = state.sight, self._advice
        else:
            sight = self._scene.at(now_s)
            advice = self._adviser.between_moments(sight, now_s)

        self._adviser.is_uncertain = advice.pair is None and advice.reason is Reason.UNCERTAIN
        if advice.pair is None:
            return self._scene.prediction((), advice.reason, sight.unseen)
        ranker = self.selector.ranker
        pair = kept if kept is not None and ranker.choose(advice.outlook, kept) == kept else advice.pair
        self._adviser.in_use = pair
        return self._scene.prediction(ranker.rank(advice.outlook, pair), None, sight.unseen)

    def blockage(self, now_s: float) -> Blockage | None:
        """A warning, if somebody is more likely than not to block the link soon. See docs/blockage.md."""
        now_s = _check_time("now_s", now_s)
        self._note_time(now_s, BACKWARD_S)
        return self._adviser.blockage(self._scene.at(now_s), now_s) if self.selector.site.warnings else None

    def is_overruled(self, now_s: float) -> bool:
        """Whether it is on a detour from the cameras' pair, or cannot square them with the last sweep."""
        return self._adviser.is_overruled(_check_time("now_s", now_s))

    @property
    def own_tracks(self) -> SuspectKey:
        """The keys of the scene's tracks that it now takes for its link's moving radios."""
        return self._adviser.likeliest_key

    def _note_time(self, time_s: float, backward_s: float) -> None:
        if time_s < self._latest_s - backward_s:
            self._forget()
        self._latest_s = max(self._latest_s, time_s)

    def _state_within(self, now_s: float, span_s: float) -> MomentState | None:
        return self._state if self._state and now_s <= self._state.moment.started_s + span_s else None

    def _state_at(self, now_s: float) -> MomentState:
        """The present moment's, which may be a new one."""
        if state := self._state_within(now_s, MOMENT_S):
            return state
        self._state = self._adviser.begin(self._scene.at(now_s), now_s)
        self._advice = self._asked_in_round = None
        return self._state

    def _state_to_hear(self, now_s: float) -> MomentState | None:
        """Answers to probes belong to the moment that asked, however slow they are, so an exchange ends.

        `None` for other readings from before the present moment, which has overtaken them.
        """
        self._note_time(now_s, LATEST_S)
        if self._state and self._asked_in_round is not None:
            return self._state
        is_overtaken = self._state and now_s < self._state.moment.started_s - MOMENT_S
        return None if is_overtaken else self._state_at(now_s)

    def _reconsider(self, state: MomentState) -> None:
        self._advice = self._adviser.take_in(state)
        if state.moment.swept:
            self._adviser.in_use = state.moment.choice

    def _check_pair(self, pair: Pair) -> Pair:
        if isinstance(pair, tuple) and [isinstance(beam, INTEGER) for beam in pair] == self._steered:
            return pair
        shape = ", ".join(
            f"{end} beam" if steers else "None" for end, steers in zip(ENDS, self._steered, strict=True)
        )
        raise BeamvisError(f"expected a pair as ({shape}), found {pair!r}")


def _check_time(name: str, time_s: float) -> float:
    if not (isinstance(time_s, NUMBER) and abs(time_s) < 1e300):
        raise BeamvisError(f"expected a number of seconds for {name}, found {time_s!r}")
    return float(time_s)


def _check_level(level_db: float | None) -> float:
    """A lost sample becomes minus infinity."""
    if level_db is None or (isinstance(level_db, NUMBER) and not level_db > -math.inf):
        return -math.inf
    if not (isinstance(level_db, NUMBER) and abs(level_db) < MAX_DB):
        raise BeamvisError(f"expected a level in dB, or NaN for a lost sample, found {level_db!r}")
    return float(level_db)
