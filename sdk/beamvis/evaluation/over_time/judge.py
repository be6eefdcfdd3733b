"""Scoring one way of running a link over a survey's runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from beamvis.edges import DEEP_DB
from beamvis.evaluation.over_time.alone import SweepPolicy, left_alone
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours
from beamvis.evaluation.over_time.timeline import Step, Tick
from beamvis.evaluation.over_time.traffic import TIMINGS, Spending, Timing, Traffic, carry, rates_mbps
from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.schema import Schema


class LinkScore(Schema):
    within_1db: float
    over_6db: float
    measurements: float
    """For each moment. A sweep counts the beams of both ends."""
    airtime: float
    """This and the throughput are under the first of the timings."""
    throughput_mbps: float
    by_timing: dict[str, Traffic]


class LinkScorer:
    def __init__(
        self, runs: Sequence[Sequence[Tick]], sectors: int, timings: Mapping[str, Timing] = TIMINGS
    ) -> None:
        self._runs, self._sectors, self._timings = runs, sectors, timings
        self._ticks = [tick for run in runs for tick in run]
        self._best_db = np.array([tick.snrs_db.max() for tick in self._ticks])
        self._period_s = sum(run[-1].time_s - run[0].time_s for run in runs) / (len(self._ticks) - len(runs))

    def alone(self, habits: Iterable[SweepPolicy], meter: Meter) -> list[LinkScore]:
        """The radios' rides that are better than all their cheaper ones."""
        neighbours = Neighbours(meter.grid, (tick.snrs_db for tick in self._ticks))
        rides = [
            self.ride(partial(left_alone, habit, neighbours=neighbours, meter=meter)) for habit in habits
        ]
        front: list[LinkScore] = []
        for ride in sorted(rides, key=lambda ride: (ride.measurements, -ride.within_1db)):
            if not front or ride.within_1db > front[-1].within_1db:
                front.append(ride)
        return front

    def ride(self, play: Callable[[Sequence[Tick]], Iterable[Step]]) -> LinkScore:
        steps = [step for run in self._runs for step in play(run)]
        by_tick = zip(self._ticks, steps, strict=True)
        got_db = np.array([t.snrs_db.min() if s.pair is None else t.snrs_db.item(s.pair) for t, s in by_tick])
        sweeps, rounds, probes = np.array([(s.swept, len(s.probes), sum(s.probes)) for s in steps], float).T
        spending = Spending(sweeps, sweeps * self._sectors, rounds, probes)
        rates = rates_mbps(got_db, self._best_db)
        by_timing = {name: carry(rates, spending, one, self._period_s) for name, one in self._timings.items()}
        first = next(iter(by_timing.values()))
        return LinkScore(
            within_1db=float(np.mean(self._best_db - got_db <= MARGIN_DB)),
            over_6db=float(np.mean(self._best_db - got_db > DEEP_DB)),
            measurements=float(np.mean(spending.swept_beams + probes)),
            airtime=first.airtime,
            throughput_mbps=first.throughput_mbps,
            by_timing=by_timing,
        )
