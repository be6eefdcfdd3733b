"""The streams that follow a link or a station. Nothing is queued for a slow reader."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Watchers:
    def __init__(self) -> None:
        self._events: set[asyncio.Event] = set()

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever there is news."""
        changed = asyncio.Event()
        self._events.add(changed)
        try:
            yield changed
        finally:
            self._events.remove(changed)

    def wake(self) -> None:
        for event in self._events:
            event.set()
