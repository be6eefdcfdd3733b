"""The same radios with no camera. Each run starts on the best pair, at no cost.

Hundreds of policies are tried, so each has a radio of its own, and they are all played side by side.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours, Rivals
from beamvis.evaluation.over_time.timeline import ROUNDING_S, Steps, Tick
from beamvis.evaluation.over_time.traffic import Array
from beamvis.pair_grid import Levels, Numbers

WORSE_DB = 3.0  # A radio tries the path that it left at every moment, while its own is this much weaker.
CHANGE_DEVIATIONS = 3.0  # A reading this many standard deviations from its pair's average restarts that.


class SweepPolicy(NamedTuple):
    """The settings of a radio that finds its beams without a camera."""

    period_s: float
    """It sweeps at least this often."""
    fall_db: float = math.inf
    """It also sweeps when its signal has fallen by this much."""
    look_db: float = math.inf
    """It tries its beams' rivals when its signal has changed by this much."""
    rivals: Rivals = Rivals(nearest=2)
    remembers: bool = False
    """Whether it tries the path that it last left before it sweeps, and whenever that was the stronger."""
    memory: float = 0.0
    """The weight that a pair's earlier readings keep in its average, from one moment to the next."""


SWEEP_PERIODS_S = 0, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10
RIVALS = [*(Rivals(nearest=count) for count in (1, 2, 4, 8)), *(Rivals(stride=n) for n in (1, 2, 3))]
"""Strides help in a dense codebook that is numbered in order, where the nearest beams hardly differ."""
AVERAGED_DB = 0.5  # Averaging makes a radio lag, which pays only from about this much noise.


def periodic_policies(noise_db: float) -> list[SweepPolicy]:
    """The policies to try for a radio that only sweeps at intervals."""
    settings = product(SWEEP_PERIODS_S, _memories(noise_db))
    return [SweepPolicy(period_s, memory=memory) for period_s, memory in settings]


def following_policies(noise_db: float) -> list[SweepPolicy]:
    """The policies to try for a radio that also tries rival beams.

    Thresholds that noise alone would often cross are left out.
    """
    falls_db = [fall_db for fall_db in (0.7, 1.5, 3) if fall_db >= 2.5 * noise_db] + [6]
    looks_db = [0] + [look_db for look_db in (0.5, 1, 2) if look_db >= 0.8 * noise_db]
    settings = product((0.25, 1, 10), falls_db, looks_db, RIVALS, (False, True), _memories(noise_db))
    return [SweepPolicy(*values) for values in settings]


def _memories(noise_db: float) -> tuple[float, ...]:
    return (0.0, 0.7) if noise_db >= AVERAGED_DB else (0.0,)


class Averages:
    """Each radio's exponential moving average of each pair's readings. A memory of 0 keeps the latest."""

    def __init__(self, noise_db: float, memories: Array, pairs: int) -> None:
        self._noise_db, self._memories = noise_db, memories
        self.moment = 0
        """The number of the run's present tick."""
        # These are (radios, pairs + 1). The last column takes the readings of pair -1, which is none.
        self._means_db, self._weights, self._read_at = np.zeros((3, len(memories), pairs + 1), np.float32)

    def best(self, radios: Numbers, pairs: Numbers, read_db: Array) -> tuple[Array, Numbers]:
        """Take in some radios' readings, (radios, pairs). Give each one's highest average, and its pair."""
        if self._memories.any():
            read_db = np.where(pairs < 0, -np.inf, self._add(radios[:, None], pairs, read_db))
        best = np.arange(len(radios)), read_db.argmax(axis=1)
        return read_db[best], pairs[best]

    def _add(self, radios: Numbers, pairs: Numbers, read_db: Array) -> Array:
        cells = radios, pairs
        changes_db = np.where(pairs < 0, 0, read_db - self._means_db[cells])
        is_steady = np.abs(changes_db) <= CHANGE_DEVIATIONS * self._noise_db
        memories = self._memories[radios]
        # A radio with no memory keeps nothing, even of a reading at the same moment.
        kept = np.where(memories > 0, memories ** (self.moment - self._read_at[cells]), 0)
        weights = 1 + self._weights[cells] * kept * is_steady
        means_db: Array = self._means_db[cells] + changes_db / weights
        self._means_db[cells], self._weights[cells], self._read_at[cells] = means_db, weights, self.moment
        return means_db


