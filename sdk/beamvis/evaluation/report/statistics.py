"""Confidence intervals that allow for captures being alike."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from beamvis.evaluation.scoring import Outcome, in_time_order
from beamvis.prediction import Detection

Z_95 = 1.96  # A normal variable is within this many standard deviations of its mean 95% of the time.
TRIAL_S = 10.0  # This is how long a group lasts by default in `beamvis-edge record`.


class Share(NamedTuple):
    """A share of some captures, from 0 to 1, and the ends of its 95% confidence interval."""

    value: float
    low: float
    high: float
    captures: int
    trials: int
    """How many independent trials the captures count as."""


def share(hits: Sequence[bool], trials: Sequence[Hashable]) -> Share:
    """The share of hits, with its Wilson interval. `trials` names the trial that each capture belongs to."""
    value = sum(hits) / len(hits)
    sizes = Counter(trials).values()
    count = len(hits) ** 2 / sum(size**2 for size in sizes)  # This is Kish's effective sample size.
    pull = Z_95**2 / count
    centre = (value + pull / 2) / (1 + pull)
    half_width = Z_95 * math.sqrt(value * (1 - value) / count + pull / (4 * count)) / (1 + pull)
    return Share(value, max(centre - half_width, 0), min(centre + half_width, 1), len(hits), len(sizes))


def find_trials(outcomes: Sequence[Outcome]) -> list[str]:
    """Name each outcome's trial. Captures of one trial are too alike to count as separate evidence.

    A group is one trial. Consecutive captures that have no group are one trial for `TRIAL_S` or, if they have
    no times, until a radio has moved by its own size.
    """
    by_name = {outcome.capture.name: outcome for outcome in outcomes}
    group_sizes = Counter(outcome.capture.group for outcome in outcomes)
    trials = {outcome.capture.name: outcome.capture.group for outcome in outcomes}
    first = None
    for capture in in_time_order(outcome.capture for outcome in outcomes):
        if group_sizes[capture.group] == 1:
            if not (first and _is_same_trial(first, by_name[capture.name])):
                first = by_name[capture.name]
            trials[capture.name] = first.capture.group
    return list(trials.values())


def _is_same_trial(first: Outcome, later: Outcome) -> bool:
    if first.capture.time_s is not None and later.capture.time_s is not None:
        return later.capture.time_s - first.capture.time_s < TRIAL_S
    before, now = first.prediction.detections, later.prediction.detections
    return bool(now) and all(any(_overlap(old, new) for old in before) for new in now)


def _overlap(a: Detection, b: Detection) -> bool:
    x0, y0, x1, y1 = a.box
    return a.camera == b.camera and abs(a.x - b.x) < x1 - x0 and abs(a.y - b.y) < y1 - y0
