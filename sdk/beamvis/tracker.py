"""One link's memory: from frames and readings over time to probes and beams."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, Candidate, End, Pair, Prediction, Reason
from beamvis.selector import Selector
from beamvis.tracking.adviser import Adviser, Sitting
from beamvis.tracking.moment import Advice
from beamvis.tracking.scene import make_scene
from beamvis.vision.observer import Frames, Observation

MOMENT_S = 0.02  # readings this close together are of one channel. A fade takes longer to come
EXCHANGE_S = 0.25  # and so are all the rounds of one exchange of probes, if it is over within this
BACKWARD_S = 0.25  # a question about a time this much earlier than the last means that the clock stepped back
LATEST_S = 2.0  # and so does a frame or reading this late. A less late one is passed over
MAX_DB = 1000.0  # either way. No scale of signal reaches it


class BeamTracker:
    """Chooses beams ahead of the motion, and confirms them with a few readings. See docs/tracker.md.

    Times are seconds on any one clock of the caller's. It reads none itself, and does no I/O. Several
    trackers may share a selector; each is for one thread at a time.
    """

    def __init__(self, selector: Selector) -> None:
        if not isinstance(selector, Selector):
            raise BeamvisError(f"expected a BeamSelector, found {selector!r}")
        self.selector = selector
        self._forget()

    def _forget(self) -> None:
        self._scene, self._adviser = make_scene(self.selector), Adviser(self.selector)
        self._observation: Observation | None = None
        self._sitting: Sitting | None = None
        self._advice: Advice | None = None
        self._awaits_readings = False
        self._taken_s = self._latest_s = -math.inf

    def see(self, frame: Frames | Observation, taken_s: float) -> None:
        """Frames as for `BeamSelector.predict`, or its `observe` of them, and when they were taken."""
        taken_s = _check_time("taken_s", taken_s)
        observation = frame if isinstance(frame, Observation) else self.selector.observe(frame)
        self._note_time(taken_s, LATEST_S, against_s=self._taken_s)
        self._scene.see(observation, taken_s)
        if taken_s > self._taken_s:
            self._observation, self._taken_s = observation, taken_s

    def see_boxes(self, boxes: Mapping[str, Mapping[End, Sequence[float]]], taken_s: float) -> None:
        """Your own detector's boxes, as for `BeamSelector.predict_from_boxes`."""
        self.see(self.selector.observe_boxes(boxes), taken_s)

    def probes(self, now_s: float) -> tuple[Candidate, ...]:
        """The pairs worth measuring next, for `hear`; none once it is satisfied, or would rather sweep."""
        now_s = _check_time("now_s", now_s)
        self._note_time(now_s, BACKWARD_S)
        sitting = self._sitting_at(now_s)
        if not sitting.moment.is_probed:
            sitting.moment.is_probed = True
            self._advice = self._adviser.advise(sitting)
        assert self._advice
        self._awaits_readings = bool(self._advice.probes)
        return self.selector.ranker.candidates(self._advice.outlook, self._advice.probes)

    def hear(self, readings: Mapping[Pair, float | None], now_s: float, *, swept: bool = False) -> None:
        """SNR in dB on the survey's scale, by (tx beam, rx beam). NaN or `None` is a lost sample.

        `swept` says that the radios swept, and that the best of these is their choice.
        """
        if not isinstance(readings, Mapping):
            raise BeamvisError(f"expected readings as {{(tx_beam, rx_beam): dB}}, found {readings!r}")
        levels_db = {self._check_pair(pair): _check_level(level) for pair, level in readings.items()}
        if not (sitting := self._sitting_to_hear(_check_time("now_s", now_s))):
            return
        numbers, moment = self.selector.ranker.numbers, sitting.moment
        known = {numbers[pair]: level for pair, level in levels_db.items() if pair in numbers}
        scouted_db = None if swept or sitting.scout is None else known.pop(sitting.scout, None)
        moment.readings_db.update(known)
        moment.rounds += 1
        if swept:
            best = max(levels_db, key=levels_db.__getitem__, default=None)
            moment.swept = True
            moment.choice = numbers.get(best) if best and levels_db[best] > -math.inf else None
        if scouted_db is not None:
            self._adviser.hear_scout(sitting, scouted_db)
            sitting.scout = None
        self._reconsider(sitting)

    def hear_signal(self, pair: Pair, signal_db: float | None, now_s: float, *, swept: bool = False) -> None:
        """A stock radio's signal on the pair in use, on any fixed scale of dB, if it has one.

        `swept` says that the pair is the radios' own choice.
        """
        number = self.selector.ranker.numbers.get(self._check_pair(pair))
        level_db = _check_level(signal_db)
        if not (sitting := self._sitting_to_hear(_check_time("now_s", now_s))):
            return
        if swept:
            sitting.moment.swept, sitting.moment.choice = True, number
        if number is not None and level_db > -math.inf:
            snr_db = self._adviser.as_snr_db(sitting, level_db)
            if snr_db is not None:
                sitting.moment.readings_db[number] = snr_db
        self._reconsider(sitting)

    def predict(self, now_s: float, *, current: Candidate | None = None) -> Prediction:
        """The beams for now, or a decline. `current` stays first through a near tie, as for the selector."""
        now_s = _check_time("now_s", now_s)
        kept = self.selector.number_of(current)
        self._note_time(now_s, BACKWARD_S)
        sitting = self._sitting if self._is_in_moment(now_s) else None
        self._awaits_readings = False
        if sitting and self._advice and sitting.moment.has_evidence:
            sight, advice = sitting.sight, self._advice
        else:
            sight = self._scene.at(now_s)
            advice = self._adviser.between_moments(sight, now_s)

        seen = self._observation
        candidates: tuple[Candidate, ...] = ()
        reason: Reason | None = advice.reason
        if advice.pair is not None:
            ranker = self.selector.ranker
            pair = kept if kept is not None and ranker.choose(advice.outlook, kept) == kept else advice.pair
            candidates, reason = ranker.rank(advice.outlook, pair), None
            self._adviser.in_use = pair
        elif reason is Reason.NOT_SEEN and seen and seen.moved_cameras:
            reason = Reason.VIEW_CHANGED
        unseen = () if reason is Reason.VIEW_CHANGED else sight.unseen
        return Prediction(
            candidates, reason, seen.detections if seen else (), {}, unseen, seen.offsets if seen else {}
        )

    def blockage(self, now_s: float) -> None:
        """A warning that somebody is about to block the link. No bundle gives one yet."""
        _check_time("now_s", now_s)

    def _note_time(self, time_s: float, backward_s: float, against_s: float | None = None) -> None:
        if time_s < (self._latest_s if against_s is None else against_s) - backward_s:
            self._forget()
        self._latest_s = max(self._latest_s, time_s)

    def _is_in_moment(self, now_s: float) -> bool:
        lasts_s = EXCHANGE_S if self._awaits_readings else MOMENT_S
        return bool(self._sitting and now_s <= self._sitting.moment.started_s + lasts_s)

    def _sitting_at(self, now_s: float) -> Sitting:
        if not (self._sitting and self._is_in_moment(now_s)):
            self._sitting, self._advice = self._adviser.begin(self._scene.at(now_s), now_s), None
            self._awaits_readings = False
        return self._sitting

    def _sitting_to_hear(self, now_s: float) -> Sitting | None:
        """`None` for readings from before the present moment, which has overtaken them."""
        self._note_time(now_s, LATEST_S)
        is_overtaken = self._sitting and now_s < self._sitting.moment.started_s - MOMENT_S
        return None if is_overtaken else self._sitting_at(now_s)

    def _reconsider(self, sitting: Sitting) -> None:
        self._advice = self._adviser.advise(sitting)
        if sitting.moment.swept:
            self._adviser.in_use = sitting.moment.choice

    def _check_pair(self, pair: Pair) -> Pair:
        steered = [beam is not None for beam in self.selector.site.pairs[0]]
        if isinstance(pair, tuple) and [isinstance(beam, Integral) for beam in pair] == steered:
            return pair
        shape = ", ".join(
            f"{end} beam" if steers else "None" for end, steers in zip(ENDS, steered, strict=True)
        )
        raise BeamvisError(f"expected a pair as ({shape}), found {pair!r}")


def _check_time(name: str, time_s: float) -> float:
    if not (isinstance(time_s, Real) and math.isfinite(time_s)):
        raise BeamvisError(f"expected a number of seconds for {name}, found {time_s!r}")
    return float(time_s)


def _check_level(level_db: float | None) -> float:
    """A lost sample becomes minus infinity."""
    if level_db is None or (isinstance(level_db, Real) and not level_db > -math.inf):
        return -math.inf
    if not (isinstance(level_db, Real) and abs(level_db) < MAX_DB):
        raise BeamvisError(f"expected a level in dB, or NaN for a lost sample, found {level_db!r}")
    return float(level_db)
