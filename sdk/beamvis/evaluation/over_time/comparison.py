"""Comparing the tracker with the same radios without a camera. See docs/formats.md for the assumptions."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamvis.codebook import sweep_cost
from beamvis.evaluation.noise import Noise, denoise, describe_noise, measure_noise_db
from beamvis.evaluation.over_time.alone import following_policies, periodic_policies
from beamvis.evaluation.over_time.judge import LinkScore, LinkScorer
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.timeline import LEAST_DELAY_S, Steps, Tick, make_runs
from beamvis.evaluation.over_time.tracked import Headings, side_by_side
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

MIN_MOMENTS = 20  # With fewer, a single moment would move a share by over 5 points.
GOOD = 0.99  # The table shows what the radios alone must spend to be within 1 dB in this share of moments.
CURVE_PRICES_DB = PRICE_DB * 16, PRICE_DB * 4, PRICE_DB / 4  # The report plots these beside the default.
NOTE = "The last four have no camera. Measurements are for each moment; outage and Mbit/s are estimates."


class Comparison(Schema):
    """The scores of the tracker and of the radios alone, on one survey that was played as a live link."""

    moments: int
    camera_delay_ms: float
    noise: Noise
    probing: LinkScore
    """The tracker with probes, at the default price."""
    by_price: dict[float, LinkScore]
    """The tracker with probes, by its price in dB, from the highest to the lowest."""
    stock: LinkScore
    """The tracker on radios that report only their signal."""
    periodic: list[LinkScore]
    """The Pareto front of a radio alone that only sweeps, with the fewest measurements first."""
    following: list[LinkScore]
    """The Pareto front of a radio alone that also tries rival beams, in the same order."""

    def rows(self) -> dict[str, LinkScore]:
        """The table's rows: the tracker, and each radio alone at the same cost and where it is `GOOD`."""
        rows = {"tracker, with probes": self.probing, "tracker, stock radios": self.stock}
        for name, scores in (("following", self.following), ("sweeping", self.periodic)):
            cheap = [score for score in scores if score.measurements <= self.probing.measurements]
            good = [score for score in scores if score.within_1db >= GOOD]
            cheap_name = "at no more cost" if cheap else "at its cheapest"
            good_name = f"for {GOOD:.0%}" if good else "at its best"
            rows[f"radio {name}, {cheap_name}"] = cheap[-1] if cheap else scores[0]
            rows[f"radio {name}, {good_name}"] = good[0] if good else scores[-1]
        return rows

    def __str__(self) -> str:
        rows = self.rows()
        lines = [
            f"Over time: {self.moments} moments, with the camera {self.camera_delay_ms:.0f} ms late",
            f"{'':<33}{'within 1 dB':>12}{'over 6 dB':>11}{'measurements':>14}",
        ]
        for name, score in rows.items():
            lines.append(
                f"{name:<33}{score.within_1db:>12.1%}{score.over_6db:>11.1%}{score.measurements:>14.1f}"
            )
        lines.append(
            f"\n{'Outage, and Mbit/s':<33}" + "".join(f"{name:>15}" for name in self.probing.by_timing)
        )
        for name, score in rows.items():
            cells = (f"{one.outage:>9.1%}{one.throughput_mbps:>6.0f}" for one in score.by_timing.values())
            lines.append(f"{name:<33}{''.join(cells)}")
        return "\n".join([*lines, NOTE])


def compare(
    selector: Selector,
    survey: Survey,
    outcomes: Sequence[Outcome],
    timings: Mapping[str, Timing] = TIMINGS,
    other_prices_db: Sequence[float] = (),
) -> Comparison | None:
    """Play a survey as a live link, with the tracker and with the radios alone.

    The tracker with probes is played at its default price, and at `other_prices_db`. The result is `None`
    unless the survey has SNR, and enough captures that follow one another closely.
    """
    sweeps, delay_s = survey.sweeps, selector.site.delay_s
    runs = make_runs(outcomes, sweeps, delay_s) if sweeps.has_snr else []
    if sum(map(len, runs)) < MIN_MOMENTS or all(run[0].time_s == run[-1].time_s for run in runs):
        return None
    runs, noise = _without_noise(runs)
    scorer = LinkScorer(runs, sweep_cost(survey.codebooks), timings)
    headings = _read_headings(survey)
    prices_db = sorted({PRICE_DB, *other_prices_db}, reverse=True)
    by_tick = [
        steps
        for run in runs
        for steps in side_by_side(selector, run, sweeps.pairs, noise.noise_db, headings, prices_db)
    ]
    stock, *probing = (scorer.score(Steps.of(own)) for own in zip(*by_tick, strict=True))
    by_price = dict(zip(prices_db, probing, strict=True))
    meter = Meter(PairGrid(sweeps.pairs), noise.noise_db)
    return Comparison(
        moments=len(by_tick),
        camera_delay_ms=max(delay_s, LEAST_DELAY_S) * 1000,
        noise=noise,
        probing=by_price[PRICE_DB],
        by_price=by_price,
        stock=stock,
        periodic=scorer.alone(periodic_policies(noise.noise_db), meter),
        following=scorer.alone(following_policies(noise.noise_db), meter),
    )


def _without_noise(runs: Sequence[Sequence[Tick]]) -> tuple[list[list[Tick]], Noise]:
    """The runs with their sweeps' noise averaged out, and a description of that noise."""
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
