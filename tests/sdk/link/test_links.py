"""Whole links over generated routes, with the camera 0.1 s late."""

from dataclasses import replace

import numpy as np
import pytest

from beamvis import BeamTracker, Reason
from beamvis.evaluation.over_time.alone import SweepPolicy
from beamvis.evaluation.over_time.judge import LinkScorer
from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.timeline import Steps
from beamvis.evaluation.over_time.tracked import with_probes, with_signal
from true_map import HALL, PAIRS, make_run, make_selector, route, snrs_db

SELECTOR, WINNERS = make_selector(), make_selector("logits")
ROUTE = route(8, seed=3)


def ride(run, play=with_probes, selector=SELECTOR):
    return LinkScorer([run], sectors=41).score(Steps.of(list(play(BeamTracker(selector), run, PAIRS))))


def blind(run, selector=SELECTOR):
    """Each moment's prediction, and its loss in dB."""
    tracker = BeamTracker(selector)
    for now_s, levels_db, arrivals in run:
        tracker.see(*arrivals[0])
        prediction = tracker.predict(now_s)
        yield prediction, prediction.best and levels_db.max() - levels_db[PAIRS.index(prediction.best.pair)]


def crossed(n, at):
    """Every two seconds, somebody walks through the middle of the link."""
    return snrs_db(at, people=[(at + HALL.access_point[:2]) / 2 + ((n % 40 - 20) / 16, 0)])


def turning(n, at):
    return snrs_db(at, heading_deg=30 * np.sin(n / 46 + 1))


@pytest.mark.parametrize("selector", [SELECTOR, WINNERS], ids=["snr", "winners"])
def test_it_is_ahead_of_a_fast_station_where_the_last_frame_is_not(selector):
    places = np.linspace((1.3, 3.5), (5.5, 3.5), 40)  # 2 m/s
    run = make_run(selector, places)[2:]
    assert np.mean([loss <= 1 for _, loss in blind(run, selector)]) > 0.94
    late = [PAIRS.index(selector.choose(tick.arrivals[0][0]).best.pair) for tick in run]
    assert (
        np.mean([tick.snrs_db.max() - tick.snrs_db[pair] <= 1 for tick, pair in zip(run, late, strict=True)])
        < 0.6
    )


def test_it_carries_on_through_a_short_hiding_and_declines_in_a_long_one():
    places = np.linspace((2, 4), (4, 4), 60)
    answers = list(
        blind(make_run(SELECTOR, places, shown=lambda n, at: [] if 10 <= n < 18 or n >= 30 else [at]))
    )
    assert all(loss < 1 for _, loss in answers[:38])
    assert {(prediction.reason, prediction.unseen) for prediction, _ in answers[44:]} == {
        (Reason.NOT_SEEN, ("rx",))
    }


def test_a_sure_tracker_asks_for_almost_nothing():
    result = ride(make_run(SELECTOR, ROUTE))
    assert result.within_1db == 1 and result.measurements < 0.7


@pytest.mark.parametrize(
    ("play", "selector", "least", "most"),
    [
        (with_probes, SELECTOR, 0.99, 2),
        (with_signal, SELECTOR, 0.98, 8),
        (with_probes, WINNERS, 0.96, 9),
        (with_signal, WINNERS, 0.96, 13),
    ],
)
def test_it_takes_another_path_while_the_first_is_blocked_and_then_goes_back(play, selector, least, most):
    run = make_run(selector, ROUTE, crossed)
    assert np.ptp([tick.snrs_db.max() for tick in run]) > 8
    result = ride(run, play, selector)
    assert result.within_1db >= least and result.measurements < most


@pytest.mark.parametrize("kind", ["paths", "unknown pattern", "headings", "turned", "pairs"])
def test_it_follows_a_station_that_turns(kind):
    selector = make_selector(kind)
    result = ride(make_run(selector, ROUTE, turning), selector=selector)
    assert result.within_1db >= 0.98 and result.measurements < (
        3 if kind in ("unknown pattern", "turned") else 2.5
    )


def test_a_station_that_turned_in_the_survey_gets_no_answer_without_readings():
    selector = make_selector("turned")
    run = make_run(selector, ROUTE[:20])
    assert selector.choose(run[0].arrivals[0][0]).reason is Reason.UNCERTAIN
    assert {prediction.reason for prediction, _ in blind(run, selector)} == {Reason.UNCERTAIN}


def test_a_heading_is_not_trusted_for_long_without_readings():
    run, tracker = (
        make_run(SELECTOR, np.tile((3, 4), (160, 1)), lambda n, at: snrs_db(at, 25)),
        BeamTracker(SELECTOR),
    )
    list(with_probes(tracker, run[:20], PAIRS))
    answers = [(tracker.see(*tick.arrivals[0]), tracker.predict(tick.time_s).best)[1] for tick in run[20:]]
    assert answers[0].pair == PAIRS[run[0].snrs_db.argmax()] and answers[-1] is None


