"""A link's present decision. The beams are its tracker's; this is only when to tell and to ask it."""

import math

from beamvis.prediction import Blockage, Candidate, Pair, Prediction, Reason
from beamvis.tracker import MOMENT_S, BeamTracker
from beamvis.tracking.scene import Scene
from beamvis.tracking.suspects import SuspectKey
from beamvis_edge.daemon.policy.probing import STALE_S, Probing
from beamvis_edge.daemon.policy.readings import ChoiceReading, ProbeReading, Reading, SweepReading
from beamvis_edge.daemon.policy.signal import LinkSignal
from beamvis_edge.daemon.policy.tally import Tally

SETTLED_BY_A_SWEEP = Reason.UNCERTAIN, Reason.AMBIGUOUS, Reason.OUTSIDE_SURVEY
"""With the other reasons the cameras have nothing to offer, and the radios do as well by themselves."""


class Decider:
    def __init__(self, scene: Scene, tally: Tally) -> None:
        self._tally = tally
        self.signal = LinkSignal()
        self.prediction: Prediction | None = None
        """`None` without frames to rest on."""
        self.blockage: Blockage | None = None
        self.blockage_s = 0.0
        """The time from which its `in_s` counts."""
        self.change_scene(scene)

    def change_scene(self, scene: Scene) -> None:
        """The present decision stands until that has seen a frame."""
        self._tracker = BeamTracker(scene.selector, audit_s=math.inf, scene=scene)  # the daemon audits
        self._has_map = scene.selector.site.snr is not None
        self.probing = Probing()
        self.is_waiting = False
        """For a prompt radio's readings, before it decides again. Call `stop_waiting` if they are late."""
        self._is_seeing = False
        self._rounds, self._best_db = 0, -math.inf
        """Of the latest exchange of probes."""
        self._probed_db = -math.inf
        """The best reading of the latest one that ended."""
        self._signal_s = self._chosen_s = -math.inf

    @property
    def best(self) -> Candidate | None:
        return self.prediction.best if self.prediction else None

    @property
    def own_tracks(self) -> SuspectKey:
        return self._tracker.own_tracks

    def probed_db(self, now_s: float) -> float | None:
        """The link's SNR, while probes show it."""
        return self._probed_db if self.probing.is_working(now_s) and self._probed_db > -math.inf else None

    def is_probing(self, now_s: float) -> bool:
        """Whether the radio is at work on a probe, which has not been given up."""
        return self.is_waiting or (bool(self.probing.asked) and self.probing.is_working(now_s))

    @property
    def wants_sweep(self) -> bool:
        return self.prediction is not None and self.prediction.reason in SETTLED_BY_A_SWEEP

    def is_overruled(self, now_s: float) -> bool:
        """Whether the radios contradict the model, with nobody in the way to explain it."""
        return self._is_seeing and not self.blockage and self._tracker.is_overruled(now_s)

    def withdraw(self) -> None:
        """The frames have failed. No reading brings a decision back, until new ones come."""
        self.prediction = self.blockage = None
        self._is_seeing = self.is_waiting = False

    def see_frame(self, may_probe: bool, now_s: float) -> tuple[Pair, ...]:
        """Call it when the scene has seen one. Gives the pairs to probe.

        While probes come back promptly, the decision that they last confirmed stands until they do again.
        """
        had_decided = self._is_seeing
        self._is_seeing = True
        self.blockage, self.blockage_s = self._tracker.blockage(now_s), now_s
        self._tally.warnings.hear_warning(self.blockage is not None, now_s)
        if self.is_waiting:  # for an exchange that an earlier frame began
            return ()
        may_ask = may_probe and self.probing.may_ask(now_s)
        may_wait = may_ask and had_decided and self.probing.is_prompt
        if not may_wait:
            self._decide(now_s)
        if may_ask and (pairs := self._wanted(now_s)):
            self._rounds, self._best_db = 0, -math.inf
            return self._ask(pairs, may_wait, now_s)
        if may_wait:
            self._decide(now_s)
        return ()

    def hear_probes(self, reading: ProbeReading, now_s: float) -> tuple[Pair, ...]:
        """The answer to the last round. Gives the next."""
        if not self.probing.asked:  # it was for the bundle before
            return ()
        snrs_db = {pair: reading.snrs_db[pair] for pair in self.probing.asked if pair in reading.snrs_db}
        self._tally.probes += len(snrs_db)
        is_useful = bool(snrs_db) and max(reading.took_s, now_s - reading.taken_s) <= STALE_S
        self.probing.hear(is_useful, reading.took_s, now_s)
        is_orphan = self._rounds > 1 and not self.is_waiting  # it means little without its exchange's first
        if not self._is_seeing or is_orphan:
            return ()
        if is_useful:
            self._tracker.hear(snrs_db, reading.taken_s)
            self._best_db = max([self._best_db, *(db for db in snrs_db.values() if db is not None)])
            pairs = self._wanted(now_s)
            if pairs and self.probing.is_prompt:  # a slow radio would still be at it when the next frame came
                return self._ask(pairs, may_wait=True, now_s=now_s)
            self._probed_db = self._best_db
            self._tally.warnings.hear_level("snr", self._best_db, now_s)
        self._decide(now_s)
        return ()

    def stop_waiting(self, now_s: float) -> None:
        if self.is_waiting:
            self._decide(now_s)

    def hear_signal(self, pair: Pair | None, signal_db: float, taken_s: float, now_s: float) -> None:
        """On the pair to which the radios are locked, or `None` while they are free."""
        if self.probing.is_working(now_s) or now_s - taken_s > STALE_S:
            return
        self._tally.warnings.hear_level("signal", signal_db, now_s)
        if pair and self._is_seeing:
            self._signal_s = now_s
            self._tracker.hear_signal(pair, signal_db, taken_s)
            self._decide(now_s)

    def hear_free_radios(self, reading: Reading, now_s: float) -> None:
        """What they found by themselves.

        Without a map, a tracker cannot bring a signal and an SNR to one scale. So it is given only the kind
        that watches over the link, and of the other just the radios' choice.
        """
        if not self._is_seeing or now_s - reading.taken_s > STALE_S:
            return
        is_probed = self.probing.is_working(now_s)
        goes_by_signal = not is_probed and self._signal_s > -math.inf
        if isinstance(reading, SweepReading) and (self._has_map or not goes_by_signal):
            self._tracker.hear(reading.snrs_db, reading.taken_s, swept=True)
        else:
            signals_db = reading.signals_db if isinstance(reading, ChoiceReading) and not is_probed else {}
            signal_db = self.signal.combine(signals_db) if signals_db else None
            self._tracker.hear_signal(reading.pair, signal_db, reading.taken_s, swept=True)
        if not is_probed:
            self._chosen_s = reading.taken_s
        self._decide(now_s)

    def _wanted(self, now_s: float) -> tuple[Pair, ...]:
        return tuple(probe.pair for probe in self._tracker.probes(now_s))

    def _ask(self, pairs: tuple[Pair, ...], may_wait: bool, now_s: float) -> tuple[Pair, ...]:
        self.probing.ask(pairs, now_s)
        self._rounds += 1
        self.is_waiting = may_wait
        return pairs

    def _decide(self, now_s: float) -> None:
        """In the moment of a sweep, a tracker repeats the radios' choice, which only probes could keep up."""
        self.is_waiting = False
        self.prediction = self._tracker.predict(max(now_s, self._chosen_s + 1.01 * MOMENT_S))
