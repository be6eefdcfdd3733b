"""A second process beside an agent, which releases its radios if the agent is killed or frozen."""

import asyncio
import ctypes
import logging
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from beamvis_edge.agent.lease import LATE_LOCK_CHECK_S
from beamvis_edge.agent.steering import GIVE_UP_S, LAST_CHECK_S, release_now
from beamvis_edge.logs import start_logging
from beamvis_edge.radios import Radio, safe_text

POLL_S = 0.25
GRACE_S = 3.0
"""How long a living agent may be late with a release. It needs 2 s to get past one that hangs."""
REPLACE_AFTER_S = 1.0

PROCESSES = multiprocessing.get_context("spawn")
"""The guard is spawned, since a fork would share the driver's connections and its faults."""

log = logging.getLogger(__name__)


class Deadline(ctypes.Structure):
    """When the agent should have freed the radio, in memory that both processes share."""

    _fields_ = (("free_by_s", ctypes.c_double), ("may_lock_late", ctypes.c_bool))


class GuardedRadio:
    """A radio as its guard knows it. The guard's process calls `open_radio`, which must be picklable."""

    def __init__(self, open_radio: Callable[[], Radio]) -> None:
        self.open_radio = open_radio
        self.deadline = PROCESSES.RawValue(Deadline, math.inf, False)

    def hear_deadline(self, free_by_s: float, may_lock_late: bool) -> None:
        self.deadline.may_lock_late = may_lock_late
        self.deadline.free_by_s = free_by_s


async def keep_guarding(radios: Sequence[GuardedRadio]) -> None:
    """Keeps the guard's process going.

    It outlives this process only if that is killed. An agent that is asked to stop frees its radios itself.
    """
    while True:
        process = PROCESSES.Process(target=_guard, args=(radios,), daemon=True)
        process.start()
        while process.is_alive():
            await asyncio.sleep(REPLACE_AFTER_S)
        log.warning("the radio's guard ended with status %s; starting another", process.exitcode)


def _guard(radios: Sequence[GuardedRadio]) -> None:
    os.setsid()  # This puts it out of reach of Ctrl-Z, and of a signal to the agent's whole group.
    start_logging("guard: ")
    with ThreadPoolExecutor(len(radios)) as threads:
        for radio in radios:
            threads.submit(_stand_by, radio.open_radio, radio.deadline)


def _stand_by(open_radio: Callable[[], Radio], deadline: Deadline) -> None:
    agent = multiprocessing.parent_process()
    assert agent
    on_time_s, released = time.monotonic(), False
    while agent.is_alive():
        now_s = time.monotonic()
        if now_s < deadline.free_by_s:
            on_time_s, released = now_s, False
        elif not released and now_s > on_time_s + GRACE_S:
            released = _release(open_radio, deadline.may_lock_late, "the agent has overrun its lease")
        agent.join(POLL_S)

    # It gives up in the end, since a later try might undo the next agent's lock.
    given_up_s = time.monotonic() + GIVE_UP_S
    while deadline.free_by_s < math.inf or deadline.may_lock_late:
        if _release(open_radio, deadline.may_lock_late, "the agent is gone") or time.monotonic() > given_up_s:
            return
        time.sleep(LATE_LOCK_CHECK_S)


def release_for_good(radio: Radio, may_lock_late: bool) -> None:
    """Release it, and go on doing so for as long as a call to steer may yet land. Raises `RadioError`."""
    last_s = time.monotonic() + (LAST_CHECK_S if may_lock_late else 0)
    while True:
        is_last = time.monotonic() >= last_s
        release_now(radio)
        if is_last:
            return
        time.sleep(LATE_LOCK_CHECK_S)


def _release(open_radio: Callable[[], Radio], may_lock_late: bool, cause: str) -> bool:
    """Open the radio and release it, and log the `cause`. It returns whether that succeeded."""
    try:
        release_for_good(open_radio(), may_lock_late)
    except Exception as failure:  # A program's own `open_radio` may raise anything.
        log.warning("%s, and releasing it here failed: %s", cause, safe_text(failure))
        return False
    log.warning("%s; it has been released", cause)
    return True
