"""Sharing the event loop among links whose trackers all have work at once."""

import asyncio
from collections import deque
from collections.abc import Callable

LONG_S = 0.001  # a job that takes less is followed at once


class Turns:
    """Runs jobs in order. A long one is followed by a pause as long, in which the streams catch up.

    A message takes several passes of the loop. With a job in each, a lease would run out on its way.
    """

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()

    def add(self, job: Callable[[], None]) -> None:
        if not self._jobs:
            asyncio.get_running_loop().call_soon(self._run_next)
        self._jobs.append(job)

    def _run_next(self) -> None:
        loop = asyncio.get_running_loop()
        started_s = loop.time()
        try:
            self._jobs[0]()
        finally:
            self._jobs.popleft()
            took_s = loop.time() - started_s
            if self._jobs:
                loop.call_later(took_s if took_s > LONG_S else 0, self._run_next)
