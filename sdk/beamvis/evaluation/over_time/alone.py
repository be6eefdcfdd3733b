"""The same radios with no camera. Each run starts on the best pair, at no cost."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours, Rivals
from beamvis.evaluation.over_time.timeline import ROUNDING_S, Step, Tick
from beamvis.pair_grid import Levels

WORSE_DB = 3.0  # The path that it left is tried at every moment, while the present one is this much weaker.
CHANGE_DEVIATIONS = 3.0  # A reading this far from its pair's average shows a change, and starts it afresh.


class SweepPolicy(NamedTuple):
    period_s: float
    """It sweeps at least this often."""
    fall_db: float = math.inf
    """It also sweeps when its signal has fallen by this much."""
    look_db: float = math.inf
    """It tries its beams' rivals when its signal has changed by this much."""
    rivals: Rivals = Rivals(nearest=2)
    remembers: bool = False
    """Whether it tries the path that it last left, before a sweep and while that was the better."""
    memory: float = 0.0
    """The weight that a pair's earlier readings keep in its average, from one moment to the next."""


SWEEP_PERIODS_S = 0, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10
RIVALS = [*(Rivals(nearest=count) for count in (1, 2, 4, 8)), *(Rivals(stride=n) for n in (1, 2, 3))]
"""In a dense codebook whose beams are numbered in order, the nearest hardly differ, so it may stride."""
AVERAGED_DB = 0.5  # Averaging makes a radio lag, which pays only from about this much noise.


def periodic_habits(noise_db: float) -> list[SweepPolicy]:
    settings = product(SWEEP_PERIODS_S, _memories(noise_db))
    return [SweepPolicy(period_s, memory=memory) for period_s, memory in settings]


def following_habits(noise_db: float) -> list[SweepPolicy]:
    """A threshold that noise alone would often cross is not tried."""
    falls_db = [fall_db for fall_db in (0.7, 1.5, 3) if fall_db >= 2.5 * noise_db] + [6]
    looks_db = [0] + [look_db for look_db in (0.5, 1, 2) if look_db >= 0.8 * noise_db]
    settings = product((0.25, 1, 10), falls_db, looks_db, RIVALS, (False, True), _memories(noise_db))
    return [SweepPolicy(*values) for values in settings]


def _memories(noise_db: float) -> tuple[float, ...]:
    return (0.0, 0.7) if noise_db >= AVERAGED_DB else (0.0,)


class Averages:
    """Each pair's exponential moving average."""

    def __init__(self, meter: Meter, memory: float) -> None:
        self._meter, self._memory = meter, memory
        self._known: dict[int, tuple[float, float, int]] = {}
        """By pair: the average, its weight, and the moment of its last reading."""

    def read(self, snrs_db: Levels, pair: int, moment: int) -> float:
        return self._add(pair, self._meter.read(snrs_db, pair), moment)

    def sweep(self, snrs_db: Levels, moment: int) -> tuple[float, int]:
        """The best level, and its pair."""
        return max((self._add(pair, db, moment), pair) for pair, db in self._meter.sweep(snrs_db).items())

    def _add(self, pair: int, level_db: float, moment: int) -> float:
        if not self._memory:
            return level_db
        mean_db, weight, last = self._known.get(pair, (level_db, 0.0, moment))
        has_changed = abs(level_db - mean_db) > CHANGE_DEVIATIONS * self._meter.noise_db
        weight = 1 + (0.0 if has_changed else weight * self._memory ** (moment - last))
        mean_db += (level_db - mean_db) / weight
        self._known[pair] = mean_db, weight, moment
        return mean_db


def left_alone(
    habit: SweepPolicy, run: Sequence[Tick], neighbours: Neighbours, meter: Meter
) -> Iterator[Step]:
    averages = Averages(meter, habit.memory)
    swept_s, first_db, _ = run[0]
    pair = int(first_db.argmax())
    settled_db = first_db.item(pair)  # This was its signal when it last looked round.
    left, left_db = None, -math.inf
    for moment, (now_s, snrs_db, _) in enumerate(run):
        before, probes, signal_db = pair, [], averages.read(snrs_db, pair, moment)
        is_due = now_s > swept_s and now_s + ROUNDING_S >= swept_s + habit.period_s
        has_changed = abs(signal_db - settled_db) >= habit.look_db
        if has_changed and not is_due:
            for end in (0, 1):
                if rivals := neighbours.beside(pair, end, habit.rivals):
                    probes.append(len(rivals))
                    tried = [(averages.read(snrs_db, rival, moment), rival) for rival in rivals]
                    signal_db, pair = max((signal_db, pair), *tried)
        has_fallen = signal_db <= settled_db - habit.fall_db
        if left is not None and not is_due and (has_fallen or left_db > settled_db + WORSE_DB):
            probes.append(1)
            if (there_db := averages.read(snrs_db, left, moment)) > signal_db:
                signal_db, pair, has_fallen = there_db, left, there_db <= left_db - habit.fall_db
        if is_due or has_fallen:
            (signal_db, pair), swept_s = averages.sweep(snrs_db, moment), now_s
        if habit.remembers and pair != before and not neighbours.are_on_one_path(before, pair):
            left, left_db = before, settled_db
        if is_due or has_fallen or has_changed or pair != before:
            settled_db = signal_db
        yield Step(pair, probes, swept=is_due or has_fallen)
