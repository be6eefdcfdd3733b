"""The threads that call a radio. They keep the lease by themselves, whatever becomes of the network."""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from beamvis.codebook import Weights
from beamvis_edge.hold import Hold
from beamvis_edge.radios import Radio, RadioError, safe_text

STOP_TIMEOUT_S = 1.5
STUCK_S = 5.0

log = logging.getLogger(__name__)


class Pilot:
    """Use in a `with` block, which releases the radio at its start and at its end."""

    def __init__(self, radio: Radio, on_change: Callable[[], object] = lambda: None) -> None:
        self._radio, self._on_change = radio, on_change
        # The limit also holds from the start, or an agent that keeps restarting would escape it.
        self._hold = Hold(radio.min_interval_s, allowed_s=time.monotonic() + radio.min_interval_s)
        self._patience_s, self._stopped = STOP_TIMEOUT_S + radio.release_s, False
        self._weights: Weights | None = None
        self._lock = threading.Lock()
        self._for_steerer, self._for_releaser, self._for_stop = (
            threading.Condition(self._lock) for _ in range(3)
        )
        self._calls: dict[str, float] = {}
        self._last_error = ""

    def __enter__(self) -> "Pilot":
        for loop in (self._keep_steering, self._keep_releasing):
            threading.Thread(target=loop, daemon=True).start()  # a stuck call must not hold up the exit
        return self

    def __exit__(self, *_: object) -> None:
        self.want(None)
        with self._lock:
            freed = self._for_stop.wait_for(lambda: self._hold.is_free, self._patience_s)
            self._stopped = True
            self._wake()
        if not freed:
            raise RadioError("the radio may still be locked; run `beamvis-edge release`")

    def want(self, beam: int | None, expiry_s: float = 0, weights: Weights | None = None) -> None:
        """Have the radio on `beam` until the monotonic time `expiry_s`; `None` releases it."""
        with self._lock:
            before, self._weights = self._hold.release_at_s, weights
            self._hold.want(beam, expiry_s)
            if self._hold.steer_at_s(time.monotonic()) < math.inf:
                self._for_steerer.notify()
            if self._hold.release_at_s < before:
                self._for_releaser.notify()

    def state(self) -> tuple[int | None, str]:
        """The beam to which the radio is locked, and any fault."""
        with self._lock:
            now = time.monotonic()
            slow = "releasing is slow" if now - self._calls.get("releasing", now) > self._patience_s else ""
            return self._hold.applied, self._hold.fault(now) or slow

    def is_responsive(self) -> bool:
        return (
            time.monotonic() - min(list(self._calls.values()), default=math.inf) < STUCK_S + self._patience_s
        )

    def _keep_steering(self) -> None:
        with self._lock:
            while self._wait(self._for_steerer, self._hold.steer_at_s):
                steer = partial(self._radio.steer, self._hold.begin_steer(time.monotonic()), self._weights)
                self._for_releaser.notify()
                self._hold.end_steer(self._call("steering", steer), time.monotonic())
                self._wake()

    def _keep_releasing(self) -> None:
        with self._lock:
            while self._wait(self._for_releaser, lambda _: self._hold.release_at_s):
                self._hold.begin_release()
                self._hold.end_release(self._call("releasing", self._radio.release), time.monotonic())
                self._wake()

    def _wait(self, condition: threading.Condition, due_s: Callable[[float], float]) -> bool:
        while not self._stopped and (delay := due_s(now := time.monotonic()) - now) > 0:
            condition.wait(min(delay, 60))
        return not self._stopped

    def _call(self, action: str, call: Callable[[], None]) -> str:
        """Call the radio without the lock, and give the error, if any."""
        self._calls[action], error = time.monotonic(), ""
        self._lock.release()
        try:
            call()
        except Exception as failure:  # whatever a driver raises, the radio must still be released
            error = f"{action} failed: {safe_text(failure)}"
            if error != self._last_error:
                log.warning("%s", error, exc_info=log.isEnabledFor(logging.DEBUG))
            self._last_error = error
        finally:
            self._lock.acquire()
            del self._calls[action]
        return error

    def _wake(self) -> None:
        for condition in (self._for_steerer, self._for_releaser, self._for_stop):
            condition.notify()
        if not self._stopped:
            self._on_change()
