"""The threads that read a radio, so that a slow reading delays neither steering nor releasing."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from beamvis_edge.agent.bare_array import BareArray
from beamvis_edge.agent.steering import Steering
from beamvis_edge.messages import microseconds, pack_samples, unpack_pair
from beamvis_edge.radios import LockLostError, Radio, safe_text
from beamvis_edge.v1 import beam_service_pb2 as pb

FRESH_POLLS = 3  # A reading is reported for this many polls, so that it outlasts two that fail or are slow.
NEWS_DB = 1.5  # A signal that has changed by this much is reported at once. Radios round theirs to 1 dB.
NEWS_DEG = 1.0  # A heading is reported at once after this change, which is a small part of any beam.

log = logging.getLogger(__name__)


class SignalReading(NamedTuple):
    beam: int | None
    db: float
    read_s: float


class HeadingReading(NamedTuple):
    degrees: float
    read_s: float


class Measuring:
    """Reads a radio in threads. Probes have their own thread, so a hung one stops no other reading."""

    def __init__(
        self,
        radio: Radio,
        steering: Steering,
        on_answer: Callable[[pb.Measurement], object],
        on_signal: Callable[[], object],
    ) -> None:
        self._radio, self._steering = radio, steering
        self._on_answer, self._on_signal = on_answer, on_signal
        self._questions = queue.SimpleQueue[pb.Measure]()
        self._probe: pb.Probe | None = None
        """The probe that is waiting. A newer one replaces it."""
        self._for_prober = threading.Condition()
        self._signal: SignalReading | None = None
        self._news_db = self._news_deg = math.inf
        self.heading: HeadingReading | None = None
        self._stopped = False
        self._last_errors: dict[str, str] = {}

    def __enter__(self) -> "Measuring":
        if self._radio.measures:
            threading.Thread(target=self._keep_reading, daemon=True).start()
        if "probe" in self._radio.measures:
            threading.Thread(target=self._keep_probing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._for_prober:
            self._stopped = True
            self._for_prober.notify()

    def ask(self, question: pb.Measure) -> None:
        self._questions.put(question)

    def probe(self, probe: pb.Probe) -> None:
        with self._for_prober:
            self._probe = probe
            self._for_prober.notify()

    def signal_on(self, beam: int | None) -> SignalReading | None:
        """The latest signal, if it was read lately and on this beam. `None` is the radio's own choice."""
        signal = self._signal
        oldest_s = time.monotonic() - FRESH_POLLS * self._radio.poll_s
        return signal if signal and signal.beam == beam and signal.read_s > oldest_s else None

    def _keep_reading(self) -> None:
        poll_at_s = time.monotonic()
        while not self._stopped:
            try:
                self._measure(self._questions.get(timeout=max(poll_at_s - time.monotonic(), 0)))
            except queue.Empty:
                self._read_signal()
                self._read_heading()
                poll_at_s = time.monotonic() + self._radio.poll_s

    def _keep_probing(self) -> None:
        while probe := self._next_probe():
            answer = pb.Measurement(id=probe.id)
            with self._forgiving("probing"):
                answer.samples.extend(pack_samples(self._radio.probe(list(map(unpack_pair, probe.pairs)))))
            self._answer(answer)

    def _next_probe(self) -> pb.Probe | None:
        with self._for_prober:
            self._for_prober.wait_for(lambda: self._probe or self._stopped)
            probe, self._probe = self._probe, None
            return None if self._stopped else probe

    def _read_signal(self) -> None:
        if "signal" not in self._radio.measures:
            return
        with self._forgiving("reading the signal"):
            beam, _ = self._steering.state()
            signal_db = self._radio.signal()
            beam_after, _ = self._steering.state()
            if signal_db is None or beam_after != beam:
                self._signal = None
                return
            self._signal = SignalReading(beam, float(signal_db), time.monotonic())
            if abs(signal_db - self._news_db) >= NEWS_DB and not self._stopped:
                self._news_db = signal_db
                self._on_signal()

    def _read_heading(self) -> None:
        if "heading" not in self._radio.measures:
            return
        with self._forgiving("reading the heading"):
            degrees = self._radio.heading()
            self.heading = None if degrees is None else HeadingReading(float(degrees) % 360, time.monotonic())
            if degrees is not None and abs(degrees - self._news_deg) >= NEWS_DEG and not self._stopped:
                self._news_deg = degrees
                self._on_signal()

    def _measure(self, question: pb.Measure) -> None:
        radio, answer = self._radio, pb.Measurement(id=question.id)
        with self._forgiving("measuring"):
            if isinstance(radio, BareArray):
                radio.peer_beams = list(question.peer_beams)
                answer.samples.extend(pack_samples(radio.sweep(question.budget_us / 1e6)))
            elif question.kind == pb.MEASUREMENT_KIND_SWEEP:
                answer.samples.extend(pack_samples(radio.sweep()))
            else:
                choice = radio.choice()
                signal_db = radio.signal() if "signal" in radio.measures else None
                answer = pb.Measurement(id=question.id, choice=choice, signal_db=signal_db)
        self._answer(answer)

    def _answer(self, answer: pb.Measurement) -> None:
        answer.stamp_us = microseconds(time.monotonic())
        if not self._stopped:
            self._on_answer(answer)

    @contextmanager
    def _forgiving(self, action: str) -> Iterator[None]:
        """Whatever a driver raises costs one reading. Only `LockLostError` also ends the lock."""
        try:
            yield
        except BaseException as failure:
            if (error := safe_text(failure)) != self._last_errors.get(action):
                log.warning("%s failed: %s", action, error, exc_info=log.isEnabledFor(logging.DEBUG))
            self._last_errors[action] = error
            if isinstance(failure, LockLostError):
                self._steering.lose_lock(error)
