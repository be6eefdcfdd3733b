"""Exponential backoff with jitter, for waiting between attempts."""

import asyncio
import random
import time

FIRST_S, LONGEST_S = 0.1, 3.0


class Backoff:
    """Doubles its wait while attempts fail quickly, and starts again after one that lasted."""

    def __init__(self) -> None:
        self._wait_s, self._started_s = FIRST_S, time.monotonic()

    async def wait(self) -> None:
        if time.monotonic() - self._started_s > LONGEST_S:
            self._wait_s = FIRST_S
        await asyncio.sleep(self._wait_s * random.uniform(0.7, 1))
        self._wait_s, self._started_s = min(2 * self._wait_s, LONGEST_S), time.monotonic()