def with_twins(selector, channel=lambda n, at: snrs_db(at)):
    """The peer and one twin change sides, passing through each other; another stands by."""
    peer, twin = np.linspace((1.5, 4), (5.3, 4.4), 100), np.linspace((5.3, 4), (1.5, 4.4), 100)
    return make_run(selector, peer, channel, lambda n, at: [twin[n], (4.8, 6), at])


@pytest.mark.parametrize(("play", "least", "most"), [(with_probes, 0.99, 2.5), (with_signal, 0.96, 9)])
def test_readings_pick_the_peer_from_its_twins_and_keep_it_through_a_crossing(play, least, most):
    result = ride(with_twins(SELECTOR, crossed), play)
    assert result.within_1db >= least and result.measurements < most


@pytest.mark.parametrize("selector", [SELECTOR, WINNERS], ids=["snr", "winners"])
def test_without_readings_it_does_not_guess_among_twins(selector):
    assert {prediction.reason for prediction, _ in blind(with_twins(selector), selector)} == {
        Reason.AMBIGUOUS
    }


def test_a_twin_is_not_taken_for_the_peer_while_that_is_hidden():
    run = make_run(SELECTOR, np.tile((2, 4), (80, 1)), shown=lambda n, at: [(5, 4), at][: 1 if n > 30 else 2])
    assert not any(prediction.best for prediction, _ in blind(run))


def test_a_passing_look_alike_does_not_stop_it():
    run = make_run(SELECTOR, ROUTE[:40], shown=lambda n, at: [at, (5.5, 6)][: 2 if n in (20, 21, 30) else 1])
    assert all(prediction.best for prediction, _ in blind(run))


CHANGES = {
    "access point moved": lambda at: snrs_db(at, hall=replace(HALL, access_point=(5.2, 0.3, 1.3))),
    "access point nudged": lambda at: snrs_db(at, hall=replace(HALL, access_point=(3.6, 0.3, 1.3))),
    "cupboard in the way": lambda at: snrs_db(
        at, people=[(at + 3 * np.array(HALL.access_point[:2])) / 4] * 2
    ),
    "all weaker": lambda at: snrs_db(at) - 6,
    "beams renumbered": lambda at: snrs_db(at)[::-1],
}


@pytest.mark.parametrize("selector", [SELECTOR, WINNERS], ids=["snr", "winners"])
@pytest.mark.parametrize("name", CHANGES)
def test_on_a_changed_channel_it_is_never_far_behind_the_radio_alone(name, selector):
    run = make_run(selector, ROUTE, lambda n, at: CHANGES[name](at) if n >= 20 else snrs_db(at))
    policy = SweepPolicy(1, fall_db=3, look_db=0.5)
    (alone,) = LinkScorer([run], sectors=41).alone([policy], Meter(selector.grid))
    probed, stock = ride(run, selector=selector), ride(run, with_signal, selector)
    most = 2 * alone.measurements + 1.5 if selector.site.has_snr else 41 / 4  # Logits show no beam's shape.
    assert probed.within_1db >= alone.within_1db - 0.05 and probed.measurements < most
    assert stock.within_1db >= alone.within_1db - 0.1


@pytest.mark.parametrize(("selector", "within_s"), [(SELECTOR, 2), (WINNERS, 5)], ids=["snr", "winners"])
def test_a_better_path_is_found_although_the_known_one_is_as_good_as_ever(selector, within_s):
    run = make_run(
        selector, ROUTE, lambda n, at: np.maximum(snrs_db(at), snrs_db((0.6, 2)) + (6 if n >= 20 else -99))
    )
    steps = list(with_probes(BeamTracker(selector), run, PAIRS))
    late = [(tick, step) for tick, step in zip(run, steps, strict=True) if tick.time_s > 1 + within_s]
    assert all(tick.snrs_db.max() - tick.snrs_db[step.pair] <= 1 for tick, step in late)


def test_it_trusts_the_map_again_once_the_channel_is_back():
    run = make_run(
        SELECTOR, ROUTE, lambda n, at: CHANGES["access point moved"](at) if n < 60 else snrs_db(at)
    )
    steps = list(with_probes(BeamTracker(SELECTOR), run, PAIRS))
    assert any(step.swept for step in steps[:60]) and not any(step.swept for step in steps[90:])


def test_a_sudden_fall_with_nobody_in_sight_is_not_sat_out_as_a_fade():
    nudged = CHANGES["access point nudged"]
    run = make_run(SELECTOR, ROUTE, lambda n, at: nudged(at) if n >= 20 else snrs_db(at))
    assert ride(run).within_1db >= 1 - 3.5 / len(run)
