"""The steps that lock a radio to a poor beam, and see from its own readings whether it went and came back."""

import statistics
import time
from collections.abc import Callable, Iterator

from beamvis_edge.agent.bare_array import ROUND
from beamvis_edge.radio_check.calls import TimedRadio, finish, start
from beamvis_edge.radio_check.levels import ReadingChecks
from beamvis_edge.radio_check.results import StepError, StepResult
from beamvis_edge.radios import Radio

SHOWS_S = 2.0  # A radio's readings may lag this far behind a change. Some are refreshed once a second.
LATE_S = 0.25  # A release may show this long after `release_s`, for the reading itself and a busy machine.
SIGNAL_READINGS = 3  # The median of this many readings ignores one wild one.
RAPID_LOCKS = 6  # This is even, so that the locks end on the poor beam.

NO_TIME = "min_interval_s leaves no time for more locks; raise --max-wait-s"
UNSEEN = "it cannot be seen without choice, or signal with locks_receive_beam"


class LockChecks:
    """Each step leaves the radio locked or free for the next, so they run in the order of the methods."""

    def __init__(self, radio: TimedRadio, levels: ReadingChecks) -> None:
        self._radio = radio
        self._levels = levels
        self._good_signal_db: float | None = None
        self._lock_shows = False

    def check_lock(self) -> Iterator[StepResult]:
        """The radio goes to the beam that it is given."""
        if not self._radio.can_steer():
            yield StepResult("skip", "lock", NO_TIME)
            return
        driver, beam = self._radio.radio, self._levels.poor_beam
        if "signal" in driver.measures and driver.locks_receive_beam:
            self._good_signal_db = _signal_db(self._radio)
        can_be_seen = "choice" in driver.measures or self._good_signal_db is not None
        self._radio.steer(beam)
        if not can_be_seen or beam == self._levels.best_beam:
            reason = "it has no other beam to tell it from" if can_be_seen else UNSEEN
            yield StepResult("skip", "lock", f"steer took beam {beam}, but {reason}")
            return
        self._await_lock(f"steer took beam {beam}, but the radio's readings do not show it")
        self._lock_shows = True
        yield StepResult("ok", "lock", f"the radio went to beam {beam}")

    def check_probe_keeps_lock(self) -> Iterator[StepResult]:
        """A probe returns to the locked beam, even to one that was locked while it ran."""
        if not (self._lock_shows and self._levels.probes_work):
            yield StepResult("skip", "probe in a lock", "it needs probes that work, and a lock that shows")
            return
        radio, levels = self._radio, self._levels
        pairs = [levels.pair_of(beam) for beam in radio.beams if beam != levels.best_beam][: ROUND - 1]
        pairs.append(levels.pair_of(levels.best_beam))  # A radio that stays there is plainly not locked.
        radio.probe(pairs)
        self._await_lock("after a probe, the radio is no longer on the locked beam")
        yield StepResult("ok", "probe in a lock", "the lock stays")

        if not radio.can_steer(2):
            yield StepResult("skip", "lock in a probe", NO_TIME)
            return
        radio.steer(levels.best_beam)
        radio.wait_to_steer()
        probe_s = radio.times_s["probe"][-1]
        probing = start(lambda: radio.probe(pairs))
        time.sleep(probe_s / 2)
        radio.steer(levels.poor_beam)
        finish("probe", probing)
        self._await_lock("a lock that came during a probe was undone by it; they run on different threads")
        yield StepResult("ok", "lock in a probe", "the new lock stays")

    def check_release(self) -> Iterator[StepResult]:
        """The radio is back on a good beam within `release_s`."""
        yield self._release("release", self._radio)

    def check_guard(self, open_radio: Callable[[], Radio]) -> Iterator[StepResult]:
        """A second instance can undo the first one's lock, and does not spoil its readings."""
        radio, levels = self._radio, self._levels
        is_locked = self._lock_shows and radio.can_steer()
        if is_locked:
            radio.steer(levels.poor_beam)
            self._await_lock("a second lock does not show in the radio's readings")
        try:
            second = TimedRadio(finish("opening it", start(open_radio)))
        except StepError as failure:
            text = f"a frozen agent's lock would stay, since a second instance does not start: {failure}"
            yield StepResult("note", "guard", text)
            return
        if self._lock_shows and not is_locked:
            second.release()
            result = StepResult("skip", "guard", f"a second instance can call release, but {NO_TIME}")
        else:
            result = self._release("guard", second)
        if levels.probes_work:
            best = levels.pair_of(levels.best_beam)
            least_db = levels.by_beam_db[levels.best_beam] - levels.clear_db
            if not any(radio.probe([best])[best] > least_db for _ in range(SIGNAL_READINGS)):
                raise StepError(
                    "a second instance spoils the first one's probes; __init__ must reset nothing"
                )
        yield result

    def check_rate(self) -> Iterator[StepResult]:
        """The radio takes locks as fast as it says."""
        interval_s = self._radio.radio.min_interval_s
        if not self._radio.can_steer(RAPID_LOCKS):
            yield StepResult("skip", "rate", NO_TIME)
            return
        for _ in range(RAPID_LOCKS // 2):
            self._radio.steer(self._levels.best_beam)
            self._radio.steer(self._levels.poor_beam)
        if self._lock_shows:
            self._await_lock("it lost the last of several quick locks; raise min_interval_s")
        yield StepResult("ok", "rate", f"it took {RAPID_LOCKS} locks, {interval_s:g} s apart")

    def _release(self, step: str, radio: TimedRadio) -> StepResult:
        """Release through that instance, and read the result through it too."""
        who = "release" if radio is self._radio else "a second instance's release"
        allowed_s = radio.radio.release_s
        started_s = time.monotonic()
        radio.release()
        if not radio.radio.sweeps_by_itself:
            return StepResult("ok", step, f"{who} returns, and a bare array has nothing to undo")
        if not self._lock_shows:
            return StepResult("skip", step, f"{who} returns, but there is no lock that shows")
        seen_s = _first_time(lambda: self._is_locked(radio) is False, started_s + allowed_s + SHOWS_S)
        if seen_s is None:
            raise StepError(f"after {who}, the radio is not back on a beam of its own")
        took_s = seen_s - started_s
        if took_s > allowed_s + LATE_S:
            raise StepError(f"it found its own beam after {took_s:.2f} s; raise release_s from {allowed_s:g}")
        return StepResult("ok", step, f"after {who}, it found its own beam in {took_s:.2f} s")

    def _await_lock(self, fault: str) -> None:
        if _first_time(lambda: bool(self._is_locked(self._radio)), time.monotonic() + SHOWS_S) is None:
            raise StepError(fault)

    def _is_locked(self, radio: TimedRadio) -> bool | None:
        """Whether it is on the poor beam; `None` if it has no link, and so no choice."""
        if "choice" in radio.radio.measures:
            beam = radio.choice()
            return None if beam is None else beam == self._levels.poor_beam
        assert self._good_signal_db is not None
        signal_db = _signal_db(radio)
        return signal_db is None or signal_db < self._good_signal_db - self._levels.clear_db


def _signal_db(radio: TimedRadio) -> float | None:
    heard_db = [db for _ in range(SIGNAL_READINGS) if (db := radio.signal()) is not None]
    return statistics.median(heard_db) if heard_db else None


def _first_time(condition: Callable[[], bool], deadline_s: float) -> float | None:
    """The monotonic time at which the first test that found it true began; `None` if none did."""
    while True:
        asked_s = time.monotonic()
        if condition():
            return asked_s
        if asked_s > deadline_s:
            return None
        time.sleep(0.02)
