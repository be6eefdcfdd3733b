"""Scoring replayed radios by the wall clock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beamvis.edges import DEEP_DB
from beamvis.evaluation.blockage.fades import Fades, dips_db
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.pair_grid import PairGrid
from beamvis.prediction import Pair
from beamvis_edge.radios.replay import Replay

LOOPS = 5  # Over this many loops, noise moves the share of good sweeps by under a point.


@dataclass(frozen=True)
class Quality:
    steered: float
    """The share of the time for which both radios were locked. The other shares are of that time."""
    within_1db: float
    over_6db: float

    @classmethod
    def of(cls, replay: Replay, locks: Iterable[tuple[float, Pair]]) -> "Quality":
        """Score the radios' locks, sampled at evenly spread times. An unheard pair has an infinite loss."""
        moments = list(locks)
        steered = [(time_s, pair) for time_s, pair in moments if None not in pair]
        if not steered:
            return cls(0, 0, 0)
        losses_db = np.array([loss_db(replay, pair, time_s) for time_s, pair in steered])
        return cls(
            len(steered) / len(moments),
            float(np.mean(losses_db <= MARGIN_DB)),
            float(np.mean(losses_db > DEEP_DB)),
        )


def loss_db(replay: Replay, locks: Pair, time_s: float) -> float:
    """How many dB the locked pair loses against the best pair of a full sweep."""
    best_db = float(replay.sweep(time_s).max())
    return best_db - replay.settle(locks, time_s)[1] if best_db > -np.inf else 0.0


def blocked_frames(replay: Replay) -> NDArray[np.bool_]:
    """(frames,): whether somebody is in the link's direct path, as the dips of its best pair show it."""
    times_s = (np.arange(replay.frames) + 0.5) / replay.fps
    return Fades(times_s, dips_db(times_s, np.array([replay.sweep(s).max() for s in times_s]))).is_blocked


def full_sweeps(replay: Replay, noise_db: float) -> Iterator[tuple[float, Pair]]:
    """The choices of noisy radios that sweep at every frame, over several loops, with their times."""
    pairs = replay.survey.sweeps.pairs
    meter = Meter(PairGrid(pairs), noise_db)
    for time_s in np.arange(0.5 / replay.fps, LOOPS * replay.loop_s, 1 / replay.fps).tolist():
        read_db = meter.sweep(replay.sweep(time_s).astype(np.float32))
        yield time_s, pairs[max(read_db, key=read_db.__getitem__)]
