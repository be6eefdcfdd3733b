"""The figures for each way of running a link. See docs/formats.md for their assumptions."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from beamvis.beam_grid import BeamGrid, fill_unmeasured
from beamvis.codebook import sweep_cost
from beamvis.evaluation.over_time.alone import FOLLOWING, PERIODIC, Habit, left_alone
from beamvis.evaluation.over_time.timeline import LEAST_DELAY_S, Step, Tick, make_runs
from beamvis.evaluation.over_time.tracked import with_probes, with_signal
from beamvis.evaluation.scoring import MARGIN_DB, Outcome
from beamvis.schema import Schema
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.tracker import BeamTracker

MIN_MOMENTS = 20
DEEP_DB = 6.0
USUAL_SNR_DB = 15.0  # the median best pair is taken to have this, since a survey's scale may be any
BANDWIDTH_MHZ, SHANNON_SHARE, TOP_RATE_MBPS = 1760, 0.5, 4620  # 802.11ad's single carrier, up to MCS 12
GOOD = 0.99
NOTE = "The last four have no camera. Measurements are for each moment; airtime and Mbit/s are estimates."


class Ride(Schema):
    within_1db: float
    over_6db: float
    measurements: float
    """For each moment. A sweep counts the beams of both ends."""
    airtime: float
    """The share of the time that they take."""
    throughput_mbps: float


class Comparison(Schema):
    moments: int
    camera_delay_ms: float
    probing: Ride
    stock: Ride
    periodic: list[Ride]
    """A radio alone that only sweeps. Each is better than all the cheaper ones, as are those below."""
    following: list[Ride]
    """One that also tries its neighbouring beams."""

    def rows(self) -> dict[str, Ride]:
        """The tracker; and each radio alone, at no more cost than its probes, and once it is good."""
        rows = {"tracker, with probes": self.probing, "tracker, stock radios": self.stock}
        for name, rides in (("following", self.following), ("sweeping", self.periodic)):
            cheap = [ride for ride in rides if ride.measurements <= self.probing.measurements]
            good = [ride for ride in rides if ride.within_1db >= GOOD]
            rows[f"radio {name}, {'at no more cost' if cheap else 'at its cheapest'}"] = (cheap or rides[:1])[
                -1
            ]
            rows[f"radio {name}, {f'for {GOOD:.0%}' if good else 'at its best'}"] = (good or rides[-1:])[0]
        return rows

    def __str__(self) -> str:
        lines = [
            f"Over time: {self.moments} moments, with the camera {self.camera_delay_ms:.0f} ms late",
            f"{'':<33}{'within 1 dB':>12}{'over 6 dB':>11}{'measurements':>14}{'airtime':>9}{'Mbit/s':>8}",
        ]
        for name, ride in self.rows().items():
            quality = f"{ride.within_1db:>12.1%}{ride.over_6db:>11.1%}"
            cost = f"{ride.measurements:>14.1f}{ride.airtime:>9.2%}{ride.throughput_mbps:>8.0f}"
            lines.append(f"{name:<33}{quality}{cost}")
        return "\n".join([*lines, NOTE])


def compare(selector: Selector, survey: Survey, outcomes: Sequence[Outcome]) -> Comparison | None:
    """`None` unless the survey has SNR, and enough captures that follow one another closely."""
    sweeps, delay_s = survey.sweeps, selector.site.delay_s
    runs = make_runs(outcomes, sweeps, delay_s) if sweeps.has_snr else []
    if sum(map(len, runs)) < MIN_MOMENTS or all(run[0].time_s == run[-1].time_s for run in runs):
        return None
    grid, judge = BeamGrid(sweeps.pairs, survey.codebooks), Judge(runs, sweep_cost(survey.codebooks))
    return Comparison(
        moments=sum(map(len, runs)),
        camera_delay_ms=max(delay_s, LEAST_DELAY_S) * 1000,
        probing=judge.ride(lambda run: with_probes(BeamTracker(selector), run, sweeps.pairs)),
        stock=judge.ride(lambda run: with_signal(BeamTracker(selector), run, sweeps.pairs)),
        periodic=judge.alone(PERIODIC, grid),
        following=judge.alone(FOLLOWING, grid),
    )


def following_alone(survey: Survey, sweeps_per_s: float) -> list[Ride]:
    """As `Comparison.following`, from a survey's sweeps alone, played in the order of their rows."""
    sweeps = enumerate(survey.sweeps.values.values())
    run = [Tick(number / sweeps_per_s, fill_unmeasured(sweep), ()) for number, sweep in sweeps]
    grid = BeamGrid(survey.sweeps.pairs, survey.codebooks)
    return Judge([run], sweep_cost(survey.codebooks)).alone(FOLLOWING, grid)


class Judge:
    def __init__(self, runs: Sequence[Sequence[Tick]], sectors: int) -> None:
        self._runs, self._sectors = runs, sectors
        self._ticks = [tick for run in runs for tick in run]
        self._best_db = np.array([tick.snrs_db.max() for tick in self._ticks])
        self._duration_s = sum((run[-1].time_s - run[0].time_s) * len(run) / (len(run) - 1) for run in runs)

    def alone(self, habits: Iterable[Habit], grid: BeamGrid) -> list[Ride]:
        return _pareto_front(self.ride(partial(left_alone, habit, grid=grid)) for habit in habits)

    def ride(self, play: Callable[[Sequence[Tick]], Iterable[Step]]) -> Ride:
        steps = [step for run in self._runs for step in play(run)]
        by_tick = zip(self._ticks, steps, strict=True)
        got_db = np.array([t.snrs_db.min() if s.pair is None else t.snrs_db[s.pair] for t, s in by_tick])
        rounds = [count for step in steps for count in (*step.probes, *[self._sectors] * step.swept)]
        airtime = min(sum(map(sweep_us, rounds)) / 1e6 / self._duration_s, 1)
        rates_mbps = rate_mbps(got_db - np.median(self._best_db) + USUAL_SNR_DB)
        return Ride(
            within_1db=float(np.mean(self._best_db - got_db <= MARGIN_DB)),
            over_6db=float(np.mean(self._best_db - got_db > DEEP_DB)),
            measurements=sum(rounds) / len(steps),
            airtime=airtime,
            throughput_mbps=float(rates_mbps.mean()) * (1 - airtime),
        )


def sweep_us(sectors: int) -> float:
    """The airtime of an 802.11ad sector sweep, both ends' sectors added, in the ns-3 WiGig model."""
    return 16.009 * sectors + 61.7


def rate_mbps(snr_db: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.minimum(BANDWIDTH_MHZ * SHANNON_SHARE * np.log2(1 + 10 ** (snr_db / 10)), TOP_RATE_MBPS)


def _pareto_front(rides: Iterable[Ride]) -> list[Ride]:
    front: list[Ride] = []
    for ride in sorted(rides, key=lambda ride: (ride.measurements, -ride.within_1db)):
        if not front or ride.within_1db > front[-1].within_1db:
            front.append(ride)
    return front
