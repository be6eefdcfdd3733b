"""A link's airtime, outage and throughput. docs/formats.md has the sources of these figures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.rates import rates_at
from beamvis.schema import Schema

Array = NDArray[np.float64]

PLAUSIBLE_DB = 5.0, 50.0  # If a survey's median best level is outside this range, its scale is not SNR.
USUAL_SNR_DB = 15.0  # Such a survey's levels are shifted so that its median best level is this SNR.


class Timing(NamedTuple):
    """How many microseconds measuring takes. A sweep or a round has a fixed cost, and one for each beam."""

    sweep_us: float
    swept_beam_us: float
    round_us: float
    probe_us: float

    @classmethod
    def of_each(cls, measurement_us: float) -> "Timing":
        """The timing of radios that take this long for every measurement, with no fixed costs."""
        return cls(0, measurement_us, 0, measurement_us)


TIMINGS = {
    "802.11ad": Timing(61.7, 16.009, 61.7, 0.7),
    "5G FR2": Timing(0, 5000 / 64, 125, 8.9),
    "slow testbed": Timing.of_each(262),
}


class Traffic(Schema):
    """What a link carries under one timing."""

    airtime: float
    """The share of the time that measuring takes."""
    outage: float
    """The share of the time without traffic, since the link is measuring or below the lowest MCS."""
    throughput_mbps: float


class Spending(NamedTuple):
    """A link's counts of sweeps, swept beams, rounds of probes and probes, each (moments,)."""

    sweeps: Array
    swept_beams: Array
    rounds: Array
    probes: Array


def rates_mbps(levels_db: Array, best_db: Array) -> Array:
    """The link's rates, from its levels and the best pair's on the survey's scale. All are (moments,)."""
    usual_db = float(np.median(best_db))
    snrs_db = (
        levels_db if PLAUSIBLE_DB[0] <= usual_db <= PLAUSIBLE_DB[1] else levels_db - usual_db + USUAL_SNR_DB
    )
    return rates_at(snrs_db)


def carry(rates_mbps: Array, spending: Spending, timing: Timing, period_s: float) -> Traffic:
    """Work out the traffic from each moment's rate, (moments,), and its measurements.

    Moments are `period_s` apart. Measuring that outlasts its moment goes on into the next, by Lindley's
    recursion for a queue.
    """
    work = np.array(timing) @ np.array(spending) / 1e6 / period_s  # (moments,), in periods
    excess = np.cumsum(work - 1)
    backlog = excess - np.minimum(np.minimum.accumulate(excess), 0)
    # This is the share of each moment that is left for traffic.
    free = 1 - (work - np.diff(backlog, prepend=0))
    return Traffic(
        airtime=float(1 - free.mean()),
        outage=float(1 - np.mean(free * (rates_mbps > 0))),
        throughput_mbps=float(np.mean(free * rates_mbps)),
    )
