"""A timed survey as runs of moments, each with its sweep and the frames that have arrived by then."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.evaluation.scoring import Outcome
from beamvis.pair_grid import Levels, fill_unmeasured
from beamvis.survey.sweeps import Sweeps
from beamvis.vision.observer import Observation

MAX_GAP_S = 1.0  # A longer gap between captures starts a new run, with a new tracker.
LEAST_DELAY_S = 0.1  # A camera is taken to be at least this late, as most are.
ROUNDING_S = 0.002  # A survey's times may be rounded, so times this close count as equal.


class Tick(NamedTuple):
    """One moment of a run."""

    time_s: float
    snrs_db: Levels
    """Each pair's level, (pairs,), in the survey's order. One that was not measured has the lowest."""
    arrivals: Sequence[tuple[Observation, float]]
    """What the cameras have delivered since the last tick, and when each was taken."""


class Step(NamedTuple):
    """What a link did at one tick."""

    pair: int | None
    """The index of the pair in use; `None` if the survey never measured that pair."""
    probes: Sequence[int] = ()
    """How many pairs it measured in each round. Traffic shows the pair in use, so that is free."""
    swept: bool = False


class Steps(NamedTuple):
    """Many steps, as arrays of one length."""

    pairs: NDArray[np.integer]
    """The indices of the pairs in use, with -1 for one that the survey never measured."""
    rounds: NDArray[np.integer]
    probes: NDArray[np.integer]
    swept: NDArray[np.bool_]

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "Steps":
        return cls(
            np.array([-1 if step.pair is None else step.pair for step in steps]),
            np.array([len(step.probes) for step in steps]),
            np.array([sum(step.probes) for step in steps]),
            np.array([step.swept for step in steps]),
        )


def make_runs(outcomes: Sequence[Outcome], sweeps: Sweeps, delay_s: float) -> list[list[Tick]]:
    """Split the timed captures into runs without long gaps, and delay their frames as a live camera would.

    Each frame was taken `delay_s` before its capture's time. A run starts when its first frame arrives.
    """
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
