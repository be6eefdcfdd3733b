"""Warnings from people whose places are known exactly, and what the tracker does with them."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from beamvis import BeamTracker, Handover
from beamvis.bundle.blockage import Anchor, Sightline, Warnings
from beamvis.evaluation.blockage.fades import measure_fades
from beamvis.evaluation.blockage.foresight import fades_to_foresee, judge, warnings_over
from beamvis.evaluation.blockage.outage import SurveyedLink, compare_outages
from beamvis.evaluation.over_time.tracked import with_probes
from beamvis.evaluation.scoring import Outcome
from beamvis.images import as_jpeg
from beamvis.survey import Capture, Survey
from beamvis.survey.sweeps import Sweeps
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.viewpoint import Viewpoint
from beamvis.vision.people.walkers import Walkers
from true_map import HALL, PAIRS, best_pair, make_run, make_selector, observe, snrs_db

STATION = np.array([3.2, 5.0])  # straight ahead of the access point
FLIP = np.array([1, -1])  # the picture's y runs against the floor's


def warning_selector(access_point_m=1.3, **site):
    view = WatchedView(
        camera="top",
        zoom=1,
        room=base64.b64encode(as_jpeg(np.zeros((8, 8, 3), np.uint8), 8)),
        viewpoint=Viewpoint(centre_px=(0, 0), focal_px=1000, pitch_deg=90, roll_deg=0, height_m=11),
        station_shapes={"rx": []},
    )
    ends = {
        "tx": Anchor(moves=False, place_m=FLIP * HALL.access_point[:2], height_m=access_point_m),
        "rx": Anchor(moves=True, place_m=(0, 0), height_m=1),
    }
    return make_selector(
        warnings=Warnings(view=view, sightline=Sightline(ends=ends, half_width_m=0.15)), **site
    )


SELECTOR = warning_selector()


def with_people(observation, time_s, *people):
    """Each is x, y and their speeds."""
    states = np.reshape(people, (-1, 4)) * [*FLIP, *FLIP]
    covariances = np.tile(np.diag([0.03, 0.03, 0.15, 0.15]) ** 2, (len(states), 1, 1))
    return replace(observation, walkers=Walkers(time_s, states, covariances))


def warning(*people, selector=SELECTOR, stations=lambda time_s: [STATION], now_s=1.1):
    tracker = BeamTracker(selector)
    for time_s in np.arange(11) / 10:
        tracker.see(with_people(observe(selector, *stations(time_s)), time_s, *people), time_s)
    return tracker.blockage(now_s)


@pytest.mark.parametrize(
    ("person", "in_s"),
    [
        ((2.55, 3, 1, 0), 0.4),
        ((4.15, 3, -2, 0.5), 0.3),
        ((3.2, 3, 0, 0), 0),  # standing in it
        ((3.2, 5.6, 0, -1.5), 0.25),  # from behind the station
        ((1.5, 3, 1, 0), None),  # too far off
        ((3.7, 3, 1, 0), None),  # leaving
        ((2.6, 3, 0, 1), None),  # alongside
        ((2.55, 5.8, 1, 0), None),  # beyond the station
        ((3.2, 5.05, 0, 0), None),  # carrying it
    ],
)
def test_it_warns_of_whoever_will_cross_and_of_nobody_else(person, in_s):
    coming = warning((6, 1, 0, 0), person)
    if in_s is None:
        assert coming is None
    else:
        assert coming.in_s == pytest.approx(in_s, abs=0.07) and 0.5 <= coming.probability <= 1


def test_a_station_that_moves_behind_a_bystander_is_warned():
    bystander = 3.2, 3, 0, 0
    assert warning(bystander, stations=lambda _: [(2.3, 5)]) is None
    assert 0.2 < warning(bystander, stations=lambda time_s: [(2.3 + 1.6 * (time_s - 1), 5)]).in_s < 0.5


def test_people_pass_under_the_high_part_of_a_link():
    selector = warning_selector(access_point_m=3)
    assert warning((2.7, 2, 1, 0), selector=selector) is None
    assert warning((2.7, 4.3, 1, 0), selector=selector)


def test_no_warning_outlives_the_frames_or_guesses_between_stations():
    assert warning((3.2, 3, 0, 0), now_s=2.2) is None
    assert warning((3.2, 3, 0, 0), stations=lambda _: [STATION, (1.3, 4), (5.4, 4)]) is None


def test_the_detour_is_what_a_sweep_would_choose_and_winners_know_none():
    detour = warning((2.7, 3, 1, 0)).detour
    blocked_db = snrs_db(STATION, people=[(3.2, 3)])
    assert detour.pair != best_pair(STATION) and blocked_db[PAIRS.index(detour.pair)] > blocked_db.max() - 1
    assert detour.snr_db == pytest.approx(snrs_db(STATION)[PAIRS.index(detour.pair)], abs=0.1)
    assert warning((2.7, 3, 1, 0), selector=warning_selector(kind="logits")).detour is None


def crossing(selector, stand_s=0, others=()):
    """Somebody reaches the link after 2 s, stands there, and walks on."""

    def person(time_s):
        x = 3.2 + min(time_s - 2, 0) + max(time_s - 2 - stand_s, 0)
        return x, 3, float(not 2 < time_s < 2 + stand_s), 0

    places = np.tile(STATION, (round(20 * (3 + stand_s)), 1))
    run = make_run(selector, places, lambda n, at: snrs_db(at, people=[person(n / 20)[:2], *others]))
    return [t._replace(arrivals=[(with_people(o, s, person(s)), s) for o, s in t.arrivals]) for t in run]


def play(tracker, run):
    """At each moment: the pairs that were probed, the answer, and the warning."""
    for now_s, levels_db, arrivals in run:
        tracker.see(*arrivals[0])
        asked = set()
        while probes := tracker.probes(now_s):
            tracker.hear({probe.pair: levels_db.item(PAIRS.index(probe.pair)) for probe in probes}, now_s)
            asked |= {probe.pair for probe in probes}
        yield now_s, asked, tracker.predict(now_s).best, tracker.blockage(now_s)


def test_the_detour_is_measured_before_the_fade_and_not_used_until_then():
    detour = best_pair(STATION, people=[(3.2, 3)])
    moments = list(play(BeamTracker(SELECTOR), crossing(SELECTOR)))
    first_s = min(now_s for now_s, asked, _, _ in moments if detour in asked)
    assert 1.1 < first_s < 1.7  # the fade begins at 1.75 s
    assert {best.pair for now_s, _, best, _ in moments if now_s < 1.7} == {best_pair(STATION)}
    assert {(best.pair, coming.in_s) for now_s, _, best, coming in moments if 1.9 < now_s < 2.1} == {
        (detour, 0)
    }


def test_a_detour_that_proves_blocked_is_withdrawn():
    def last_detour(others):
        moments = play(BeamTracker(SELECTOR), crossing(SELECTOR, others=others))
        return [coming.detour for now_s, _, _, coming in moments if coming and now_s < 1.76][-1]

    assert last_detour([]).pair == best_pair(STATION, people=[(3.2, 3)])
    assert last_detour([(1.6, 1.475)]) is None


def test_a_long_fade_costs_sweeps_only_if_nobody_was_seen_to_cause_it():
    def sweeps(selector, stand_s):
        return sum(
            step.swept for step in with_probes(BeamTracker(selector), crossing(selector, stand_s), PAIRS)
        )

    assert sweeps(SELECTOR, 1.5) == 0 and sweeps(make_selector(), 1.5) >= 1
    assert sweeps(SELECTOR, 4) >= 1  # by then they may be standing beside what blocks it


@pytest.mark.parametrize("start", [24, 31, 38])
def test_a_sudden_fade_is_excused_from_the_last_probe_and_not_the_last_weighing(start):
    def people(n):
        return [(3.2, 3, 0, 0)] * (n >= start)

    places = np.tile(STATION, (start + 70, 1))
    run = make_run(SELECTOR, places, lambda n, at: snrs_db(at, people=[one[:2] for one in people(n)]))
    run = [
        t._replace(arrivals=[(with_people(o, s, *people(n)), s) for o, s in t.arrivals])
        for n, t in enumerate(run)
    ]
    swept = [step.swept for step in with_probes(BeamTracker(SELECTOR), run, PAIRS)]
    assert (swept.index(True, start) - start) / 20 == pytest.approx(3, abs=0.15)


def test_a_foreseen_fade_does_not_hand_the_link_to_a_look_alike():
    twin = np.array([2.5, 4])  # from which that pair would give about as much as it does in the fade

    def keeps_the_peer(selector):
        tracker, pair = BeamTracker(selector), best_pair(STATION)
        for n in range(50):
            people = [(3.2, 3, 0, 0)] * (n >= 20)
            tracker.see(with_people(observe(selector, STATION, twin), n / 20, *people), n / 20)
            level_db = snrs_db(STATION, people=[person[:2] for person in people]).item(PAIRS.index(pair))
            tracker.hear({pair: level_db}, n / 20, swept=n == 0)
        return tracker.own_tracks == ((0, 0),)

    assert keeps_the_peer(SELECTOR)


def test_somebody_in_a_look_alikes_path_excuses_nothing_while_the_peer_is_hidden():
    twin = np.array([1.8, 4.5])
    run = make_run(SELECTOR, np.tile(STATION, (60, 1)), shown=lambda n, at: [twin])
    run = [
        t._replace(arrivals=[(with_people(o, s, (2.5, 2.4, 0, 0)), s) for o, s in t.arrivals]) for t in run
    ]
    steps = list(with_probes(BeamTracker(SELECTOR), run, PAIRS))
    assert all(
        tick.snrs_db.max() - tick.snrs_db[step.pair] < 1
        for tick, step in zip(run[1:], steps[1:], strict=True)
    )


def test_a_surveys_own_sweeps_score_the_warnings_though_a_reflection_is_as_strong(tmp_path):
    run, outcomes, sweeps = crossing(SELECTOR), [], {}
    for tick, later in zip(run, run[2:], strict=False):  # a survey's frames are of their sweep's moment
        capture = Capture(f"at {tick.time_s}", "", tick.time_s)
        outcomes.append(Outcome(capture, None, from_frames=True, observation=later.arrivals[0][0]))
        sweeps[capture.name] = np.append(24, tick.snrs_db[1:])
    survey = Survey(tmp_path, [o.capture for o in outcomes], Sweeps(PAIRS, sweeps, has_snr=True), {})
    fades = fades_to_foresee(SELECTOR, survey, outcomes)
    figures = judge(fades, warnings_over(SELECTOR, outcomes))
    assert (figures.blockages, figures.foreseen) == (1, 1) and figures.timing_error_s < 0.1
    assert fades_to_foresee(SELECTOR, survey, outcomes[::10]) is None
    assert fades_to_foresee(SELECTOR, survey, [replace(o, from_frames=False) for o in outcomes]) is None


def test_hand_over_leaves_before_a_crossing_and_comes_back_after_it():
    tracker = BeamTracker(SELECTOR)
    handover, ways, fades_db = Handover({"link": tracker}, "wifi", switch_s=0.2), [], []
    for tick in (run := crossing(SELECTOR)):
        tracker.see(*tick.arrivals[0])
        tracker.hear_signal(PAIRS[tick.snrs_db.argmax()], tick.snrs_db.max() - 70, tick.time_s, swept=True)
        ways.append(handover.choose(tick.time_s))
        fades_db.append(run[0].snrs_db.max() - tick.snrs_db[run[0].snrs_db.argmax()])
    blocked, away = np.flatnonzero(np.greater(fades_db, 10)), np.flatnonzero(np.equal(ways, "wifi"))
    assert blocked[0] - 15 < away[0] < blocked[0] - 4 and blocked[-1] <= away[-1] < blocked[-1] + 8
    assert len(away) == np.ptp(away) + 1


def test_a_survey_gives_the_seconds_lost_with_hand_over_and_without(tmp_path):
    run, outcomes = crossing(SELECTOR), []
    for tick, later in zip(run, run[2:], strict=False):
        capture = Capture(f"at {tick.time_s}", "", tick.time_s)
        outcomes.append(Outcome(capture, None, from_frames=True, observation=later.arrivals[0][0]))

    def link(levels_db):
        sweeps = Sweeps(PAIRS, {f"at {tick.time_s}": levels_db(tick) for tick in run}, has_snr=True)
        survey = Survey(tmp_path, [outcome.capture for outcome in outcomes], sweeps, {})
        return SurveyedLink(SELECTOR, survey, outcomes, measure_fades(SELECTOR, survey, outcomes))

    one = compare_outages([link(lambda tick: tick.snrs_db)], switch_s=0.2)
    assert one.alone.lost_s_a_minute > one.reacting.lost_s_a_minute > one.foreseeing.lost_s_a_minute == 0
    two = compare_outages([link(lambda tick: tick.snrs_db), link(lambda tick: run[0].snrs_db)], switch_s=0.2)
    assert two.reacting.on_backup == 0 < one.reacting.on_backup and "hand-over" in str(two)