class Radios:
    """A radio for each policy. Every array is (radios,), and a pair is known by its index."""

    def __init__(
        self, policies: Sequence[SweepPolicy], first: Tick, neighbours: Neighbours, meter: Meter
    ) -> None:
        self._neighbours, self._meter = neighbours, meter
        periods_s, falls_db, looks_db, rivals, remembers, memories = zip(*policies, strict=True)
        self._periods_s, self._falls_db, self._looks_db = np.array([periods_s, falls_db, looks_db])
        self._remembers = np.array(remembers)
        kinds = list(dict.fromkeys(rivals))
        self._kinds = np.array([kinds.index(own) for own in rivals])
        self._rival_beams = [np.array([neighbours.rivals(end, kind) for kind in kinds]) for end in (0, 1)]
        """For each end: (kinds of rivals, beams, rivals), as from `Neighbours.rivals`."""
        self._averages = Averages(meter.noise_db, np.array(memories), len(first.snrs_db))

        count = len(policies)
        self._pairs = np.full(count, first.snrs_db.argmax())
        self._swept_s = np.full(count, first.time_s)
        self._settled_db = np.full(count, first.snrs_db.max(), float)
        """The signal when the radios last tried other beams."""
        self._left, self._left_db = np.full(count, -1), np.full(count, -np.inf)
        """The pair on the path that they last left, or -1; and its signal then."""

    def play(self, tick: Tick) -> Steps:
        """What each radio does at the next tick."""
        now_s, snrs_db, _ = tick
        grid, pairs = self._meter.grid, self._pairs.copy()
        rounds, probes = np.zeros((2, len(pairs)), np.intp)
        signal_db, _ = self._best_of(snrs_db, np.arange(len(pairs)), pairs[:, None])
        is_due = (now_s > self._swept_s) & (now_s + ROUNDING_S >= self._swept_s + self._periods_s)

        def probe(radios: Numbers, tried: Numbers) -> Numbers:
            """Move each radio to the best of its `tried` pairs if that is better. It gives those radios."""
            counts = (tried >= 0).sum(axis=1)
            rounds[radios] += counts > 0
            probes[radios] += counts
            best_db, best = self._best_of(snrs_db, radios, tried)
            is_better = best_db > signal_db[radios]
            moved: Numbers = radios[is_better]
            signal_db[moved], pairs[moved] = best_db[is_better], best[is_better]
            return moved

        # After a small change, they try the rival beams of each end in turn.
        has_changed = np.abs(signal_db - self._settled_db) >= self._looks_db
        looking = np.flatnonzero(has_changed & ~is_due)
        for end, rival_beams in enumerate(self._rival_beams):
            beams = rival_beams[self._kinds[looking], grid.beams_of(pairs[looking], end)]
            probe(looking, grid.with_beams(pairs[looking], end, beams))

        # After a large fall, they try the path that they last left, and sweep if that is poor too.
        has_fallen = signal_db <= self._settled_db - self._falls_db
        is_tempted = has_fallen | (self._left_db > self._settled_db + WORSE_DB)
        trying = np.flatnonzero((self._left >= 0) & ~is_due & is_tempted)
        back = probe(trying, self._left[trying, None])
        has_fallen[back] = signal_db[back] <= self._left_db[back] - self._falls_db[back]
        swept = is_due | has_fallen
        sweeping = np.flatnonzero(swept)
        sweeps = self._meter.sweeps(snrs_db, len(sweeping))
        signal_db[sweeping], pairs[sweeping] = self._averages.best(sweeping, *sweeps)
        self._swept_s[sweeping] = now_s

        has_left = self._remembers & ~self._neighbours.are_on_one_path(self._pairs, pairs)
        self._left[has_left], self._left_db[has_left] = self._pairs[has_left], self._settled_db[has_left]
        self._settled_db = np.where(swept | has_changed | (pairs != self._pairs), signal_db, self._settled_db)
        self._pairs = pairs
        self._averages.moment += 1
        return Steps(pairs, rounds, probes, swept)

    def _best_of(self, snrs_db: Levels, radios: Numbers, pairs: Numbers) -> tuple[Array, Numbers]:
        return self._averages.best(radios, pairs, self._meter.read_all(snrs_db, pairs))


def left_alone(
    policies: Sequence[SweepPolicy], runs: Sequence[Sequence[Tick]], neighbours: Neighbours, meter: Meter
) -> list[Steps]:
    """Play the runs, and give each policy's steps at all their ticks."""
    shape = len(policies), sum(map(len, runs))
    # The types are narrow, since an hour's survey has fifty million steps.
    played = [np.empty(shape, kind) for kind in (np.int32, np.int8, np.int8, np.bool_)]
    for at, steps in enumerate(_play(policies, runs, neighbours, meter)):
        for table, column in zip(played, steps, strict=True):
            table[:, at] = column
    return [Steps(*own) for own in zip(*played, strict=True)]


def _play(
    policies: Sequence[SweepPolicy], runs: Sequence[Sequence[Tick]], neighbours: Neighbours, meter: Meter
) -> Iterator[Steps]:
    for run in runs:
        yield from map(Radios(policies, run[0], neighbours, meter).play, run)
