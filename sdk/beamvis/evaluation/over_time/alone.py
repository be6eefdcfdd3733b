"""The same radios with no camera. Each run starts on the best pair, at no cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours, Rivals
from beamvis.evaluation.over_time.timeline import ROUNDING_S, Step, Tick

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
    """The exponential moving average of each pair's readings. With a `memory` of 0, it is the latest."""

    def __init__(self, noise_db: float, memory: float) -> None:
        self._noise_db, self._memory = noise_db, memory
        self._known: dict[int, tuple[float, float, int]] = {}
        """By pair: the average, its weight, and the moment of its last reading."""

    def best(self, read_db: Mapping[int, float], moment: int) -> tuple[float, int]:
        """Take in readings by pair, and give the highest of those pairs' averages and its pair."""
        if not self._memory:
            return max(zip(read_db.values(), read_db, strict=True))
        return max((self.add(pair, level_db, moment), pair) for pair, level_db in read_db.items())

    def add(self, pair: int, level_db: float, moment: int) -> float:
        """Take in one reading, and give its pair's new average in dB. `moment` counts the run's ticks."""
        if not self._memory:
            return level_db
        mean_db, weight, last = self._known.get(pair, (level_db, 0.0, moment))
        has_changed = abs(level_db - mean_db) > CHANGE_DEVIATIONS * self._noise_db
        weight = 1 + (0.0 if has_changed else weight * self._memory ** (moment - last))
        mean_db += (level_db - mean_db) / weight
        self._known[pair] = mean_db, weight, moment
        return mean_db


def left_alone(
    policy: SweepPolicy, run: Sequence[Tick], neighbours: Neighbours, meter: Meter
) -> Iterator[Step]:
    """Play a run with radios that follow the policy, and give what they do at each tick."""
    averages = Averages(meter.noise_db, policy.memory)
    swept_s, first_db, _ = run[0]
    pair = int(first_db.argmax())
    settled_db = first_db.item(pair)  # This was the signal when the radios last tried other beams.
    left, left_db = (
        None,
        -math.inf,
    )  # These are the pair on the path that they last left, and its signal then.
    for moment, (now_s, snrs_db, _) in enumerate(run):
        before, probes = pair, []
        signal_db = averages.add(pair, meter.read(snrs_db, pair), moment)
        is_due = now_s > swept_s and now_s + ROUNDING_S >= swept_s + policy.period_s

        # After a small change, they try the rival beams of each end in turn.
        has_changed = abs(signal_db - settled_db) >= policy.look_db
        if has_changed and not is_due:
            for end in (0, 1):
                if rivals := neighbours.beside(pair, end, policy.rivals):
                    probes.append(len(rivals))
                    best_rival = averages.best(meter.read_each(snrs_db, rivals), moment)
                    signal_db, pair = max((signal_db, pair), best_rival)

        # After a large fall, they try the path that they last left, and sweep if that is poor too.
        has_fallen = signal_db <= settled_db - policy.fall_db
        if left is not None and not is_due and (has_fallen or left_db > settled_db + WORSE_DB):
            probes.append(1)
            if (there_db := averages.add(left, meter.read(snrs_db, left), moment)) > signal_db:
                signal_db, pair, has_fallen = there_db, left, there_db <= left_db - policy.fall_db
        if sweeps := is_due or has_fallen:
            signal_db, pair = averages.best(meter.sweep(snrs_db), moment)
            swept_s = now_s

        if policy.remembers and pair != before and not neighbours.are_on_one_path(before, pair):
            left, left_db = before, settled_db
        if sweeps or has_changed or pair != before:
            settled_db = signal_db
        yield Step(pair, probes, sweeps)
