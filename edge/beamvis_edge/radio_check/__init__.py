"""`beamvis-edge check-radio`: tries a driver on its radio, as an agent and its guard would use it."""

import signal
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from beamvis_edge.agent.guard import release_for_good
from beamvis_edge.radio_check.calls import TimedRadio
from beamvis_edge.radio_check.declarations import check_declarations
from beamvis_edge.radio_check.levels import ReadingChecks
from beamvis_edge.radio_check.locks import LockChecks
from beamvis_edge.radio_check.results import StepError, StepResult
from beamvis_edge.radios import Radio, RadioError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
SLOW = {
    "steer": (0.05, "the beam lags a moving station"),  # This is a frame of a camera at 20 a second.
    "probe": (0.02, "probes are of most use under 20 ms. To record, raise --max-gap-ms and lower --rate"),
    # A capture may span 100 ms, and the frame's age takes the rest.
    "sweep": (0.06, "to record, raise --max-gap-ms"),
    "choice": (0.06, "to record, raise --max-gap-ms"),
}
"""By method: the median time in seconds beyond which it is noted, and what that costs."""


def check_radio(
    open_radio: Callable[[], Radio],
    report: Callable[[StepResult], object],
    peer_beam: int | None = None,
    max_wait_s: float = 10.0,
) -> bool:
    """Whether no step failed. Each result is reported as it comes, and the radio is released at the end.

    `peer_beam` is the peer's part of each probed pair. At most `max_wait_s` is spent on waiting for the
    radio's `min_interval_s`; steps whose locks do not fit are skipped. Call it from the main thread.
    """
    failed = []

    def run(step: str, results: Iterator[StepResult]) -> bool:
        try:
            for result in results:
                report(result)
        except StepError as failure:
            failed.append(step)
            report(StepResult("FAIL", step, str(failure)))
        return step not in failed

    driver = open_radio()
    if not run("driver", check_declarations(driver)):
        return False
    radio = TimedRadio(driver, max_wait_s)
    with _on_stop_signals(signal.SIG_IGN):  # Nothing may cut the last release short.
        try:
            with _on_stop_signals(signal.default_int_handler):
                # A radio that cannot be released is never locked.
                if run("start", _check_start(radio)):
                    for step, results in _steps(radio, open_radio, peer_beam):
                        run(step, results)
        finally:
            run("end", _leave_free(radio))
    return not failed


@contextmanager
def _on_stop_signals(handler: Any) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in STOP_SIGNALS}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # The command starts with SIGHUP blocked.
    try:
        yield
    finally:
        for number, earlier_handler in earlier.items():
            signal.signal(number, earlier_handler)


def _steps(
    radio: TimedRadio, open_radio: Callable[[], Radio], peer_beam: int | None
) -> Iterator[tuple[str, Iterator[StepResult]]]:
    levels = ReadingChecks(radio, peer_beam)
    readings = {
        "choice": levels.check_choice,
        "heading": levels.check_heading,
        "sweep": levels.check_sweep,
        "probe": levels.check_probe,
        "signal": levels.check_signal,
    }
    for name, check in readings.items():
        if name in radio.radio.measures:
            yield name, check()

    locks = LockChecks(radio, levels)
    yield "lock", locks.check_lock()
    if not radio.may_lock_late:  # A steer that failed may land at any time, and spoil the other steps.
        if "probe" in radio.radio.measures:
            yield "probe in a lock", locks.check_probe_keeps_lock()
        yield "release", locks.check_release()
        yield "guard", locks.check_guard(open_radio)
        yield "rate", locks.check_rate()
    yield "timing", _check_timing(radio)


def _check_start(radio: TimedRadio) -> Iterator[StepResult]:
    """An agent starts with a release, whether or not the radio is locked."""
    radio.release()
    radio.release()
    time.sleep(radio.radio.release_s)
    yield StepResult("ok", "start", "a radio that is already free can be released")


def _check_timing(radio: TimedRadio) -> Iterator[StepResult]:
    for name, times_s in sorted(radio.times_s.items()):
        median_s = statistics.median(times_s)
        text = f"{name} takes {median_s * 1e3:.1f} ms, and at most {max(times_s) * 1e3:.1f}"
        if name in SLOW and median_s > SLOW[name][0]:
            yield StepResult("note", "timing", f"{text}; {SLOW[name][1]}")
        else:
            yield StepResult("ok", "timing", text)


def _leave_free(radio: TimedRadio) -> Iterator[StepResult]:
    try:
        release_for_good(radio.radio, radio.may_lock_late)
    except RadioError as failure:
        raise StepError(str(failure)) from None
    yield StepResult("ok", "end", "the last call was a release")
