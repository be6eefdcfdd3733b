"""One link's memory: from frames and readings over time to probes and beams."""

import math
from collections.abc import Mapping
from numbers import Integral, Real

from beamvis.errors import BeamvisError
from beamvis.link.answers import LOGITS_PER_DB, best_detour, is_detour, pair_scores_of
from beamvis.link.channel import READING, SIGNAL
from beamvis.link.estimator import LinkEstimator, Moment
from beamvis.link.parameters import AUDIT_S, MOMENT_S, PRICE_DB, WATCHED_S
from beamvis.prediction import ENDS, Blockage, Candidate, Condition, End, Pair, Prediction, Reason
from beamvis.ranking import PairScores
from beamvis.scene.hazard import LIKELY, POSSIBLE
from beamvis.scene.placements import PlacementKey
from beamvis.scene.scene import Scene
from beamvis.selector import Selector
from beamvis.vision.observer import Frames, GivenBoxes, Observation

BACKWARD_S = 0.25  # A question about a time this much before the latest frame or reading is declined.
LATEST_S = 2.0  # A frame or reading this late shows that the clock stepped back. Others are passed over.
NUMBER, INTEGER = (float, Real), (int, Integral)  # The first spares the slow check of an abstract class.
MAX_DB = 1000.0  # No scale of signal reaches this, either way.
MAX_BEAMS = 1024  # This is for both ends together. The filter's time grows with the cube of their beams.


