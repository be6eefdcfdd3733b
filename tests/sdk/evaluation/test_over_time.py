import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.beam_grid import BeamGrid
from beamvis.cli import main
from beamvis.codebook import Codebook
from beamvis.evaluation.over_time.alone import Habit, left_alone
from beamvis.evaluation.over_time.comparison import Judge
from beamvis.evaluation.over_time.timeline import Step, Tick, make_runs
from beamvis.evaluation.scoring import Outcome
from beamvis.survey import Capture
from beamvis.survey.sweeps import Sweeps
from drawn_site import write_table

GRID = BeamGrid([(n, None) for n in range(30)], {"tx": Codebook.of_numbers(range(30))})
DRIFTING = [Tick(n / 10, np.float32(20 - 2 * (np.arange(30) - n // 2) ** 2), []) for n in range(20)]


@pytest.mark.parametrize(
    ("habit", "within_1db", "measurements"),
    [(Habit(0), 1, 28.5), (Habit(0.4), 0.5, 6), (Habit(9, fall_db=3, look_db=1), 1, 0.85)],
)
def test_a_radio_alone_gets_what_its_habit_pays_for(habit, within_1db, measurements):
    ride = Judge([DRIFTING], sectors=30).ride(lambda run: left_alone(habit, run, GRID))
    assert (ride.within_1db, ride.measurements) == pytest.approx((within_1db, measurements))


def test_a_radio_alone_strides_through_a_dense_codebook_and_remembers_a_path():
    def cost_and_quality(habit, run):
        ride = Judge([run], sectors=30).ride(lambda run: left_alone(habit, run, GRID))
        return ride.measurements, ride.within_1db

    fast = [Tick(n / 10, np.float32(-0.5 * (np.arange(30) - 2 * n) ** 2), []) for n in range(14)]
    assert (
        cost_and_quality(Habit(9, look_db=0, stride=2), fast)[1]
        == 1
        > cost_and_quality(Habit(9, look_db=0), fast)[1]
    )
    two_paths = [Tick(n / 10, np.float32([20 * (n % 4 < 2), *[0] * 28, 10]), []) for n in range(20)]
    assert cost_and_quality(Habit(9, fall_db=3, remembers=True), two_paths) == (pytest.approx(2.15), 1)


def test_airtime_and_throughput_follow_their_stated_assumptions():
    ride = Judge([DRIFTING], sectors=30).ride(
        lambda run: [Step(int(t.snrs_db.argmax()), [2], True) for t in run]
    )
    assert ride.airtime == pytest.approx(10 * (32 * 16.009 + 2 * 61.7) / 1e6)
    assert ride.throughput_mbps == pytest.approx(880 * math.log2(1 + 10**1.5) * (1 - ride.airtime))


@pytest.mark.parametrize(("delay_s", "lags_s"), [(0, {0.1}), (0.2, {0.2})])
def test_frames_arrive_late_and_a_gap_starts_a_new_run(delay_s, lags_s):
    times_s = [n / 20 for n in (*range(10), *range(40, 50))]
    outcomes = [Outcome(Capture(str(time_s), "", time_s), None, True, "seen") for time_s in times_s]
    runs = make_runs(outcomes[::-1], Sweeps([], dict.fromkeys(map(str, times_s), np.ones(3)), True), delay_s)
    assert len(runs) == 2
    assert {
        round(tick.time_s - taken_s, 3) for run in runs for tick in run for _, taken_s in tick.arrivals
    } == lags_s


def test_evaluate_sets_the_tracker_beside_the_radio_alone(tmp_path, selector, room):
    """The radios glide between two captures, through a channel that is the bundle's own map."""
    start, end = (np.array(list(capture.boxes["side"].values())) for capture in room.captures[:2])
    boxes, sweeps = [], []
    for n, share in enumerate(np.linspace(0, 1, 30)):
        seen = dict(zip(("tx", "rx"), (start + share * (end - start)).tolist(), strict=True))
        boxes += [(n, "side", device, *box) for device, box in seen.items()]
        snrs_db = selector.expect(selector.observe_boxes({"side": seen}).findings).snrs_db
        sweeps += [(n, *pair, f"{db:.2f}") for pair, db in zip(selector.site.pairs, snrs_db, strict=True)]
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
