"""A link's present decision. `BeamTracker` picks the beams; this module feeds it and times the probes.

A *round* is one request for probes and its answer. An *exchange* is all the rounds that follow one frame.
"""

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
"""The reasons to decline that a sweep can settle. With any other, the cameras have nothing to offer."""
UNSETTLED_S = 0.9
"""A tracker that wants a sweep and gets no reading for this long is replaced by a new one.

Some radios cannot be measured while they are free, so their tracker's doubt would never end. A new tracker
tries the cameras' pair again. The time is longer than any pause between sweeps.
"""


class Decider:
    def __init__(self, link: str, scene: Scene, tally: Tally) -> None:
        self._tally = tally
        self.probing = Probing(link)
        self.signal = LinkSignal()
        self.levels = LinkDips()
        """The link's fades, for hand-over. Unlike the tracker's, they need no frames or bundle."""
        self.prediction: Prediction | None = None
        """The present decision; `None` while there are no usable frames."""
        self.blockage: Blockage | None = None
        self.blockage_s = 0.0
        """The time from which `blockage.in_s` counts."""
        self.changed_s = -math.inf
        """When the radios' detections last changed at all. A frozen picture never changes them."""
        self.change_scene(scene)

    def change_scene(self, scene: Scene) -> None:
        """Start a new tracker on `scene`. The present decision stands until the next frame."""
        self.scene = scene
        self.probing.forget_round()
        self.is_waiting = False
        """Whether the next decision is waiting for probes. Call `stop_waiting` if they are late."""
        self._has_frames = False
        self._probed_db = self._best_db = -math.inf
        """The best SNR of the last finished exchange, and the best so far of the present one."""
        self._begun_s = -math.inf
        """When the present exchange of probes began."""
        self._start_tracker()

    @property
    def best(self) -> Candidate | None:
        return self.prediction.best if self.prediction else None

    @property
    def wants_sweep(self) -> bool:
        return self.prediction is not None and self.prediction.reason in SETTLED_BY_A_SWEEP

    def probed_db(self, now_s: float) -> float | None:
        """The link's SNR by its latest probes; `None` while probes are not working."""
        return self._probed_db if self.probing.is_working(now_s) and self._probed_db > -math.inf else None

    def is_probing(self, now_s: float) -> bool:
        """Whether a probe has been sent, and its answer is still expected."""
        return self.is_waiting or (bool(self.probing.asked) and self.probing.is_working(now_s))

    def cameras_candidates(self, now_s: float) -> list[tuple[Candidate, ...]]:
        """The pairs ranked from the frames alone, for each station in view within the surveyed area."""
        ranker = self.scene.selector.ranker
        scores = [one.pair_scores for one in self.scene.at(now_s).placements if not one.reason]
        return [ranker.rank(pair_scores, int(pair_scores.logits.argmax())) for pair_scores in scores]

    def withdraw(self) -> None:
        """Drop the decision because the frames have failed. Only a new frame brings one back."""
        self.prediction = self.blockage = None
        self._has_frames = self.is_waiting = False

    def see_frame(self, may_probe: bool, now_s: float) -> tuple[Pair, ...]:
        """Update the decision after the scene has taken in a frame, and return the pairs to probe.

        If the radio answers probes promptly, the old decision stands until their answer confirms a new one.
        """
        if self.wants_sweep and now_s > self._last_reading_s + UNSETTLED_S:
            self._start_tracker()
        had_decided, self._has_frames = self._has_frames, True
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
        """Take in the answer to a round of probes, and return the pairs for the next round.

        It returns no pairs if the tracker wants no more, or if the radio is too slow for another round.
        """
        if not self.probing.asked:  # The round was sent before the bundle changed.
            return ()
        self._tally.probes += len(reading.snrs_db.keys() & self.probing.asked)
        was_flat, snrs_db = self.probing.is_flat, self.probing.hear(reading, now_s)
        if self.probing.is_flat and not was_flat:  # Earlier probes may have been false too.
            self._start_tracker()
        if not self._has_frames:
            return ()
        # A prompt exchange counts as one moment, so that the tracker need not predict anew for each step.
        is_prompt = now_s <= self._begun_s + PATIENCE_S
        heard_s, decided_s = (self._begun_s, self._begun_s) if is_prompt else (reading.taken_s, now_s)
        if snrs_db:
            self.tracker.hear(snrs_db, heard_s)
            self._last_reading_s = now_s
            self._best_db = max([self._best_db, *(db for db in snrs_db.values() if db is not None)])
            self.levels.probes.hear(self._best_db, reading.taken_s)
            if reading.took_s <= PATIENCE_S and (pairs := self._wanted_probes(heard_s)):
                return self._continue_exchange(pairs, now_s)
            self._probed_db = self._best_db
            self._tally.warnings.hear_level("snr", self._best_db, now_s)
        self._decide(decided_s)
        return ()

    def stop_waiting(self, now_s: float) -> None:
        if self.is_waiting:
            self._decide(now_s)

    def hear_signal(self, signal: Signal, now_s: float) -> None:
        """Take in the link's signal. The tracker is given it only while probes are not working."""
        self.levels.signals.hear(signal.db, signal.taken_s)
        if self.probing.is_working(now_s) or now_s - signal.taken_s > STALE_S:
            return
        self._tally.warnings.hear_level("signal", signal.db, now_s)
        if signal.pair and self._has_frames:
            self.tracker.hear_signal(signal.pair, signal.db, signal.taken_s)
            self._last_reading_s = now_s
            self._decide(now_s)

    def hear_heading(self, end: End, heading_deg: float, taken_s: float) -> None:
        self.tracker.hear_heading(end, heading_deg, taken_s)

    def hear_free_radios(self, reading: Reading, now_s: float) -> None:
        """Take in what the free radios measured: a sweep, or their own choice of beams."""
        if not self._has_frames or now_s - reading.taken_s > STALE_S:
            return
        if isinstance(reading, SweepReading):
            self.tracker.hear(reading.snrs_db, reading.taken_s, swept=True)
        else:
            self.tracker.hear_signal(reading.pair, self._signal_of(reading), reading.taken_s, swept=True)
        self._last_reading_s = now_s
        self._decide(now_s)

    def _start_tracker(self) -> None:
        """Start a tracker that never asks for a periodic audit, since `Controller` schedules those."""
        self.tracker = BeamTracker(self.scene.selector, audit_s=math.inf, scene=self.scene)
        self._last_reading_s = math.inf
        """When the tracker was last given a reading; infinite until its first."""

    def _signal_of(self, reading: ChoiceReading) -> float | None:
        return self.signal.combine(reading.signals_db) if reading.signals_db else None

    def _begin_exchange(self, now_s: float) -> tuple[Pair, ...]:
        """Return the first round's pairs.

        Now and then the pair that is expected to be the worst is added, to check that the driver's readings
        depend on the beams.
        """
        pairs, contrast_db = self._wanted_probes(now_s), 0.0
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
        """Start another round. The old decision waits for at most `PATIENCE_S` over the whole exchange."""
        if self.probing.is_prompt and now_s <= self._begun_s + PATIENCE_S:
            self.is_waiting = True
        else:
            self._decide(now_s)
        self.probing.ask(pairs, now_s)
        return pairs

    def _wanted_probes(self, now_s: float) -> tuple[Pair, ...]:
        return tuple(probe.pair for probe in self.tracker.probes(now_s))

    def _decide(self, now_s: float) -> None:
        before, self.prediction = self.prediction, self.tracker.predict(now_s)
        self.is_waiting = False
        if not before or before.detections != self.prediction.detections:
            self.changed_s = now_s
