"""The thread that reads a radio, so that a slow reading delays neither steering nor releasing."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from beamvis_edge.agent.steering import Steering
from beamvis_edge.radios import Radio, safe_text
from beamvis_edge.v1 import beam_service_pb2 as pb

FRESH_POLLS = 3  # a reading stands through two that fail or are slow

log = logging.getLogger(__name__)


class Signal(NamedTuple):
    beam: int
    db: float | None
    read_s: float


class Measuring:
    def __init__(
        self, radio: Radio, steering: Steering, on_answer: Callable[[pb.Measurement], object]
    ) -> None:
        self._radio, self._steering, self._on_answer = radio, steering, on_answer
        self._questions = queue.SimpleQueue[pb.Measure]()
        self._signal: Signal | None = None
        self._stopped, self._last_error = False, ""

    def __enter__(self) -> "Measuring":
        if self._radio.measures:
            threading.Thread(target=self._keep_reading, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True

    def ask(self, question: pb.Measure) -> None:
        self._questions.put(question)

    def signal_on(self, beam: int | None) -> float | None:
        """The latest signal, if it was read lately and on this beam."""
        signal = self._signal
        oldest_s = time.monotonic() - FRESH_POLLS * self._radio.poll_s
        return signal.db if signal and signal.beam == beam and signal.read_s > oldest_s else None

    def _keep_reading(self) -> None:
        while not self._stopped:
            try:
                question = self._questions.get(timeout=self._radio.poll_s)
            except queue.Empty:
                question = None
            answer = pb.Measurement(id=question.id if question else 0)
            try:
                if question:
                    self._signal = None
                    answer = self._measure(question)
                elif "signal" in self._radio.measures:
                    self._read_signal()
            except BaseException as failure:  # whatever a driver raises costs one reading, and no more
                if (error := safe_text(failure)) != self._last_error:
                    log.warning("measuring failed: %s", error, exc_info=log.isEnabledFor(logging.DEBUG))
                self._last_error = error
            if question and not self._stopped:
                self._on_answer(answer)

    def _read_signal(self) -> None:
        beam, _ = self._steering.state()
        if beam is not None:
            signal_db = self._radio.signal()
            beam_after, _ = self._steering.state()
            self._signal = Signal(beam, signal_db, time.monotonic()) if beam_after == beam else None

    def _measure(self, question: pb.Measure) -> pb.Measurement:
        radio = self._radio
        if question.kind == pb.MEASUREMENT_KIND_SWEEP:
            samples = [
                pb.Sample(tx_beam=tx, rx_beam=rx, snr_db=None if math.isnan(snr) else snr)
                for (tx, rx), snr in radio.sweep().items()
            ]
            return pb.Measurement(id=question.id, samples=samples)
        choice = radio.choice()
        return pb.Measurement(
            id=question.id, choice=choice, signal_db=radio.signal() if "signal" in radio.measures else None
        )
