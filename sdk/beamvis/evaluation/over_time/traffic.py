"""A link's airtime, outage and throughput. docs/formats.md has the sources of these figures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.rates import rates_at
from beamvis.schema import Schema

Array = NDArray[np.float64]

PLAUSIBLE_DB, USUAL_SNR_DB = (5.0, 50.0), 15.0
"""If a survey's median best pair is outside that range its scale is not SNR, so it is given the second."""


class Timing(NamedTuple):
    """How long measuring takes, in microseconds: once for a sweep or a round of probes, and for each beam."""

    sweep_us: float
    swept_beam_us: float
    round_us: float
    probe_us: float

    @classmethod
    def of_each(cls, measurement_us: float) -> "Timing":
        return cls(0, measurement_us, 0, measurement_us)


TIMINGS = {
    "802.11ad": Timing(61.7, 16.009, 61.7, 0.7),
    "5G FR2": Timing(0, 5000 / 64, 125, 8.9),
    "slow testbed": Timing.of_each(262),
}


class Traffic(Schema):
    airtime: float
    """The share of the time that measuring takes."""
    outage: float
    """The share in which the link carries nothing, since it is measuring or below the lowest MCS."""
    throughput_mbps: float


class Spending(NamedTuple):
    """Each is (moments,)."""

    sweeps: Array
    swept_beams: Array
    rounds: Array
    probes: Array


def rates_mbps(levels_db: Array, best_db: Array) -> Array:
    """From (moments,) on the survey's scale. `best_db` has the best pair's."""
    usual_db = float(np.median(best_db))
    snrs_db = (
        levels_db if PLAUSIBLE_DB[0] <= usual_db <= PLAUSIBLE_DB[1] else levels_db - usual_db + USUAL_SNR_DB
    )
    return rates_at(snrs_db)


def carry(rates_mbps: Array, spending: Spending, timing: Timing, period_s: float) -> Traffic:
    """Measuring that outlasts its moment goes on into the next, which is Lindley's recursion for a queue."""
    work = np.array(timing) @ np.array(spending) / 1e6 / period_s  # (moments,), in moments, as is the next
    excess = np.cumsum(work - 1)
    backlog = excess - np.minimum(np.minimum.accumulate(excess), 0)
    free = 1 - (work - np.diff(backlog, prepend=0))
    return Traffic(
        airtime=float(1 - free.mean()),
        outage=float(1 - np.mean(free * (rates_mbps > 0))),
        throughput_mbps=float(np.mean(free * rates_mbps)),
    )
