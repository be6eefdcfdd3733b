"""The threads that call a radio. They keep the lease by themselves, whatever becomes of the network."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from beamvis.codebook import Weights
from beamvis_edge.agent.lease import Lease
from beamvis_edge.radios import Radio, RadioError, safe_text

RELEASE_TIMEOUT_S = 2.0
"""A release gets this long beyond the radio's `release_s`. Then it is abandoned, and another is made."""
MAX_HUNG_RELEASES = 8
LAST_CHECK_S = 7.0
"""An agent that is stopping waits this long after a failed call to steer, in case that takes effect."""
STEER_TIMEOUT_S = 7.0
"""It waits this long for a call to steer that has not returned. systemd's unit allows for both waits."""
GIVE_UP_S = 60.0
"""How long a program that is ending goes on with a release that fails. A radio can reboot in that time."""
# A call to steer that overruns a release's time-out by this much has hung, and systemd restarts the agent.
STUCK_S = 5.0

DeadlineListener = Callable[[float, bool], object]
"""A function that is told when the radio should be free, and whether a call to steer may yet land."""

log = logging.getLogger(__name__)


class Steering:
    """Carries out one radio's lease. It releases the radio when it starts, and when it stops."""

    def __init__(
        self,
        radio: Radio,
        on_change: Callable[[], object] = lambda: None,
        on_deadline: DeadlineListener = lambda *_: None,
        failures_are_final: bool = False,
    ) -> None:
        self._radio, self._on_change, self._on_deadline = radio, on_change, on_deadline
        # The limit also holds from the start, or an agent that keeps restarting would escape it.
        self._lease = Lease(
            radio.min_interval_s, failures_are_final, allowed_s=time.monotonic() + radio.min_interval_s
        )
        self._patience_s = RELEASE_TIMEOUT_S + radio.release_s
        self.may_be_locked = False
        """Whether `stop` is to wait out a radio that refuses its release. Any call to steer sets it."""
        self._stopped = False
        self._weights: Weights | None = None
        self._lock = threading.Lock()
        self._for_steerer = threading.Condition(self._lock)
        self._for_releaser = threading.Condition(self._lock)
        self._for_stop = threading.Condition(self._lock)
        self._steering_since_s = math.inf
        self._releases_in_progress = 0
        self._last_error = ""

    def start(self) -> None:
        _in_background(self._keep_steering)
        _in_background(self._keep_releasing)

    def stop(self) -> None:
        self.want(None)
        with self._lock:
            self._for_stop.wait_for(lambda: self._lease.steering is None, STEER_TIMEOUT_S)
            freed = self._wait_until_free()
            if (linger_s := self._lease.failed_s + LAST_CHECK_S - time.monotonic()) > 0:
                log.warning("a call to steer failed and may yet land; releasing again in %.0f s", linger_s)
                self._for_stop.wait_for(lambda: False, linger_s)
                self._lease.lose_track()
                self._wake()
                freed = self._wait_until_free()
            if self.may_be_locked and self._lease.release_failed:
                log.warning("the radio may still be locked; releasing it for up to %.0f s more", GIVE_UP_S)
                is_released = self._for_stop.wait_for(lambda: not self._lease.release_failed, GIVE_UP_S)
                freed = is_released and self._wait_until_free()
            self._stopped = True
            self._wake()
        if not freed:
            raise RadioError(
                f"the radio may still be locked ({self._last_error or 'steering does not return'}); "
                "`beamvis-edge release` tries again"
            )

    def want(self, beam: int | None, expiry_s: float = 0, weights: Weights | None = None) -> None:
        """Have the radio on `beam` until the monotonic time `expiry_s`; `None` releases it."""
        with self._lock:
            before, self._weights = self._lease.release_at_s, weights
            self._lease.want(beam, expiry_s)
            if self._lease.steer_at_s(time.monotonic()) < math.inf:
                self._for_steerer.notify()
            if self._lease.release_at_s < before:
                self._for_releaser.notify()
            self._tell_deadline()

    def lose_lock(self, error: str) -> None:
        """Release the radio if it is locked, whatever its lease says, and report `error` as the fault."""
        with self._lock:
            self._lease.lose_lock(error, time.monotonic())
            self._wake()

    def state(self) -> tuple[int | None, str]:
        """The beam to which the radio is locked, and any fault."""
        with self._lock:
            return self._lease.applied, self._lease.fault(time.monotonic())

    def is_responsive(self) -> bool:
        """Whether the radio's calls still return. If not, only a new process can help."""
        steering_s = time.monotonic() - self._steering_since_s
        return steering_s < STUCK_S + self._patience_s and self._releases_in_progress < MAX_HUNG_RELEASES

    def _wait_until_free(self) -> bool:
        # It allows for two releases, since one may hang.
        return self._for_stop.wait_for(lambda: self._lease.is_free, 2 * self._patience_s)

    def _keep_steering(self) -> None:
        with self._lock:
            while self._wait(self._for_steerer, self._lease.steer_at_s):
                self._steering_since_s = time.monotonic()
                self.may_be_locked = True
                beam = self._lease.begin_steer(self._steering_since_s)
                self._for_releaser.notify()
                self._tell_deadline()
                error = self._call("steering", partial(self._radio.steer, beam, self._weights))
                self._steering_since_s = math.inf
                self._lease.end_steer(error, time.monotonic())
                self._wake()

    def _keep_releasing(self) -> None:
        with self._lock:
            while self._wait(self._for_releaser, lambda _: self._lease.next_release_s):
                self._lease.begin_release()
                self._tell_deadline()
                self._lease.end_release(self._release_in_time(), time.monotonic())
                self._wake()

    def _release_in_time(self) -> str:
        """Release on a thread of its own, so that a call that hangs can be left behind. Gives any error."""
        errors: list[str] = []
        left_behind = False

        def release() -> None:
            with self._lock:
                errors.append(self._call("releasing", self._radio.release))
                self._releases_in_progress -= 1
                if left_behind:  # A release that ends this late may have undone a newer lock.
                    self._lease.lose_track()
                self._wake()

        if self._releases_in_progress < MAX_HUNG_RELEASES:
            self._releases_in_progress += 1
            _in_background(release)
        if self._for_releaser.wait_for(lambda: bool(errors), self._patience_s):
            return errors[0]
        left_behind = True
        return self._report("releasing does not return")

    def _wait(self, condition: threading.Condition, due_s: Callable[[float], float]) -> bool:
        while not self._stopped and (delay := due_s(now := time.monotonic()) - now) > 0:
            condition.wait(min(delay, 60))
        return not self._stopped

    def _call(self, action: str, call: Callable[[], None]) -> str:
        """Call the radio without the lock, and give the error, if any."""
        self._lock.release()
        try:
            call()
        except BaseException as failure:  # Not even `SystemExit` or `CancelledError` may end this thread.
            log.debug("the driver's traceback", exc_info=True)
            return self._report(f"{action} failed: {safe_text(failure)}")
        finally:
            self._lock.acquire()
        return ""

    def _report(self, error: str) -> str:
        if error != self._last_error:
            log.warning("%s", error)
        self._last_error = error
        return error

    def _tell_deadline(self) -> None:
        self._on_deadline(self._lease.free_by_s, self._lease.may_lock_late(time.monotonic()))

    def _wake(self) -> None:
        for condition in (self._for_steerer, self._for_releaser, self._for_stop):
            condition.notify()
        self._tell_deadline()
        if not self._stopped:
            self._on_change()


@contextmanager
def steering_all(steerings: Sequence[Steering]) -> Iterator[None]:
    """Run the steerings during the block. They stop in parallel, so one that hangs keeps no other locked."""
    for steering in steerings:
        steering.start()
    try:
        yield
    finally:
        with ThreadPoolExecutor(len(steerings)) as threads:
            endings = [threads.submit(steering.stop) for steering in steerings]
        for ending in endings:
            ending.result()


def release_now(*radios: Radio, is_last_resort: bool = False) -> None:
    """Release radios, past a call that fails or hangs, or raise `RadioError`.

    It tries for a few seconds or, as the last resort, for `GIVE_UP_S` more.
    """
    steerings = [Steering(radio) for radio in radios]
    for steering in steerings:
        steering.may_be_locked = is_last_resort
    with steering_all(steerings):
        pass


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()  # A stuck call must not hold up the exit.
