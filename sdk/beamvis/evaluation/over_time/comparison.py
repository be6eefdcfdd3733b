"""The tracker beside the radios alone. See docs/formats.md for the assumptions."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamvis.codebook import sweep_cost
from beamvis.evaluation.noise import Noise, denoise, describe_noise, measure_noise_db
from beamvis.evaluation.over_time.alone import following_habits, periodic_habits
from beamvis.evaluation.over_time.judge import LinkScore, LinkScorer
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.timeline import LEAST_DELAY_S, Tick, make_runs
from beamvis.evaluation.over_time.tracked import Headings, with_probes, with_signal
from beamvis.evaluation.over_time.traffic import TIMINGS, Timing
from beamvis.evaluation.scoring import Outcome
from beamvis.link.parameters import PRICE_DB
from beamvis.pair_grid import PairGrid
from beamvis.prediction import ENDS
from beamvis.schema import Schema
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.columns import HEADING_COLUMNS
from beamvis.survey.signals import read_by_end
from beamvis.tracker import BeamTracker

MIN_MOMENTS = 20
GOOD = 0.99
CURVE_PRICES_DB = PRICE_DB * 16, PRICE_DB * 4, PRICE_DB / 4
NOTE = "The last four have no camera. Measurements are for each moment; outage and Mbit/s are estimates."


class Comparison(Schema):
    moments: int
    camera_delay_ms: float
    noise: Noise
    probing: LinkScore
    by_price: dict[float, LinkScore]
    """The tracker with probes, from the highest price in dB to the lowest."""
    stock: LinkScore
    periodic: list[LinkScore]
    """A radio alone that only sweeps. Each is better than all the cheaper ones, as are those below."""
    following: list[LinkScore]
    """One that also tries its beams' rivals."""

    def rows(self) -> dict[str, LinkScore]:
        """The tracker; and each radio alone, at no more cost than its probes, and once it is good."""
        rows = {"tracker, with probes": self.probing, "tracker, stock radios": self.stock}
        for name, rides in (("following", self.following), ("sweeping", self.periodic)):
            cheap = [ride for ride in rides if ride.measurements <= self.probing.measurements]
            good = [ride for ride in rides if ride.within_1db >= GOOD]
            cheap_name = "at no more cost" if cheap else "at its cheapest"
            good_name = f"for {GOOD:.0%}" if good else "at its best"
            rows[f"radio {name}, {cheap_name}"] = cheap[-1] if cheap else rides[0]
            rows[f"radio {name}, {good_name}"] = good[0] if good else rides[-1]
        return rows

    def __str__(self) -> str:
        rows = self.rows()
        lines = [
            f"Over time: {self.moments} moments, with the camera {self.camera_delay_ms:.0f} ms late",
            f"{'':<33}{'within 1 dB':>12}{'over 6 dB':>11}{'measurements':>14}",
        ]
        for name, ride in rows.items():
            lines.append(
                f"{name:<33}{ride.within_1db:>12.1%}{ride.over_6db:>11.1%}{ride.measurements:>14.1f}"
            )
        lines.append(
            f"\n{'Outage, and Mbit/s':<33}" + "".join(f"{name:>15}" for name in self.probing.by_timing)
        )
        for name, ride in rows.items():
            cells = (f"{one.outage:>9.1%}{one.throughput_mbps:>6.0f}" for one in ride.by_timing.values())
            lines.append(f"{name:<33}{''.join(cells)}")
        return "\n".join([*lines, NOTE])


def compare(
    selector: Selector,
    survey: Survey,
    outcomes: Sequence[Outcome],
    timings: Mapping[str, Timing] = TIMINGS,
    other_prices_db: Sequence[float] = (),
) -> Comparison | None:
    """`None` unless the survey has SNR, and enough captures that follow one another closely."""
    sweeps, delay_s = survey.sweeps, selector.site.delay_s
    runs = make_runs(outcomes, sweeps, delay_s) if sweeps.has_snr else []
    if sum(map(len, runs)) < MIN_MOMENTS or all(run[0].time_s == run[-1].time_s for run in runs):
        return None
    runs, noise = _without_noise(runs)
    judge, meter = (
        LinkScorer(runs, sweep_cost(survey.codebooks), timings),
        Meter(PairGrid(sweeps.pairs), noise.noise_db),
    )

    headings = _read_headings(survey)

    def probed(price_db: float) -> LinkScore:
        return judge.ride(
            lambda run: with_probes(
                BeamTracker(selector, price_db=price_db), run, sweeps.pairs, noise.noise_db, headings
            )
        )

    by_price = {price_db: probed(price_db) for price_db in sorted({PRICE_DB, *other_prices_db}, reverse=True)}
    return Comparison(
        moments=sum(map(len, runs)),
        camera_delay_ms=max(delay_s, LEAST_DELAY_S) * 1000,
        noise=noise,
        probing=by_price[PRICE_DB],
        by_price=by_price,
        stock=judge.ride(
            lambda run: with_signal(BeamTracker(selector), run, sweeps.pairs, noise.noise_db, headings)
        ),
        periodic=judge.alone(periodic_habits(noise.noise_db), meter),
        following=judge.alone(following_habits(noise.noise_db), meter),
    )


def _without_noise(runs: Sequence[Sequence[Tick]]) -> tuple[list[list[Tick]], Noise]:
    sweeps_db = np.array([tick.snrs_db for run in runs for tick in run])
    noise_db = measure_noise_db(sweeps_db)
    clean_db = denoise(sweeps_db, noise_db)
    each_db = iter(clean_db)
    clean_runs = [[tick._replace(snrs_db=next(each_db)) for tick in run] for run in runs]
    return clean_runs, describe_noise(sweeps_db, clean_db, noise_db)


def _read_headings(survey: Survey) -> Headings:
    timed = {capture.name: capture.time_s for capture in survey.captures if capture.time_s is not None}
    by_capture = read_by_end(survey, HEADING_COLUMNS, list(timed)).tolist()
    return {
        time_s: {end: degrees for end, degrees in zip(ENDS, by_end, strict=True) if not np.isnan(degrees)}
        for time_s, by_end in zip(timed.values(), by_capture, strict=True)
    }
