"""A camera's delay and a turning station, found from generated surveys of the hall's channel."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, BeamTracker, Reason
from beamvis.evaluation.board import check
from beamvis.evaluation.over_time.judge import LinkScorer
from beamvis.evaluation.over_time.timeline import Steps
from beamvis.evaluation.over_time.tracked import with_probes
from beamvis.survey import Capture, Survey
from beamvis.survey.sweeps import Sweeps
from beamvis.vision.compact.layout import place
from beamvis_convert.export.bundling import export
from beamvis_convert.training.compact import delay
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.targets import prepare_targets
from beamvis_convert.training.train import train
from room_clip import CLIP, VIDEO
from true_map import NUMBERS, PAIRS, boxes, make_run, make_selector, route, snrs_db

SITE = make_selector().site
ROUTE = route(90, seed=1)[::2]  # 10 a second


@cache
def swept(turn_deg):
    rng = np.random.default_rng(0)
    return {f"c{n}": snrs_db(at, turn_deg * np.sin(n / 23), rng=rng) for n, at in enumerate(ROUTE)}


def survey(late=0, turn_deg=0, has_snr=True, timed=True, shown=ROUTE):
    """Its boxes are `late` captures behind its sweeps."""
    values = {
        name: sweep if has_snr else 1.0 * (sweep == sweep.max()) for name, sweep in swept(turn_deg).items()
    }
    captures = [
        Capture(f"c{n}", f"g{n // 100}", n / 10 if timed else None, boxes=boxes(shown[n - late]))
        for n in range(late, len(ROUTE))
    ]
    return Survey(Path("unsaved"), captures, Sweeps(PAIRS, values, has_snr), SITE.codebooks)


def targets(survey):
    located = [(c, {("top", "rx"): np.add(c.boxes["top"]["rx"][:2], 15)}) for c in survey.captures]
    return prepare_targets(survey, Positions(SITE.layout.regions, located))


@pytest.mark.parametrize(
    ("late", "more"), [(0, {}), (1, {}), (3, {}), (1, {"has_snr": False}), (1, {"turn_deg": 30})]
)
def test_a_cameras_delay_is_found_and_undone(late, more):
    found = targets(survey(late, **more))
    assert found.delays_ms == {"top": pytest.approx(100 * late, abs=25)}
    centres_m = np.array([centres["top", "rx"] for centres in found.positions.centres]) / 100
    assert np.median(np.abs(centres_m - ROUTE[late:])) < 0.01
    assert found.turning == (["rx"] if "turn_deg" in more else [])


def test_no_delay_is_claimed_where_the_motion_cannot_show_one():
    assert targets(survey(timed=False)).delays_ms == {}
    assert targets(survey(shown=np.linspace((2, 4), (5, 4), len(ROUTE)))).delays_ms == {}


def test_no_delay_is_claimed_on_a_loop_that_is_always_taken_one_way():
    angles = np.arange(len(ROUTE)) / 8
    loop = np.column_stack([3.4 + 2 * np.sin(angles), 4.8 + 1.3 * np.sin(2 * angles + 1)])
    looped = survey(shown=loop)
    values = {f"c{n}": snrs_db(at) for n, at in enumerate(loop)}
    assert targets(replace(looped, sweeps=replace(looped.sweeps, values=values))).delays_ms == {}


def test_no_delay_is_claimed_on_the_rooms_loop_however_much_of_it_is_near_its_crossing(selector, monkeypatch):
    """With about 30% near it, a polynomial once found 210 ms here, and 4 in 10 beams were wrong."""
    monkeypatch.setattr(delay, "MIN_CROSSED_SHARE", 0.1)
    clip, video, regions = Survey.load(CLIP), cv2.VideoCapture(str(VIDEO)), selector.site.layout.regions
    centres = [place(regions, selector.observe(video.read()[1]).findings) for _ in clip.captures]
    shown = [int(n * 30 / 17) % len(centres) for n in range(150)]
    located = [(replace(clip.captures[at], time_s=n / 17), centres[at]) for n, at in enumerate(shown)]
    assert prepare_targets(clip, Positions(regions, located)).delays_ms.get("side", 0) == 0


@pytest.mark.usefixtures("few_inputs")
@pytest.mark.slow
@pytest.mark.xfail(reason="A known shortfall: 94 to 96% of moments are within 1 dB.", raises=AssertionError)
def test_a_survey_in_which_the_station_turned_gives_a_bundle_for_the_tracker_alone(tmp_path):
    turned = replace(survey(turn_deg=30), folder=tmp_path)
    export(train(turned, effort=0.5), turned).save(path := tmp_path / "turned.beamvis")
    selector = BeamSelector(path)
    assert selector.predict_from_boxes(boxes(ROUTE[0])).reason is Reason.UNCERTAIN and check(path)
    run = make_run(selector, route(8, seed=2), lambda n, at: snrs_db(at, -25 * np.cos(n / 40)))
    steps = list(with_probes(BeamTracker(selector), run, PAIRS))
    ride = LinkScorer([run], sectors=41).score(Steps.of(steps))
    assert ride.within_1db >= 0.96 and ride.measurements < 4


@pytest.mark.usefixtures("few_inputs")
@pytest.mark.slow
def test_a_survey_with_headings_teaches_the_stations_pattern(tmp_path):
    turned = replace(survey(turn_deg=30), folder=tmp_path)
    rows = [f"c{n},{30 * np.sin(n / 23) % 360:.1f}" for n in range(len(ROUTE))]
    (tmp_path / "captures.csv").write_text("\n".join(["capture,rx_heading_deg", *rows]))
    export(train(turned), turned).save(path := tmp_path / "headed.beamvis")
    tracker, losses_db = BeamTracker(selector := BeamSelector(path)), []
    run = make_run(selector, route(90, seed=1)[:160], lambda n, at: snrs_db(at, -25 * np.cos(n / 40)))
    for n, (now_s, levels_db, arrivals) in enumerate(run, start=2):
        tracker.see(*arrivals[0])
        tracker.hear_heading("rx", -25 * np.cos(n / 40), now_s)
        best = tracker.predict(now_s).best
        losses_db.append(levels_db.max() - levels_db[PAIRS.index(best.pair)] if best else np.inf)
    assert np.mean(np.less_equal(losses_db, 1)) > 0.95 and check(path)


@pytest.mark.usefixtures("few_inputs")
def test_beams_in_no_order_are_learned_through_noise_and_passers_by(tmp_path):
    rng, numbers = np.random.default_rng(0), np.random.default_rng(1).permutation(32).tolist()
    values = {
        f"c{n}": snrs_db(at, people=[np.add(at, (3.2, 0.3)) / 2] * (n % 30 < 4))
        + rng.normal(0, 1, len(PAIRS))
        for n, at in enumerate(ROUTE)
    }
    pairs = [(numbers[tx], rx) for tx, rx in PAIRS]
    noisy = replace(survey(), folder=tmp_path, sweeps=Sweeps(pairs, values, True), codebooks=NUMBERS)
    selector = BeamSelector(export(train(noisy, effort=0.4), noisy))
    losses_db = [
        snrs_db(at).max() - snrs_db(at)[pairs.index(best.pair)]
        for at in route(20, seed=2)[::4]
        if (best := selector.predict_from_boxes(boxes(at)).best)
    ]
    assert len(losses_db) > 70 and np.mean(np.less_equal(losses_db, 1)) > 0.95 and max(losses_db) < 3
    assert selector.site.paths.accuracy.noise_db == pytest.approx(1, abs=0.15)
