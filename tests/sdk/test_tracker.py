"""The tracker's contract: its calls, and what it makes of odd times and readings."""

import gc
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamvis import BeamSelector, BeamTracker, BeamvisError, Reason
from beamvis.evaluation.over_time.tracked import with_signal
from beamvis.scene.scene import Scene
from beamvis.survey import Survey
from true_map import HALL, KINDS, PAIRS, best_pair, boxes, make_run, make_selector, observe, snrs_db

SELECTOR = make_selector()
HERE, THERE = np.array([2.0, 4.0]), np.array([5.0, 4.0])
CLEAR = dict(zip(PAIRS, snrs_db(HERE).tolist(), strict=True))
BLOCKED = dict(zip(PAIRS, snrs_db(HERE, people=[(HERE + HALL.access_point[:2]) / 2]).tolist(), strict=True))
RELEASED = Path(__file__).parents[1] / "released/0.1.0"


@pytest.fixture
def tracker():
    """It has watched a station that stands still, from 10 s to 11 s."""
    tracker = BeamTracker(SELECTOR)
    for taken_s in np.linspace(10, 11, 21):
        tracker.see_boxes(boxes(HERE), taken_s)
    return tracker


def exchange(tracker, radio, now_s, each_round_s=0):
    rounds = []
    while probes := tracker.probes(now_s):
        now_s += each_round_s
        tracker.hear({probe.pair: radio[probe.pair] for probe in probes}, now_s)
        rounds.append([probe.pair for probe in probes])
    return rounds, tracker.predict(now_s)


def test_at_rest_it_answers_as_the_selector_does(tracker):
    ours, theirs = tracker.predict(11.1), SELECTOR.predict_from_boxes(boxes(HERE))
    assert [c.pair for c in ours.candidates] == [c.pair for c in theirs.candidates]
    assert (ours.best.probability, ours.best.snr_db) == pytest.approx(
        (theirs.best.probability, theirs.best.snr_db)
    )
    assert ours.detections == theirs.detections and tracker.blockage(11.1) is None


def test_a_new_tracker_and_an_old_frame_give_no_answer_and_no_probes(tracker):
    for stale in (BeamTracker(SELECTOR), tracker):
        assert stale.probes(12) == () and stale.predict(12).reason is Reason.NOT_SEEN


def test_the_first_round_has_the_pair_that_it_would_choose_and_asking_twice_changes_nothing(tracker):
    assert tracker.probes(11.1) == tracker.probes(11.1) and tracker.probes(11.1)[0].pair == best_pair(HERE)
    exchange(tracker, CLEAR, 11.0)
    assert exchange(tracker, CLEAR, 11.1)[0] == [[best_pair(HERE)]]


@pytest.mark.parametrize("each_round_s", [0, 0.03])
def test_a_detour_has_its_clear_snr_and_stands_only_briefly(tracker, each_round_s):
    exchange(tracker, CLEAR, 10.9)
    _, prediction = exchange(tracker, BLOCKED, 11.05, each_round_s)
    assert BLOCKED[prediction.best.pair] > max(BLOCKED.values()) - 1 and prediction.best.probability > 0.3
    assert prediction.best.snr_db == pytest.approx(CLEAR[prediction.best.pair], abs=0.5)
    assert tracker.predict(11.08 + 2 * each_round_s).best.pair == prediction.best.pair
    assert tracker.predict(11.5).reason is Reason.UNCERTAIN


@pytest.mark.parametrize("lost", [math.nan, None, -math.inf])
def test_if_every_sample_is_lost_it_declines_within_three_rounds(tracker, lost):
    rounds, prediction = exchange(tracker, dict.fromkeys(PAIRS, lost), 11.1)
    assert len(rounds) <= 3 and prediction.reason is Reason.UNCERTAIN


