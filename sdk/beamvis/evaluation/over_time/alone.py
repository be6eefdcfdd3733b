"""The same radios with no camera. Each run starts on the best pair, at no cost."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from beamvis.beam_grid import BeamGrid
from beamvis.evaluation.over_time.timeline import ROUNDING_S, Step, Tick


class Habit(NamedTuple):
    period_s: float
    """It sweeps at least this often."""
    fall_db: float = math.inf
    """And when its signal has fallen by this much."""
    look_db: float = math.inf
    """It tries its neighbouring beams when its signal has changed by this much."""


PERIODIC = [Habit(period_s) for period_s in (0, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5)]
FOLLOWING = [Habit(*values) for values in product((0.1, 0.2, 0.5, 1, 2, 10), (1.5, 3, 6), (0, 0.5, 1, 2))]


def left_alone(habit: Habit, run: Sequence[Tick], grid: BeamGrid) -> Iterator[Step]:
    swept_s, first_db, _ = run[0]
    pair = int(first_db.argmax())
    level_db = first_db.item(pair)  # when it last looked round
    for now_s, snrs_db, _ in run:
        probes = []
        is_due = now_s > swept_s and now_s + ROUNDING_S >= swept_s + habit.period_s
        has_changed = abs(snrs_db.item(pair) - level_db) >= habit.look_db
        if has_changed and not is_due:
            neighbours = grid.neighbours(pair)
            probes.append(len(neighbours))
            pair = max([pair, *neighbours], key=snrs_db.item)
        sweeps = is_due or snrs_db.item(pair) <= level_db - habit.fall_db
        if sweeps:
            pair, swept_s = int(snrs_db.argmax()), now_s
        if sweeps or has_changed:
            level_db = snrs_db.item(pair)
        yield Step(pair, probes, sweeps)
