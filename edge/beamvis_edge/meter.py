"""The thread that reads a radio, so that a slow reading delays neither steering nor releasing."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable

from beamvis_edge.pilot import Pilot
from beamvis_edge.radios import Radio, safe_text
from beamvis_edge.v1 import beam_service_pb2 as pb

log = logging.getLogger(__name__)


class Meter:
    def __init__(self, radio: Radio, pilot: Pilot, on_answer: Callable[[pb.Measurement], object]) -> None:
        self._radio, self._pilot, self._on_answer = radio, pilot, on_answer
        self._questions = queue.SimpleQueue[pb.Measure]()
        self._signal: tuple[int | None, float | None, float] = None, None, 0
        self._stopped, self._last_error = False, ""

    def __enter__(self) -> "Meter":
        if self._radio.measures:
            threading.Thread(target=self._keep_reading, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True

    def ask(self, question: pb.Measure) -> None:
        self._questions.put(question)

    def signal_on(self, beam: int | None) -> float | None:
        """The latest signal, if it was read lately and on this beam."""
        read_on, signal_db, read_s = self._signal
        return signal_db if read_on == beam and time.monotonic() - read_s < 3 * self._radio.poll_s else None

    def _keep_reading(self) -> None:
        while not self._stopped:
            try:
                question = self._questions.get(timeout=self._radio.poll_s)
            except queue.Empty:
                question = None
            answer = pb.Measurement(id=question.id if question else 0)
            try:
                if question:
                    self._signal = None, None, 0
                    answer = self._measure(question)
                elif "signal" in self._radio.measures and (beam := self._pilot.state()[0]) is not None:
                    signal_db = self._radio.signal()
                    self._signal = (
                        beam if self._pilot.state()[0] == beam else None,
                        signal_db,
                        time.monotonic(),
                    )
            except BaseException as failure:  # whatever a driver raises costs one reading, and no more
                if (error := safe_text(failure)) != self._last_error:
                    log.warning("measuring failed: %s", error, exc_info=log.isEnabledFor(logging.DEBUG))
                self._last_error = error
            if question and not self._stopped:
                self._on_answer(answer)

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
