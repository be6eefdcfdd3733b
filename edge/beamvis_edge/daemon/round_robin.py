"""Sharing the event loop among links whose trackers all have work at once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from beamvis_edge.daemon.admission import Admission

LONG_S = 0.001  # A job that takes longer than this is followed by a pause.
PAUSE_S = 0.0003  # The event loop makes the several passes that send a message in this time.


class RoundRobin:
    """Runs jobs in order. After a long job it pauses, so that the streams catch up.

    Sending a message takes several passes of the event loop. If a job ran in each pass, a lease would run out
    before it had been sent.
    """

    def __init__(self, links: Sequence[str]) -> None:
        self.admission = Admission(links)
        self._jobs: deque[tuple[Callable[[], None], float]] = deque()
        """The waiting jobs, each with the time at which it was added."""

    def add(self, job: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        if not self._jobs:
            loop.call_soon(self._run_next)
        self._jobs.append((job, loop.time()))

    def _run_next(self) -> None:
        loop = asyncio.get_running_loop()
        started_s = loop.time()
        job, added_s = self._jobs[0]
        self.admission.hear_wait(started_s - added_s, started_s)
        try:
            job()
        finally:
            self._jobs.popleft()
            took_s = loop.time() - started_s
            if self._jobs:
                loop.call_later(PAUSE_S if took_s > LONG_S else 0, self._run_next)