@pytest.mark.parametrize(("start_s", "each_round_s"), [(11.05, 0.4), (11.05, -0.06), (10.95, 0), (10.98, 0)])
def test_an_exchange_ends_in_three_rounds_whatever_its_times(tracker, start_s, each_round_s):
    tracker.hear_signal(best_pair(HERE), -60, 11.0)
    now_s, rounds = start_s, 0
    while rounds < 9 and (probes := tracker.probes(now_s)):
        now_s, rounds = now_s + each_round_s, rounds + 1
        tracker.hear({probe.pair: BLOCKED[probe.pair] for probe in probes}, now_s)
    assert rounds <= 3


def test_a_radio_with_no_signal_is_asked_for_its_choice_and_is_not_held_on_a_blocked_path():
    tracker, declined = BeamTracker(SELECTOR), []
    for n in range(60):
        tracker.see_boxes(boxes(HERE), n / 20)
        if beam := tracker.predict(n / 20).best:
            tracker.hear_signal(beam.pair, None, n / 20)
        declined.append(not (beam := tracker.predict(n / 20).best))
        assert n < 46 or not beam or BLOCKED[beam.pair] > max(BLOCKED.values()) - 1
        if declined[-1]:
            radio = BLOCKED if n >= 40 else CLEAR
            tracker.hear_signal(max(radio, key=radio.get), None, n / 20, swept=True)
    assert 3 < sum(declined[:40]) < 9


def test_another_bundles_observation_is_refused():
    compact, paper = (BeamSelector(RELEASED / f"{arch}.beamvis") for arch in ("compact", "paper"))
    for ours, theirs in ((compact, paper), (paper, compact), (SELECTOR, compact)):
        with pytest.raises(BeamvisError, match="another's"):
            BeamTracker(ours).see(
                theirs.observe(np.zeros((*theirs.site.cameras["front"].size[::-1], 3), np.uint8)), 0
            )


def test_a_radio_that_answers_no_probe_ends_the_exchange(tracker):
    for _ in range(3):
        assert tracker.probes(11.1)
        tracker.hear({}, 11.1)
    assert not tracker.probes(11.1) and tracker.predict(11.1).best.pair == best_pair(HERE)


def test_an_unknown_pair_is_passed_over_unless_the_radios_chose_it(tracker):
    tracker.hear({(99, 0): 50, best_pair(HERE): max(CLEAR.values())}, 11.1)
    assert tracker.predict(11.1).best
    tracker.hear({(99, 0): 50, best_pair(HERE): 20}, 11.2, swept=True)
    assert not tracker.predict(11.2).best and not tracker.predict(11.25).best


def test_a_stock_radio_with_no_signal_is_believed_by_its_choices(tracker):
    tracker.hear_signal(best_pair(HERE), None, 11.1, swept=True)
    assert tracker.predict(11.15).best
    tracker.hear_signal(best_pair(THERE), None, 11.2, swept=True)
    assert not tracker.predict(11.25).best


@pytest.mark.parametrize("taken_s", [11, 10.5])
def test_a_repeated_or_overtaken_frame_changes_nothing(tracker, taken_s):
    before = tracker.predict(11.1)
    tracker.see_boxes(boxes(THERE), taken_s)
    assert tracker.predict(11.1) == before


def test_an_overtaken_reading_changes_nothing(tracker):
    _, before = exchange(tracker, CLEAR, 11.1)
    tracker.hear(BLOCKED, 10.9, swept=True)
    assert tracker.predict(11.1) == before


@pytest.mark.parametrize("taken_s", [3.0, 3600.0])
def test_after_a_step_of_the_clock_it_starts_afresh(tracker, taken_s):
    exchange(tracker, BLOCKED, 11.1)
    tracker.see_boxes(boxes(THERE), taken_s)
    assert tracker.predict(taken_s + 0.1).best.pair == best_pair(THERE)


def test_a_question_about_the_past_is_declined(tracker):
    assert tracker.predict(10).reason is Reason.NOT_SEEN


