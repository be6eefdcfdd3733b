"""A link's present decision. The beams are its tracker's; this is only when to tell and to ask it."""

import math

from beamvis.link.dips import LinkDips
from beamvis.prediction import Blockage, Candidate, End, Pair, Prediction, Reason
from beamvis.scene.scene import Scene
from beamvis.tracker import BeamTracker
from beamvis_edge.daemon.policy.probing import PATIENCE_S, STALE_S, Probing
from beamvis_edge.daemon.policy.readings import ChoiceReading, ProbeReading, Reading, SweepReading
from beamvis_edge.daemon.policy.signal import LinkSignal, Signal
from beamvis_edge.daemon.policy.tally import Tally

SETTLED_BY_A_SWEEP = Reason.UNCERTAIN, Reason.AMBIGUOUS, Reason.OUTSIDE_SURVEY
"""With the other reasons the cameras have nothing to offer, and the radios do as well by themselves."""
UNSETTLED_S = 0.9
"""Radios that cannot be measured while they are free never settle a tracker's doubt. After this long, which
is more than any pause between sweeps, a new tracker tries the cameras' pair again."""


class Decider:
    def __init__(self, link: str, scene: Scene, tally: Tally) -> None:
        self._tally = tally
        self.probing = Probing(link)
        self.signal = LinkSignal()
        self.levels = LinkDips()
        """For hand-over. Unlike a tracker's own, they need no frames, and outlast a change of bundle."""
        self.prediction: Prediction | None = None
        """`None` without frames to rest on."""
        self.blockage: Blockage | None = None
        self.blockage_s = 0.0
        """The time from which its `in_s` counts."""
        self.changed_s = -math.inf
        """When the frames last showed the radios at all differently."""
        self.change_scene(scene)

    def change_scene(self, scene: Scene) -> None:
        """The present decision stands until that has seen a frame."""
        self.scene = scene
        self.probing.forget_round()
        self.is_waiting = False
        """It awaits a prompt radio's readings before it decides. Call `stop_waiting` if they are late."""
        self._is_seeing = False
        self._probed_db = self._best_db = -math.inf
        """The best reading of the last exchange of probes that ended, and of the present one."""
        self._begun_s = -math.inf
        """When the present exchange began."""
        self._start_tracker()

    @property
    def best(self) -> Candidate | None:
        return self.prediction.best if self.prediction else None

    @property
    def wants_sweep(self) -> bool:
        return self.prediction is not None and self.prediction.reason in SETTLED_BY_A_SWEEP

    def probed_db(self, now_s: float) -> float | None:
        """The link's SNR, while probes show it."""
        return self._probed_db if self.probing.is_working(now_s) and self._probed_db > -math.inf else None

    def is_probing(self, now_s: float) -> bool:
        """Whether the radio is at work on a probe, which has not been given up."""
        return self.is_waiting or (bool(self.probing.asked) and self.probing.is_working(now_s))

    def cameras_candidates(self, now_s: float) -> list[tuple[Candidate, ...]]:
        """What the frames alone would give, for each station in view that stands within the survey."""
        ranker = self.scene.selector.ranker
        pair_scoress = [one.pair_scores for one in self.scene.at(now_s).placements if not one.reason]
        return [ranker.rank(pair_scores, int(pair_scores.logits.argmax())) for pair_scores in pair_scoress]

    def withdraw(self) -> None:
        """The frames have failed. No reading brings a decision back, until new ones come."""
        self.prediction = self.blockage = None
        self._is_seeing = self.is_waiting = False

    def see_frame(self, may_probe: bool, now_s: float) -> tuple[Pair, ...]:
        """Call it when the scene has seen one. Gives the pairs to probe.

        While probes come back promptly, the decision that they last confirmed stands until they do again.
        """
        if self.wants_sweep and now_s > self._told_s + UNSETTLED_S:
            self._start_tracker()
        had_decided, self._is_seeing = self._is_seeing, True
        self.blockage, self.blockage_s = self.tracker.blockage(now_s), now_s
        self._tally.warnings.hear_warning(self.blockage is not None, now_s)
        if self.is_waiting:
            return ()
        may_wait = had_decided and self.probing.is_prompt
        pairs = self._begin_exchange(now_s) if may_probe and self.probing.may_ask(now_s) else ()
        if pairs and may_wait:
            self.is_waiting = True
        else:
            self._decide(now_s)
        return pairs

    def hear_probes(self, reading: ProbeReading, now_s: float) -> tuple[Pair, ...]:
        """The answer to the last round. Gives the next, unless the radio is too slow for another."""
        if not self.probing.asked:  # It was for the bundle before.
            return ()
        self._tally.probes += len(reading.snrs_db.keys() & self.probing.asked)
        was_flat, snrs_db = self.probing.is_flat, self.probing.hear(reading, now_s)
        if self.probing.is_flat and not was_flat:  # The readings before may have been as false.
            self._start_tracker()
        if not self._is_seeing:
            return ()
        if snrs_db:
            self.tracker.hear(snrs_db, reading.taken_s)
            self._told_s = now_s
            self._best_db = max([self._best_db, *(db for db in snrs_db.values() if db is not None)])
            self.levels.probes.hear(self._best_db, reading.taken_s)
            if reading.took_s <= PATIENCE_S and (pairs := self._wanted(reading.taken_s)):
                return self._continue_exchange(pairs, now_s)
            self._probed_db = self._best_db
            self._tally.warnings.hear_level("snr", self._best_db, now_s)
        self._decide(now_s)
        return ()

    def stop_waiting(self, now_s: float) -> None:
        if self.is_waiting:
            self._decide(now_s)

    def hear_signal(self, signal: Signal, now_s: float) -> None:
        self.levels.signals.hear(signal.db, signal.taken_s)
        if self.probing.is_working(now_s) or now_s - signal.taken_s > STALE_S:
            return
        self._tally.warnings.hear_level("signal", signal.db, now_s)
        if signal.pair and self._is_seeing:
            self.tracker.hear_signal(signal.pair, signal.db, signal.taken_s)
            self._told_s = now_s
            self._decide(now_s)

    def hear_heading(self, end: End, heading_deg: float, taken_s: float) -> None:
        self.tracker.hear_heading(end, heading_deg, taken_s)

    def hear_free_radios(self, reading: Reading, now_s: float) -> None:
        """What they found by themselves."""
        if not self._is_seeing or now_s - reading.taken_s > STALE_S:
            return
        if isinstance(reading, SweepReading):
            self.tracker.hear(reading.snrs_db, reading.taken_s, swept=True)
        else:
            self.tracker.hear_signal(reading.pair, self._signal_of(reading), reading.taken_s, swept=True)
        self._told_s = now_s
        self._decide(now_s)

    def _start_tracker(self) -> None:
        """The daemon makes the audits, so the tracker is to ask for none by the clock."""
        self.tracker = BeamTracker(self.scene.selector, audit_s=math.inf, scene=self.scene)
        self._told_s = math.inf
        """When it was last given a reading, if ever."""

    def _signal_of(self, reading: ChoiceReading) -> float | None:
        return self.signal.combine(reading.signals_db) if reading.signals_db else None

    def _begin_exchange(self, now_s: float) -> tuple[Pair, ...]:
        """The tracker's first round. Now and then it has the map's worst pair too, to check the driver."""
        pairs, contrast_db = self._wanted(now_s), 0.0
        placements = self.scene.at(now_s).placements
        if pairs and placements and self.probing.needs_check(now_s):
            pair_scores = placements[0].pair_scores
            worst = self.scene.selector.site.pairs[int(pair_scores.logits.argmin())]
            contrast_db = (
                math.inf
                if pair_scores.snrs_db is None
                else float(pair_scores.snrs_db.max() - pair_scores.snrs_db.min())
            )
            pairs = tuple(dict.fromkeys([*pairs, worst]))
        if pairs:
            self.probing.ask(pairs, now_s, contrast_db)
            self._best_db, self._begun_s = -math.inf, now_s
        return pairs

    def _continue_exchange(self, pairs: tuple[Pair, ...], now_s: float) -> tuple[Pair, ...]:
        """The old decision stands only for so long, even if other links' work has held the exchange up."""
        if self.probing.is_prompt and now_s <= self._begun_s + PATIENCE_S:
            self.is_waiting = True
        else:
            self._decide(now_s)
        self.probing.ask(pairs, now_s)
        return pairs

    def _wanted(self, now_s: float) -> tuple[Pair, ...]:
        return tuple(probe.pair for probe in self.tracker.probes(now_s))

    def _decide(self, now_s: float) -> None:
        before, self.prediction = self.prediction, self.tracker.predict(now_s)
        self.is_waiting = False
        if not before or before.detections != self.prediction.detections:
            self.changed_s = now_s
