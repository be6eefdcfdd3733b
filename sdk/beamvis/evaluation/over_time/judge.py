"""Scoring one way of running a link over a survey's runs."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamvis.edges import DEEP_DB
from beamvis.evaluation.over_time.alone import SweepPolicy, left_alone
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours
from beamvis.evaluation.over_time.timeline import Steps, Tick
from beamvis.evaluation.over_time.traffic import TIMINGS, Spending, Timing, Traffic, carry, rates_mbps
from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.schema import Schema


class LinkScore(Schema):
    """How well one way of choosing beams did over a survey, and what it cost."""

    within_1db: float
    """The share of the moments at which the pair in use was within 1 dB of the best."""
    over_6db: float
    """The share at which it was over 6 dB below the best."""
    measurements: float
    """The mean number for each moment. A sweep counts the beams of both ends."""
    airtime: float
    """The share of the time spent measuring. This and the throughput are for the first of the timings."""
    throughput_mbps: float
    by_timing: dict[str, Traffic]


class LinkScorer:
    """Scores ways of choosing beams on the same runs. `sectors` is the number of measurements in a sweep."""

    def __init__(
        self, runs: Sequence[Sequence[Tick]], sectors: int, timings: Mapping[str, Timing] = TIMINGS
    ) -> None:
        self._runs, self._sectors, self._timings = runs, sectors, timings
        self._snrs_db = np.array([tick.snrs_db for run in runs for tick in run])  # (ticks, pairs)
        self._best_db, self._weakest_db = self._snrs_db.max(axis=1), self._snrs_db.min(axis=1)
        intervals = len(self._snrs_db) - len(runs)
        self._period_s = sum(run[-1].time_s - run[0].time_s for run in runs) / intervals

    def alone(self, policies: Sequence[SweepPolicy], meter: Meter) -> list[LinkScore]:
        """Score radios alone under each policy, and give the Pareto front, cheapest first."""
        neighbours = Neighbours(meter.grid, self._snrs_db)
        scores = map(self.score, left_alone(policies, self._runs, neighbours, meter))
        front: list[LinkScore] = []
        for score in sorted(scores, key=lambda score: (score.measurements, -score.within_1db)):
            if not front or score.within_1db > front[-1].within_1db:
                front.append(score)
        return front

    def score(self, steps: Steps) -> LinkScore:
        """Score a step for each tick of all the runs. An unmeasured pair counts as the weakest."""
        got_db = self._snrs_db[np.arange(len(self._snrs_db)), steps.pairs]
        got_db = np.where(steps.pairs < 0, self._weakest_db, got_db)
        sweeps, rounds, probes = np.array([steps.swept, steps.rounds, steps.probes], float)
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