@pytest.mark.parametrize("asked_s", [-50, 10, 11.12, 11.5, 99])
def test_questions_change_nothing_in_a_tracker_or_in_a_scene_that_it_shares(asked_s):
    def answers(asks):
        scene = Scene(SELECTOR)
        tracker, other = (BeamTracker(SELECTOR, scene=scene) for _ in range(2))
        for n, radio in enumerate([CLEAR] * 4 + [BLOCKED] * 3):
            now_s = 11 + n / 20
            scene.see(observe(SELECTOR, HERE), now_s)
            for ask in asks:
                getattr(tracker, ask)(asked_s)
            yield exchange(tracker, radio, now_s), other.predict(now_s)

    assert list(answers(["probes", "predict", "blockage", "is_overruled"])) == list(answers([]))


def test_probes_that_were_never_answered_do_not_capture_later_readings(tracker):
    exchange(tracker, CLEAR, 11.0)
    assert tracker.probes(11.05)
    tracker.see_boxes(boxes(HERE), 11.3)
    tracker.hear(BLOCKED, 11.3, swept=True)
    assert BLOCKED[tracker.predict(11.3).best.pair] > max(BLOCKED.values()) - 1


@pytest.mark.parametrize("lost", [math.nan, None])
def test_a_sweep_with_every_sample_lost_says_nothing_of_the_map(tracker, lost):
    tracker.hear(dict.fromkeys(PAIRS, lost), 11.05, swept=True)
    assert tracker.predict(11.1).best.pair == best_pair(HERE) and not tracker.is_overruled(11.1)


@pytest.mark.parametrize(
    "clock", [math.floor, lambda time_s: np.float32(1.8e9 + time_s)], ids=["whole seconds", "float32"]
)
def test_a_coarse_clock_is_named_and_gives_no_wrong_beam(clock, caplog):
    tracker, reasons = BeamTracker(SELECTOR), []
    for n, at in enumerate(np.linspace(HERE, THERE, 60)):
        tracker.see_boxes(boxes(at), clock(n / 20))
        prediction, levels_db = tracker.predict(clock(n / 20)), snrs_db(at)
        reasons.append(prediction.reason)
        assert not prediction.best or levels_db[PAIRS.index(prediction.best.pair)] > levels_db.max() - 3
    assert set(reasons[2:]) == {Reason.UNCERTAIN}
    assert caplog.text.count("not in whole seconds or as float32") == 1


@pytest.mark.parametrize("readings", [{}, {(99, 0): 20}, {(5, 5): None}])
def test_probes_that_hear_nothing_do_not_turn_a_decline_into_a_beam(readings):
    selector = make_selector("logits")
    tracker = BeamTracker(selector)
    tracker.see_boxes(boxes((3.2, 1.5)), 0)
    tracker.hear(readings, 0)
    assert tracker.predict(0).reason is Reason.OUTSIDE_SURVEY


def test_a_station_that_has_turned_back_is_answered_without_further_readings():
    tracker = BeamTracker(SELECTOR)
    for n, heading_deg in enumerate([0, 0, 30, 30, 0, 0, 0]):
        tracker.see_boxes(boxes(HERE), n / 2)
        tracker.hear(dict(zip(PAIRS, snrs_db(HERE, heading_deg).tolist(), strict=True)), n / 2, swept=True)
    for now_s in (5, 10, 60):
        tracker.see_boxes(boxes(HERE), now_s - 0.05)
        tracker.see_boxes(boxes(HERE), now_s)
        assert tracker.predict(now_s).best.pair == best_pair(HERE)


def test_a_list_of_boxes_is_a_fleet_among_which_readings_find_the_peer():
    tracker = BeamTracker(SELECTOR)
    for now_s in np.arange(20) / 20:
        tracker.see_boxes(boxes(THERE, (3.6, 6), HERE), now_s)
    assert tracker.predict(1).reason is Reason.AMBIGUOUS
    assert exchange(tracker, CLEAR, 1)[1].best.pair == best_pair(HERE)


