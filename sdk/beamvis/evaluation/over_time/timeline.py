"""A timed survey as runs of moments, each with its sweep and the frames that have arrived by then."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beamvis.evaluation.scoring import Outcome
from beamvis.pair_grid import Levels, fill_unmeasured
from beamvis.survey.sweeps import Sweeps
from beamvis.vision.observer import Observation

MAX_GAP_S = 1.0  # a longer one starts a new run, with a new tracker
LEAST_DELAY_S = 0.1  # a camera is taken to be at least this late, as most are
ROUNDING_S = 0.002  # of a survey's times


class Tick(NamedTuple):
    time_s: float
    snrs_db: Levels
    """(pairs,), in the survey's order. A pair that was not measured has the sweep's lowest."""
    arrivals: Sequence[tuple[Observation, float]]
    """What the cameras have delivered since the last tick, and when each was taken."""


class Step(NamedTuple):
    """What a link did at one tick."""

    pair: int | None
    """`None` for one that the survey never measured."""
    probes: Sequence[int] = ()
    """How many pairs it measured in each round. Traffic shows the pair in use, so that is free."""
    swept: bool = False


def make_runs(outcomes: Sequence[Outcome], sweeps: Sweeps, delay_s: float) -> list[list[Tick]]:
    """A frame was taken `delay_s` before its capture's time. A run starts when its first one arrives."""
    timed = sorted(
        ((o.capture.time_s, o) for o in outcomes if o.capture.time_s is not None), key=lambda t: t[0]
    )
    runs: list[list[Tick]] = []
    on_the_way: list[tuple[Observation, float]] = []
    last_s = -np.inf
    for time_s, outcome in timed:
        if time_s - last_s > MAX_GAP_S:
            runs.append([])
            on_the_way = []
        last_s = time_s
        if outcome.observation:
            on_the_way.append((outcome.observation, time_s - delay_s))
        if (sweep := sweeps.values.get(outcome.capture.name)) is None:
            continue
        arrived = sum(
            taken_s + max(delay_s, LEAST_DELAY_S) <= time_s + ROUNDING_S for _, taken_s in on_the_way
        )
        if arrived or runs[-1]:
            snrs_db = fill_unmeasured(sweep)
            runs[-1].append(Tick(time_s, snrs_db, on_the_way[:arrived]))
            del on_the_way[:arrived]
    return [run for run in runs if len(run) > 1]
