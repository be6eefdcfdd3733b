"""Which way a station faces: a Markov chain over its rate of turning and its heading.

A belief is (rates, headings), and sums to 1. Its headings are counted from the surveyed one or, once the
station has told its own, from that. So what it tells may drift.
"""

import math
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.pattern import Pattern
from beamvis.prediction import End
from beamvis.vision.network import Floats

Angle = TypeVar("Angle", float, NDArray[np.float64])

CELL_DEG = 360 / p.HEADINGS
HEADINGS_DEG = ((np.arange(p.HEADINGS) * CELL_DEG + 180) % 360 - 180).astype(np.float32)
"""(headings,), from 0 up to 180, and on from -180."""
REST, PAUSE = 0, 1
"""The first two of `TURN_RATES_DEG_S`."""


class ReportedHeading(NamedTuple):
    """What a station has said of its heading."""

    heading_deg: float
    time_s: float
    rate_deg_s: float
    first_deg: float

    def then(self, heading_deg: float, time_s: float) -> "ReportedHeading":
        elapsed_s = time_s - self.time_s
        is_recent = p.MOMENT_S <= elapsed_s <= p.TOLD_S
        rate_deg_s = _signed(heading_deg - self.heading_deg) / elapsed_s if is_recent else 0.0
        return ReportedHeading(heading_deg, time_s, rate_deg_s, self.first_deg)

    def at(self, now_s: float) -> float:
        return self.heading_deg + self.rate_deg_s * min(max(now_s - self.time_s, -p.TOLD_S), p.TOLD_S)

    @property
    def has_turned(self) -> bool:
        return abs(_signed(self.heading_deg - self.first_deg)) > p.TOLD_TURN_DEG


class Turning(Enum):
    """How freely a station's heading may change."""

    NEVER = auto()
    """No readings would show a turn, so a station at rest is taken to stay so."""
    RARELY = auto()
    OFTEN = auto()
    AS_TOLD = auto()
    DRIFTING = auto()
    """It follows the reported heading, but for a drift that readings would show."""

    @property
    def is_told(self) -> bool:
        return self in (Turning.AS_TOLD, Turning.DRIFTING)


def turning_at(
    pattern: Pattern | None, told: Mapping[End, ReportedHeading], now_s: float, is_watched: bool
) -> tuple[Turning, float]:
    """How freely the station may turn, and the heading in degrees from which a belief's are counted.

    Only a survey with headings shows their zero, and which way round they run. After any other, a told
    heading says no more than that the station has turned.
    """
    own = told.get(pattern.end) if pattern else None
    if not (pattern and pattern.is_learned):
        return (
            Turning.OFTEN if own and own.has_turned else Turning.RARELY if is_watched else Turning.NEVER,
            0.0,
        )
    if own and abs(now_s - own.time_s) <= p.TOLD_S:
        return Turning.DRIFTING if is_watched else Turning.AS_TOLD, own.at(now_s)
    return Turning.OFTEN, own.at(now_s) if own else 0.0


def at_first(pattern: Pattern | None, turning: Turning) -> Floats:
    """The belief before any reading."""
    if not pattern:
        return np.ones((1, 1), np.float32)
    belief = np.zeros((len(p.TURN_RATES_DEG_S), p.HEADINGS), np.float32)
    if turning.is_told:
        belief[PAUSE] = _kernel(0, p.TOLD_ERROR_DEG)[0]
    elif pattern.is_learned:
        belief[:] = 1 / belief.size
    else:
        belief[REST, 0] = 1
    return belief


def predict_heading(
    belief: Floats, fades: Floats, elapsed_s: float, turning: Turning
) -> tuple[Floats, Floats]:
    """The belief, and the `fades` that go with each heading, which are (depths, paths, headings)."""
    steps = round(min(elapsed_s, p.PAUSE_S) / p.STEP_S)
    if not steps or turning is Turning.AS_TOLD:
        return belief, fades
    if turning is Turning.NEVER:  # A station that readings last showed at its surveyed heading stays there.
        is_surveyed = np.abs(HEADINGS_DEG) <= CELL_DEG
        belief, at_rest = belief * ~is_surveyed, belief.sum(axis=0) * is_surveyed
        belief[REST] += at_rest
    switches, moves = _transitions(steps, turning)
    switched = switches.T @ belief
    moved = (switched[:, None] @ moves)[:, 0]
    flows = (switched.T[:, None] @ moves.swapaxes(0, 1))[:, 0] + np.float32(1e-20)  # (from, to)
    by_heading = fades.reshape(-1, p.HEADINGS) @ flows / flows.sum(axis=0)
    return moved / moved.sum(), by_heading.reshape(fades.shape)


@lru_cache(maxsize=32)
def _transitions(steps: int, turning: Turning) -> tuple[Floats, Floats]:
    """Transition matrices: (rates, rates) for the rate, and (rates, headings, headings) for the heading."""
    elapsed_s, rates = steps * p.STEP_S, p.TURN_RATES_DEG_S
    kept = np.full(len(rates), math.exp(-elapsed_s / p.TURN_S))
    kept[REST] = math.exp(
        -elapsed_s / {Turning.NEVER: math.inf, Turning.RARELY: p.REST_S}.get(turning, p.TURN_S)
    )
    targets = (1 + np.abs(rates - rates[:, None]) / p.TURN_CHANGE_DEG_S) ** -2
    targets[:, REST] = 0
    targets[PAUSE, REST] = targets[PAUSE].sum() * p.TURN_S / p.PAUSE_S
    switches = np.diag(kept) + (1 - kept)[:, None] * targets / targets.sum(axis=1, keepdims=True)

    if turning.is_told:
        kernels = [_kernel(0, p.DRIFT_DEG * math.sqrt(elapsed_s))] * len(rates)
    else:
        kernels = [_kernel(rate * elapsed_s, abs(rate) * elapsed_s / 2) for rate in rates]
    jerk = 0.0 if turning is Turning.NEVER else -math.expm1(-elapsed_s / p.JERK_S)
    return switches.astype(np.float32), np.array(kernels, np.float32) * (1 - jerk) + jerk / p.HEADINGS


@lru_cache(maxsize=1)
def _kernel(mean_deg: float, deviation_deg: float) -> Floats:
    """(headings, headings): a normal turn. One of less than a cell is shared between two cells."""
    offsets = np.linspace(-3, 3, 61)
    weights = np.exp(-0.5 * offsets**2)
    apart_deg = _signed(HEADINGS_DEG - (mean_deg + deviation_deg * offsets)[:, None])
    row = weights @ np.maximum(1 - np.abs(apart_deg) / CELL_DEG, 0) / weights.sum()
    cells = np.arange(p.HEADINGS)
    return np.asarray(row[cells - cells[:, None]], np.float32)


def _signed(angle_deg: Angle) -> Angle:
    """From -180 to 180."""
    return (angle_deg + 180) % 360 - 180
