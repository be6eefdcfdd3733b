"""Calling a driver that may be wrong: each call is timed, has a time-out, and has its answer checked."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from numbers import Integral, Real
from typing import Any, TypeVar

from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, Pair
from beamvis_edge.daemon.policy.readings import MAX_LEVEL_DB
from beamvis_edge.radio_check.results import StepError
from beamvis_edge.radios import Radio, safe_text

TIMEOUT_S = 15.0  # This is twice what an agent allows, since a first call may also have to open the radio.

T = TypeVar("T")
log = logging.getLogger(__name__)


def start(call: Callable[[], T]) -> "Future[T]":
    """Make the call on a thread of its own, which does not hold up the exit if it hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as failure:
            future.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return future


def finish(name: str, future: "Future[T]") -> T:
    """The result of a call that has been started. Raises `StepError` if it fails or hangs."""
    if not wait([future], TIMEOUT_S).done:
        raise StepError(f"{name} did not return in {TIMEOUT_S:g} s; give its I/O a time-out")
    if failure := future.exception():
        if isinstance(failure, StepError):
            raise failure
        log.debug("the driver's traceback", exc_info=failure)
        hint = "" if isinstance(failure, BeamvisError) else " (`beamvis-edge --verbose` shows it in full)"
        raise StepError(f"{name} failed: {safe_text(failure)}{hint}")
    return future.result()


class TimedRadio:
    """A radio whose methods raise `StepError` for anything that an agent could not use."""

    def __init__(self, radio: Radio, max_wait_s: float = 0.0) -> None:
        self.radio = radio
        self.beams = sorted(radio.codebook.weights if radio.codebook else radio.beams or ())
        self.times_s: dict[str, list[float]] = defaultdict(list)
        """How long each call took, by the method's name."""
        self.may_lock_late = False
        """Whether a call to steer failed or has not returned, and so may yet take effect."""
        self._wait_left_s = max_wait_s
        self._next_steer_s = -math.inf

    def can_steer(self, times: int = 1) -> bool:
        """Whether the radio's rate limit allows so many more locks, in the time that is left for waiting."""
        first_wait_s = max(self._next_steer_s - time.monotonic(), 0)
        return first_wait_s + (times - 1) * self.radio.min_interval_s <= self._wait_left_s

    def wait_to_steer(self) -> None:
        """Wait until `min_interval_s` has passed since the last lock."""
        wait_s = max(self._next_steer_s - time.monotonic(), 0)
        self._wait_left_s = max(self._wait_left_s - wait_s, 0)
        time.sleep(wait_s)

    def steer(self, beam: int) -> None:
        """Lock it, no sooner than its rate limit allows."""
        weights = self.radio.codebook.weights[beam] if self.radio.codebook else None
        self.wait_to_steer()
        earlier_call_failed, self.may_lock_late = self.may_lock_late, True
        try:
            self._call("steer", beam, weights)
        finally:
            self._next_steer_s = time.monotonic() + self.radio.min_interval_s
        self.may_lock_late = earlier_call_failed

    def release(self) -> None:
        """Release it once."""
        self._call("release")

    def choice(self) -> int | None:
        """Its beam, which is one of those that it declares."""
        beam = self._call("choice")
        if beam is not None and not (isinstance(beam, Integral) and int(beam) in self.beams):
            raise StepError(f"choice gave {beam!r}; expected one of its beams as an int, or None")
        return None if beam is None else int(beam)

    def signal(self) -> float | None:
        """Its signal in dB."""
        level_db = self._call("signal")
        level_db = math.nan if level_db is None else _level("signal", level_db)
        return None if math.isnan(level_db) else level_db

    def heading(self) -> float | None:
        """Its heading in degrees."""
        degrees = self._call("heading")
        if degrees is not None and not (isinstance(degrees, Real) and math.isfinite(degrees)):
            raise StepError(f"heading gave {degrees!r}; expected degrees, or None")
        return None if degrees is None else float(degrees)

    def sweep(self) -> dict[Pair, float]:
        """Levels in dB, by pair; NaN for a lost sample. A radio may report its peer's sweep alone."""
        return self._levels("sweep", self._call("sweep"), own_beams=[*self.beams, None])

    def probe(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        """As `sweep`, for exactly these pairs."""
        levels_db = self._levels("probe", self._call("probe", list(pairs)), own_beams=self.beams)
        if set(levels_db) != set(pairs):
            raise StepError(
                f"probe was asked for {list(pairs)} and answered for {list(levels_db)}. "
                "A lost sample is NaN. If the peer steers too, give --peer-beam"
            )
        return levels_db

    def _call(self, name: str, *arguments: object) -> Any:
        started_s = time.monotonic()
        answer = finish(name, start(lambda: getattr(self.radio, name)(*arguments)))
        self.times_s[name].append(time.monotonic() - started_s)
        return answer

    def _levels(self, name: str, answer: object, own_beams: Sequence[int | None]) -> dict[Pair, float]:
        if not isinstance(answer, Mapping):
            raise StepError(f"{name} gave a {type(answer).__name__}; expected a dict of pairs and their dB")
        own = ENDS.index(self.radio.end)
        for pair in answer:
            is_pair = isinstance(pair, tuple) and len(pair) == 2 and pair != (None, None)
            if not (is_pair and pair[own] in own_beams):
                raise StepError(
                    f"{name} gave the key {pair!r}; expected (tx_beam, rx_beam), "
                    f"with one of its own beams for {self.radio.end}"
                )
        return {pair: _level(name, level_db) for pair, level_db in answer.items()}


def _level(name: str, level_db: object) -> float:
    if not isinstance(level_db, Real) or MAX_LEVEL_DB < abs(float(level_db)) < math.inf:
        raise StepError(f"{name} gave the level {level_db!r}; expected dB, or NaN for a lost sample")
    return float(level_db) if math.isfinite(level_db) else math.nan
