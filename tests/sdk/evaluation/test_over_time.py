import json

import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import BeamTracker, sample
from beamvis.cli import main
from beamvis.evaluation.noise import denoise, measure_noise_db
from beamvis.evaluation.over_time.alone import SweepPolicy, following_policies, left_alone
from beamvis.evaluation.over_time.judge import LinkScorer
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.neighbours import Neighbours, Rivals
from beamvis.evaluation.over_time.timeline import Step, Steps, Tick, make_runs
from beamvis.evaluation.over_time.tracked import side_by_side, with_probes, with_signal
from beamvis.evaluation.over_time.traffic import Spending, Timing, carry, rates_mbps
from beamvis.evaluation.scoring import Outcome
from beamvis.pair_grid import PairGrid
from beamvis.survey import Capture
from beamvis.survey.sweeps import Sweeps
from drawn_site import write_table
from true_map import PAIRS, make_run, make_selector, route, snrs_db

GRID = Neighbours(PairGrid([(n, None) for n in range(30)]), [-np.abs(np.arange(30.0) - n) for n in range(30)])
METER = Meter(PairGrid([(n, None) for n in range(30)]))
DRIFTING = [Tick(n / 10, np.float32(20 - 2 * (np.arange(30) - n // 2) ** 2), []) for n in range(20)]


def cost_and_quality(policy, run):
    (steps,) = left_alone([policy], [run], GRID, METER)
    ride = LinkScorer([run], sectors=30).score(steps)
    return ride.measurements, ride.within_1db


@pytest.mark.parametrize(
    ("policy", "within_1db", "measurements"),
    [(SweepPolicy(0), 1, 28.5), (SweepPolicy(0.4), 0.5, 6), (SweepPolicy(9, fall_db=3, look_db=1), 1, 0.9)],
)
def test_a_radio_alone_gets_what_its_policy_pays_for(policy, within_1db, measurements):
    assert cost_and_quality(policy, DRIFTING) == pytest.approx((measurements, within_1db))


def test_radios_that_are_played_side_by_side_do_not_affect_one_another():
    policies = following_policies(noise_db=0.5)[::37]
    run = [tick._replace(snrs_db=tick.snrs_db[:: 1 if n % 7 < 4 else -1]) for n, tick in enumerate(DRIFTING)]
    together = left_alone(policies, [run], GRID, METER)
    assert len({steps.probes.sum() for steps in together}) > 3
    for policy, steps in zip(policies, together, strict=True):
        np.testing.assert_array_equal(steps, *left_alone([policy], [run], GRID, METER))


def test_a_radio_alone_strides_through_a_dense_codebook_and_remembers_a_path():
    fast = [Tick(n / 10, np.float32(-0.5 * (np.arange(30) - 2 * n) ** 2), []) for n in range(14)]
    assert (
        cost_and_quality(SweepPolicy(9, look_db=0, rivals=Rivals(stride=2)), fast)[1]
        == 1
        > cost_and_quality(SweepPolicy(9, look_db=0), fast)[1]
    )
    two_paths = [Tick(n / 10, np.float32([20 * (n % 4 < 2), *[0] * 28, 10]), []) for n in range(20)]
    assert cost_and_quality(SweepPolicy(9, fall_db=3, remembers=True), two_paths) == (pytest.approx(2.15), 1)


def test_airtime_and_throughput_follow_their_stated_assumptions():
    steps = [Step(int(tick.snrs_db.argmax()), [2], True) for tick in DRIFTING]
    ride = LinkScorer([DRIFTING], sectors=30).score(Steps.of(steps))
    assert ride.airtime == pytest.approx(10 * (30 * 16.009 + 2 * 0.7 + 2 * 61.7) / 1e6)
    assert ride.throughput_mbps == pytest.approx(4620 * (1 - ride.airtime))


def test_rates_follow_the_mcs_table_and_a_scale_that_is_not_snr_is_shifted():
    snrs_db = np.array([0, 2.7, 15, 15, 20])
    assert rates_mbps(snrs_db, snrs_db).tolist() == [0, 385, 2502.5, 2502.5, 4620]
    assert rates_mbps(snrs_db - 80, snrs_db - 80).tolist() == [0, 385, 2502.5, 2502.5, 4620]


def test_a_slow_sweep_stops_the_traffic_of_the_moments_after_it():
    none = np.zeros(10)
    spending = Spending(none, 25 * np.eye(10)[1], none, none)
    traffic = carry(np.array([0, *[1000] * 9]), spending, Timing.of_each(10_000), period_s=0.1)
    assert (traffic.airtime, traffic.outage, traffic.throughput_mbps) == pytest.approx((0.25, 0.35, 650))


def test_a_radio_alone_learns_its_rivals_on_a_grid_and_gains_by_averaging():
    cells = np.array(list(np.ndindex(8, 8)))
    centres = np.column_stack([3.5 + 3 * np.sin(np.arange(600) / 40), 3.5 + 3 * np.sin(np.arange(600) / 27)])
    run = [Tick(n / 20, np.float32(-2 * ((cells - at) ** 2).sum(axis=1)), []) for n, at in enumerate(centres)]
    judge, grid = LinkScorer([run], sectors=64), PairGrid([(n, None) for n in range(64)])
    (exact,) = judge.alone([SweepPolicy(10, 6, 0.5, Rivals(nearest=8))], Meter(grid))
    assert exact.within_1db > 0.95 and exact.measurements < 4
    plain, averaging = (
        judge.alone([SweepPolicy(0, memory=memory)], Meter(grid, 1))[0] for memory in (0, 0.7)
    )
    assert plain.within_1db < averaging.within_1db < 1


@pytest.mark.parametrize("beams", [1, 2, 16])
def test_noise_is_measured_where_only_one_pair_is_strong(beams):
    true_db = 25 - 12 * (np.arange(beams) - np.linspace(0, beams - 1, 1500)[:, None]) ** 2
    noisy_db = np.maximum(true_db, -5) + np.random.default_rng(0).standard_normal(true_db.shape)
    assert measure_noise_db(noisy_db) == pytest.approx(1, abs=0.15)


def test_noise_is_measured_and_kept_out_of_the_judging():
    true_db = np.array([snrs_db(at) for at in route(40, seed=1)])
    noisy_db = true_db + np.random.default_rng(0).standard_normal((len(true_db), len(PAIRS)), np.float32)

    def score_of_the_true_best(judged_db):
        return np.mean(
            judged_db.max(axis=1) - judged_db[np.arange(len(true_db)), true_db.argmax(axis=1)] <= 1
        )

    assert (noise_db := measure_noise_db(noisy_db)) == pytest.approx(1, abs=0.12)
    assert (
        score_of_the_true_best(noisy_db) < 0.92 and score_of_the_true_best(denoise(noisy_db, noise_db)) > 0.98
    )
    assert denoise(true_db, measure_noise_db(true_db)) is true_db


@pytest.mark.parametrize(("delay_s", "lags_s"), [(0, {0.1}), (0.2, {0.2})])
def test_frames_arrive_late_and_a_gap_starts_a_new_run(delay_s, lags_s):
    times_s = [n / 20 for n in (*range(10), *range(40, 50))]
    outcomes = [Outcome(Capture(str(time_s), "", time_s), None, True, "seen") for time_s in times_s]
    runs = make_runs(outcomes[::-1], Sweeps([], dict.fromkeys(map(str, times_s), np.ones(3)), True), delay_s)
    assert len(runs) == 2
    assert {
        round(tick.time_s - taken_s, 3) for run in runs for tick in run for _, taken_s in tick.arrivals
    } == lags_s


def test_trackers_that_share_a_scene_do_as_they_would_apart():
    selector = make_selector()
    run, prices_db = make_run(selector, route(3, seed=1)), (0.3, 0.005)
    apart = [
        with_signal(BeamTracker(selector), run, PAIRS, 0.5),
        *(with_probes(BeamTracker(selector, price_db=price_db), run, PAIRS, 0.5) for price_db in prices_db),
    ]
    together = list(side_by_side(selector, run, PAIRS, 0.5, {}, prices_db))
    assert together == list(map(list, zip(*apart, strict=True)))
    assert any(dear != cheap for _, dear, cheap in together)


def test_evaluate_sets_the_tracker_beside_the_radio_alone(tmp_path, selector, room):
    """The radios glide between two captures, through a channel that is the bundle's own map."""
    start, end = (np.array(list(capture.boxes["side"].values())) for capture in room.captures[:2])
    boxes, sweeps = [], []
    for n, share in enumerate(np.linspace(0, 1, 30)):
        seen = dict(zip(("tx", "rx"), (start + share * (end - start)).tolist(), strict=True))
        boxes += [(n, "side", device, *box) for device, box in seen.items()]
        map_db = selector.expect(selector.observe_boxes({"side": seen}).findings).snrs_db
        sweeps += [(n, *pair, f"{db:.2f}") for pair, db in zip(selector.site.pairs, map_db, strict=True)]
    write_table(tmp_path / "boxes.csv", "capture camera device x0 y0 x1 y1", boxes)
    write_table(tmp_path / "sweeps.csv", "capture tx_beam rx_beam snr_db", sweeps)
    write_table(tmp_path / "captures.csv", "capture time_s", [(n, n / 20) for n in range(30)])

    def evaluate(*options):
        arguments = ["evaluate", str(sample.BUNDLE), str(tmp_path), *map(str, options)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    figures = json.loads(evaluate("--json"))["over_time"]
    assert figures["moments"] == 28 and figures["probing"]["within_1db"] > 0.9
    assert figures["periodic"][-1]["within_1db"] == 1
    assert "radio following" in evaluate("--report", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<polyline") == 4
    slow = json.loads(evaluate("--json", "--measurement-us", 1e5))["over_time"]["periodic"][-1]
    assert slow["by_timing"]["yours"]["outage"] > 0.5 > slow["by_timing"]["802.11ad"]["outage"]
