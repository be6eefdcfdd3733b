"""The same radios with no camera. Each run starts on the best pair, at no cost."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from beamvis.beam_grid import BeamGrid
from beamvis.evaluation.over_time.timeline import ROUNDING_S, Step, Tick

OTHER_PATH_BEAMS = 3  # a sweep that moves a beam further than this has found another path
WORSE_DB = 3.0  # the path that it left is tried at every moment, while the present one is this much weaker


class Habit(NamedTuple):
    period_s: float
    """It sweeps at least this often."""
    fall_db: float = math.inf
    """And when its signal has fallen by this much."""
    look_db: float = math.inf
    """It tries its neighbouring beams when its signal has changed by this much."""
    stride: int = 1
    """How many beams away those are. In a dense codebook, the next beam hardly differs."""
    remembers: bool = False
    """Whether it tries the path that it last left, before a sweep and while that was the better."""


PERIODIC = [Habit(period_s) for period_s in (0, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5)]
PERIODS_S = 0.1, 0.2, 0.25, 0.3, 1, 10
FALLS_DB, LOOKS_DB, STRIDES = (0.7, 1.5, 3, 6), (0, 0.5, 1, 2), (1, 2, 3)
FOLLOWING = [Habit(*values) for values in product(PERIODS_S, FALLS_DB, LOOKS_DB, STRIDES, (False, True))]


def left_alone(habit: Habit, run: Sequence[Tick], grid: BeamGrid) -> Iterator[Step]:
    swept_s, first_db, _ = run[0]
    pair = int(first_db.argmax())
    level_db = first_db.item(pair)  # when it last looked round
    left, left_db = None, -math.inf
    for now_s, snrs_db, _ in run:
        before, probes = pair, []
        is_due = now_s > swept_s and now_s + ROUNDING_S >= swept_s + habit.period_s
        has_changed = abs(snrs_db.item(pair) - level_db) >= habit.look_db
        if has_changed and not is_due:
            for end in (0, 1):
                neighbours = grid.along(pair, end, habit.stride)
                probes += [len(neighbours)] if neighbours else []
                pair = max([pair, *neighbours], key=snrs_db.item)
        has_fallen = snrs_db.item(pair) <= level_db - habit.fall_db
        if left is not None and not is_due and (has_fallen or left_db > level_db + WORSE_DB):
            probes.append(1)
            if snrs_db[left] > snrs_db[pair]:
                pair, has_fallen = left, snrs_db.item(left) <= left_db - habit.fall_db
        if is_due or has_fallen:
            pair, swept_s = int(snrs_db.argmax()), now_s
        if habit.remembers and grid.beams_apart(before, pair) > OTHER_PATH_BEAMS:
            left, left_db = before, level_db
        if is_due or has_fallen or has_changed or pair != before:
            level_db = snrs_db.item(pair)
        yield Step(pair, probes, swept=is_due or has_fallen)
