"""Timing calls in alternating rounds, so that a change in the machine's speed affects all alike."""

import time
from collections.abc import Callable, Mapping, Sequence

import click
import numpy as np

Calls = Sequence[Callable[[], object]]


def compare(trials: Mapping[str, Calls], rounds: int) -> None:
    """Print each trial's times, and its mean as a multiple of the first trial's."""
    times_ms: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, calls in trials.items():
            calls[-1]()  # This call refills the caches that the trial before has emptied.
            for call in calls:
                started_s = time.perf_counter()
                call()
                times_ms[name].append((time.perf_counter() - started_s) * 1e3)
    unit_ms = np.mean(next(iter(times_ms.values())))
    for name, own_ms in times_ms.items():
        (p50, p99), mean = np.percentile(own_ms, [50, 99]), np.mean(own_ms)
        click.echo(f"{name:<36} p50 {p50:7.3f}  p99 {p99:7.3f}  mean {mean:7.3f} ms {mean / unit_ms:7.2f} x")
