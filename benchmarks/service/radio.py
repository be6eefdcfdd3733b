"""A replayed radio that notes its calls in a file, and misbehaves while a switch file lies beside it."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from beamvis.codebook import Weights
from beamvis.prediction import End, Pair
from beamvis_edge.config import Relative
from beamvis_edge.radios.replay import ReplayRadio


class Call(NamedTuple):
    time_s: float
    """When the call took effect."""
    name: str
    value: Any
    """The beam of `steer`, or the number of pairs of `probe`."""


def read_calls(log: Path) -> list[Call]:
    return [Call(*json.loads(line)) for line in log.read_text().split("\n")[:-1]]


def switch(log: Path, fault: str, call: str) -> Path:
    """While this file exists, that call will `block` or `raise`."""
    return log.with_suffix(f".{fault}-{call}")


class NotingRadio(ReplayRadio):
    class Options(ReplayRadio.Options):
        log: Relative
        release_s: float = 0

    options: Options

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        self.release_s = options.release_s

    def steer(self, beam: int, weights: Weights | None) -> None:
        self._misbehave("steer")
        super().steer(beam, weights)
        self._note("steer", beam)

    def release(self) -> None:
        self._misbehave("release")
        super().release()
        self._note("release")

    def signal(self) -> float:
        self._misbehave("signal")
        return super().signal()

    def choice(self) -> int | None:
        self._note("choice")
        return super().choice()

    def sweep(self) -> dict[Pair, float]:
        self._misbehave("sweep")
        self._note("sweep")
        return super().sweep()

    def probe(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        self._misbehave("probe")
        self._note("probe", len(pairs))
        return super().probe(pairs)

    def _misbehave(self, call: str) -> None:
        while switch(self.options.log, "block", call).exists():
            time.sleep(0.01)
        if switch(self.options.log, "raise", call).exists():
            raise OSError("the radio refused")

    def _note(self, call: str, value: object = None) -> None:
        with self.options.log.open("a") as file:
            file.write(json.dumps([time.monotonic(), call, value]) + "\n")