def test_current_stays_through_a_near_tie_and_nothing_more():
    tracker, between_two_beams = BeamTracker(SELECTOR), (2.35, 4.0)
    for taken_s in np.linspace(10, 11, 21):
        tracker.see_boxes(boxes(between_two_beams), taken_s)
    best, tied, beaten, *_ = tracker.predict(11.1).candidates
    assert best.probability > tied.probability > best.probability / 2 > beaten.probability
    assert tracker.predict(11.1, current=tied).best.pair == tied.pair
    assert tracker.predict(11.1, current=beaten).best.pair == best.pair


def test_current_gives_way_to_a_pair_that_is_over_twice_as_likely(tracker):
    best, second, *_ = tracker.predict(11.1).candidates
    assert best.probability / 10 < second.probability < best.probability / 2
    assert tracker.predict(11.1, current=second).best.pair == best.pair


@pytest.mark.parametrize(
    "call",
    [
        lambda tracker: BeamTracker("site.beamvis"),
        lambda tracker: tracker.predict(math.nan),
        lambda tracker: tracker.probes("now"),
        lambda tracker: tracker.see_boxes(boxes(HERE), None),
        lambda tracker: tracker.see("frame.jpg", 12),
        lambda tracker: tracker.hear([((1, 2), 3.0)], 12),
        lambda tracker: tracker.hear({(1, None): 3.0}, 12),
        lambda tracker: tracker.hear({(1, 2): "3"}, 12),
        lambda tracker: tracker.hear({(1, 2): math.inf}, 12),
        lambda tracker: tracker.hear_signal(5, -60, 12),
        lambda tracker: BeamTracker(SELECTOR, price_db=0),
        lambda tracker: tracker.hear_heading("station", 10, 12),
        lambda tracker: tracker.hear_heading("rx", math.nan, 12),
        lambda tracker: tracker.see_boxes({"top": {"rx": [(1, 2, 3, 4), (1, 2)]}}, 12),
        lambda tracker: tracker.predict(12, current=(1, 2)),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(tracker, call):
    with pytest.raises(BeamvisError, match=r"expected|surveyed without frames"):
        call(tracker)
    assert tracker.predict(11.1).best.pair == best_pair(HERE)


CALLS = st.tuples(
    st.sampled_from(["see", "probes", "hear", "signal", "heading", "predict"]),
    st.sampled_from([0, 0.01, 0.05, 0.05, 0.3, -0.1, -5, 1e6]),
    st.lists(st.tuples(st.floats(0.1, 6.9), st.floats(1, 7.9)), max_size=4),
    st.dictionaries(
        st.sampled_from([*PAIRS, (99, 99)]), st.floats(-200, 200) | st.just(math.nan), max_size=5
    ),
    st.booleans(),
)


@pytest.mark.parametrize("selector", list(map(make_selector, KINDS)), ids=KINDS)
@pytest.mark.filterwarnings("error")
@given(calls=st.lists(CALLS, max_size=25))
def test_any_order_of_calls_gives_a_beam_or_a_reason(selector, calls):
    tracker, now_s = BeamTracker(selector), 0.0
    for kind, step_s, places, readings, swept in calls:
        now_s += step_s
        if kind == "see":
            tracker.see(observe(selector, *places), now_s)
        elif kind == "probes":
            assert len(tracker.probes(now_s)) <= 30
        elif kind == "hear":
            tracker.hear(readings, now_s, swept=swept)
        elif kind == "signal":
            tracker.hear_signal(*next(iter(readings.items()), ((0, 0), None)), now_s, swept=swept)
        elif kind == "heading":
            tracker.hear_heading("rx", 1000 * len(readings), now_s)
        else:
            prediction = tracker.predict(now_s)
            assert bool(prediction.best) != bool(prediction.reason)
            assert all(0 <= candidate.probability <= 1 for candidate in prediction.candidates)


def test_its_memory_stops_growing():
    tracker, rng, sizes = BeamTracker(SELECTOR), np.random.default_rng(0), []
    for n in range(200):
        tracker.see(observe(SELECTOR, *rng.uniform(1, 6, (3, 2))), n / 20)
        tracker.hear_signal(PAIRS[n], -60, n / 20)
        if n % 100 >= 80:  # The number of its filters varies from frame to frame.
            sizes.append(count_objects(tracker, {id(SELECTOR)}))
    assert min(sizes[20:]) < min(sizes[:20]) + 50


def test_each_of_32_identical_stations_can_be_followed():
    places = [(x, y) for x in np.linspace(1, 6, 8) for y in np.linspace(1, 6, 4)]
    scene = Scene(SELECTOR)
    for n in range(12):
        scene.see(observe(SELECTOR, *places), n / 20)
    assert len({placement.key for placement in scene.at(0.6).placements}) == 32


def count_objects(thing, seen):
    if id(thing) in seen or isinstance(thing, type):
        return 0
    seen.add(id(thing))
    return 1 + sum(count_objects(part, seen) for part in gc.get_referents(thing))


@pytest.mark.parametrize("arch", ["compact", "paper"])
def test_bundles_of_the_first_release_work_in_trackers_that_share_a_search(arch):
    selector, survey = BeamSelector(RELEASED / f"{arch}.beamvis"), Survey.load(RELEASED / "drawn")
    capture = survey.captures[0]
    frame, radio = (
        survey.frame(capture, "front"),
        dict(zip(survey.sweeps.pairs, survey.sweeps.values[capture.name], strict=True)),
    )
    blind, probed = BeamTracker(selector), BeamTracker(selector)
    blind.see(frame, 0)
    probed.see(selector.observe(frame), 0)
    assert blind.predict(0.1).candidates == selector.predict(frame).candidates
    best = exchange(probed, radio, 0.1)[1].best
    assert radio[best.pair] == max(radio.values()) and best.snr_db is None
    assert blind.predict(5).reason is Reason.NOT_SEEN


def test_a_covered_camera_is_named_once_its_tracks_have_ended(selector, frame):
    tracker = BeamTracker(selector)
    tracker.see(frame, 0)
    tracker.see(frame * 0, 0.1)
    assert tracker.predict(0.2).best.pair == selector.predict(frame).best.pair
    assert tracker.predict(1).reason is Reason.VIEW_CHANGED


def test_a_slow_exchange_of_probes_still_decides_its_moment():
    """Each round takes 30 ms, and the answer is asked for after the last."""
    selector = make_selector()
    tracker, now_s = BeamTracker(selector), 0.0
    blocked_db = snrs_db((3, 5), people=[np.array([3.1, 2.6])])
    for now_s in np.arange(-10, 1) / 20:
        tracker.see_boxes(boxes((3, 5)), now_s)
        exchange(tracker, dict(zip(PAIRS, snrs_db((3, 5)).tolist(), strict=True)), now_s - 0.05)
    while probes := tracker.probes(now_s):
        now_s += 0.03
        tracker.hear({probe.pair: blocked_db[PAIRS.index(probe.pair)] for probe in probes}, now_s)
    assert blocked_db[PAIRS.index(tracker.predict(now_s).best.pair)] > blocked_db.max() - 1
    assert tracker.is_overruled(now_s) and not tracker.is_overruled(now_s + 2)


@pytest.mark.parametrize(("audit_s", "sweeps"), [(1, 5), (math.inf, 1)])
def test_a_tracker_with_no_map_asks_for_sweeps_as_often_as_it_is_told(audit_s, sweeps):
    selector = make_selector("logits")
    run = make_run(selector, [(3, 5)] * 100)
    assert (
        sum(step.swept for step in with_signal(BeamTracker(selector, audit_s=audit_s), run, PAIRS)) == sweeps
    )