class BeamTracker:
    """Chooses beams ahead of the motion, and measures only where that pays. See docs/tracker.md.

    Times are seconds on any one clock of the caller's. It reads none itself, and does no I/O. Only `see`
    and `hear`, in their several forms, change it. Several trackers may share a selector; each is for one
    thread at a time.

    price_db: the loss that one measurement is worth. A lower price buys better beams with more of them.
    audit_s: how often it asks for a sweep, if its bundle has no SNR to hold the readings against.
    scene: one that is shown the frames by somebody else, for several links at once.
    """

    def __init__(
        self,
        selector: Selector,
        *,
        price_db: float = PRICE_DB,
        audit_s: float = AUDIT_S,
        scene: Scene | None = None,
    ) -> None:
        if not isinstance(selector, Selector):
            raise BeamvisError(f"expected a BeamSelector, found {selector!r}")
        if not (isinstance(price_db, NUMBER) and 0 < price_db < math.inf):
            raise BeamvisError(f"expected a number of dB above 0 for price_db, found {price_db!r}")
        if not (isinstance(audit_s, NUMBER) and audit_s > 0):
            raise BeamvisError(f"expected a number of seconds above 0 for audit_s, found {audit_s!r}")
        if (beams := sum(selector.grid.shape)) > MAX_BEAMS:
            raise BeamvisError(f"expected at most {MAX_BEAMS:,} beams for a tracker, found {beams:,}")
        self.selector = selector
        self._steered = [beam is not None for beam in selector.site.pairs[0]]
        self._price_db, self._audit_s = float(price_db), float(audit_s)
        self._scene = scene or Scene(selector)
        self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)

    def see(self, frame: Frames | Observation, taken_s: float) -> None:
        """Frames as for `BeamSelector.predict`, or its `observe` of them, and when they were taken."""
        taken_s = _check_number("taken_s", taken_s, "seconds")
        observation = frame if isinstance(frame, Observation) else self._scene.look(frame, taken_s)
        if not self._scene.accepts(observation):
            raise BeamvisError("expected an observation from this tracker's bundle, found another's")
        if taken_s < self._scene.last_taken_s(observation) - LATEST_S:
            self._scene.forget()
            self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)
        self._scene.see(observation, taken_s)

    def see_boxes(self, boxes: GivenBoxes, taken_s: float) -> None:
        """Your own detector's boxes, as for `BeamSelector.predict_from_boxes`.

        A radio may have a list of boxes, any of which may be it.
        """
        self.see(self.selector.observe_boxes(boxes), taken_s)

    def hear(self, readings: Mapping[Pair, float | None], now_s: float, *, swept: bool = False) -> None:
        """SNR in dB on the survey's scale, by (tx beam, rx beam). NaN or `None` is a lost sample.

        `swept` says that the radios swept, and that the best of these is their choice.
        """
        if not isinstance(readings, Mapping):
            raise BeamvisError(f"expected readings as {{(tx_beam, rx_beam): dB}}, found {readings!r}")
        levels_db = {self._check_pair(pair): _check_level(level) for pair, level in readings.items()}
        now_s = _check_number("now_s", now_s, "seconds")
        if not self._is_in_time(now_s):
            return
        if levels_db:
            self._link.dips.probes.hear(max(levels_db.values()), now_s)
        numbers = self.selector.ranker.numbers
        known = {numbers[pair]: level for pair, level in levels_db.items() if pair in numbers}
        if not swept:
            self._link.hear_probes(known, now_s)
        elif any(map(math.isfinite, levels_db.values())):  # A sweep that lost every sample shows nothing.
            self._link.hear_sweep(
                numbers.get(max(levels_db, key=levels_db.__getitem__)), known, READING, now_s
            )

    def hear_signal(self, pair: Pair, signal_db: float | None, now_s: float, *, swept: bool = False) -> None:
        """A stock radio's signal on the pair in use, on any fixed scale of dB, if it has one.

        `swept` says that the pair is the radios' own choice.
        """
        number = self.selector.ranker.numbers.get(self._check_pair(pair))
        level_db = _check_level(signal_db)
        now_s = _check_number("now_s", now_s, "seconds")
        if not self._is_in_time(now_s):
            return
        if signal_db is not None:
            self._link.dips.signals.hear(level_db, now_s)
        levels_db = {number: level_db} if number is not None and level_db > -math.inf else {}
        if swept:
            self._link.hear_sweep(number, levels_db, SIGNAL, now_s)
        else:
            self._link.hear_signal(levels_db, now_s)

    def hear_heading(self, end: End, degrees: float, now_s: float) -> None:
        """Which way a radio faces: anticlockwise as seen from above, from the zero that its survey had."""
        if end not in ENDS:
            raise BeamvisError(f"expected 'tx' or 'rx' for end, found {end!r}")
        degrees = _check_number("degrees", degrees, "degrees") % 360
        self._link.hear_heading(end, degrees, _check_number("now_s", now_s, "seconds"))

    def probes(self, now_s: float) -> tuple[Candidate, ...]:
        """The pairs worth measuring next, for `hear`; none once no more are worth their price."""
        now_s = _check_number("now_s", now_s, "seconds")
        if self._time_fault(now_s):
            return ()
        moment, pairs = self._link.probes(now_s)
        return self.selector.ranker.candidates(self._pair_scores(moment), pairs) if pairs else ()

    def predict(self, now_s: float, *, current: Candidate | None = None) -> Prediction:
        """The beams for now, or a decline. `current` stays first through a near tie, as for the selector."""
        now_s = _check_number("now_s", now_s, "seconds")
        kept = self.selector.number_of(current)
        if reason := self._time_fault(now_s):
            return self._scene.prediction((), reason, ())
        moment = self._link.at(now_s)
        unseen = moment.belief.snapshot.unseen
        if reason := self._link.reason_to_decline(moment, now_s):
            return self._scene.prediction((), reason, unseen)
        ranker, pair_scores = self.selector.ranker, self._pair_scores(moment)
        pair = kept if kept is not None and ranker.choose(pair_scores, kept) == kept else moment.decision.pair
        return self._scene.prediction(ranker.rank(pair_scores, pair), None, unseen)

    def blockage(self, now_s: float) -> Blockage | None:
        """A warning, if somebody is more likely than not to block the link soon. See docs/blockage.md."""
        now_s = _check_number("now_s", now_s, "seconds")
        if not self.selector.site.warnings or self._time_fault(now_s):
            return None
        if all(one.hazard.probability < POSSIBLE for one in self._scene.at(now_s).placements):
            return None
        moment = self._link.at(now_s)
        chances = [
            (one.weight * one.placement.hazard.probability, one.placement.hazard.in_s, one)
            for one in moment.belief.hypotheses
            if one.placement
        ]
        probability = sum(chance for chance, _, _ in chances)
        if probability < POSSIBLE:
            return None
        _, in_s, likeliest = max(chances, key=lambda chance: chance[0])
        if now_s - self._link.heard_s <= BACKWARD_S and is_detour(likeliest, self._link.heard.decision.pair):
            in_s, probability = 0.0, 1.0
        if probability < LIKELY:
            return None
        pair = best_detour(likeliest) if self.selector.site.has_snr else None
        detour = (
            None if pair is None else self.selector.ranker.candidates(self._pair_scores(moment), [pair])[0]
        )
        return Blockage(in_s, min(probability, 1.0), detour)

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        """For `Handover`: how the link is, and its chance of being blocked about `ahead_s` from now."""
        now_s = _check_number("now_s", now_s, "seconds")
        ahead_s = _check_number("ahead_s", ahead_s, "seconds")
        is_faded = self._link.dips.is_faded(now_s)
        if self._time_fault(now_s) or not (placements := self._scene.at(now_s).placements):
            return Condition(is_faded)
        weighted = [(1.0, placements[0])]
        if len(placements) > 1:  # Only readings can tell which of them is the link's own.
            hypotheses = self._link.at(now_s).belief.hypotheses
            weighted = [(one.weight, one.placement) for one in hypotheses if one.placement] or weighted
        chance = sum(weight * placement.hazard.around(ahead_s) for weight, placement in weighted)
        _, likeliest = max(weighted, key=lambda pair: pair[0])
        snrs_db = None if likeliest.reason else likeliest.pair_scores.snrs_db
        return Condition(is_faded, min(chance, 1.0), None if snrs_db is None else float(snrs_db.max()))

    def is_overruled(self, now_s: float) -> bool:
        """Whether its latest readings have put it on a detour from the cameras' pair, or fit no map."""
        heard = self._link.heard
        if _check_number("now_s", now_s, "seconds") - self._link.heard_s > WATCHED_S:
            return False
        if all(placement.reason for placement in heard.belief.snapshot.placements):
            return False
        likeliest = heard.belief.likeliest
        return not likeliest.placement or is_detour(likeliest, heard.decision.pair)

    @property
    def noise_db(self) -> float:
        """The standard deviation of one reading: the survey's, unless the radio has shown more since."""
        return self._link.heard.noise_db

    @property
    def own_tracks(self) -> PlacementKey:
        """The keys of the scene's tracks that it now takes for its link's moving radios."""
        now_s = max(self._link.heard_s, self._scene.latest_s)
        placement = self._link.at(now_s).belief.placement if now_s > -math.inf else None
        return placement.key if placement else ()

    def _pair_scores(self, moment: Moment) -> PairScores:
        outputs = self.selector.site.paths or self.selector.site.snr
        return pair_scores_of(moment.belief.likeliest, outputs.logits_per_db if outputs else LOGITS_PER_DB)

    def _time_fault(self, now_s: float) -> Reason | None:
        """Why no question about this time can be answered, if none can."""
        if now_s < max(self._link.heard_s, self._scene.latest_s) - BACKWARD_S:
            return Reason.NOT_SEEN
        return Reason.UNCERTAIN if self._scene.has_coarse_clock else None

    def _is_in_time(self, now_s: float) -> bool:
        """Whether a reading can be used. One that later readings have overtaken cannot."""
        if now_s < self._link.heard_s - LATEST_S:
            self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)
        return now_s >= self._link.heard_s - MOMENT_S

    def _check_pair(self, pair: Pair) -> Pair:
        if isinstance(pair, tuple) and [isinstance(beam, INTEGER) for beam in pair] == self._steered:
            return pair
        shape = ", ".join(
            f"{end} beam" if steers else "None" for end, steers in zip(ENDS, self._steered, strict=True)
        )
        raise BeamvisError(f"expected a pair as ({shape}), found {pair!r}")


def _check_number(name: str, value: float, unit: str) -> float:
    if not (isinstance(value, NUMBER) and abs(float(value)) < 1e300):
        raise BeamvisError(f"expected a number of {unit} for {name}, found {value!r}")
    return float(value)


def _check_level(level_db: float | None) -> float:
    """A lost sample becomes minus infinity."""
    if level_db is None or (isinstance(level_db, NUMBER) and not level_db > -math.inf):
        return -math.inf
    if not (isinstance(level_db, NUMBER) and abs(level_db) < MAX_DB):
        raise BeamvisError(f"expected a level in dB, or NaN for a lost sample, found {level_db!r}")
    return float(level_db)
