"""`Handover` on links whose condition a test sets, and on trackers that have no camera."""

import math
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest

from beamvis import BeamTracker, BeamvisError, Condition, Handover
from true_map import make_selector

TIMES_S = (np.arange(200) / 20).tolist()
CLEAR, WARNED, FADED = Condition(), Condition(chance=0.8), Condition(is_faded=True)


def spells(choose):
    """Each way in turn, with the time at which it took over."""
    return [(way, next(times_s)) for way, times_s in groupby(TIMES_S, choose)]


def play(backup="wifi", **links):
    watched = {
        name: SimpleNamespace(condition=lambda now_s, _, at=at: at(now_s)) for name, at in links.items()
    }
    return spells(Handover(watched, backup).choose)


def during(start_s, end_s, condition):
    return lambda now_s: condition if start_s <= now_s < end_s else CLEAR


def test_it_takes_a_second_link_before_the_backup_and_returns_to_the_first():
    ways = play(north=during(1, 4, WARNED), west=during(2, 3, FADED))
    assert ways == [("north", 0), ("west", 1), ("wifi", 2), ("west", 3), ("north", 4.3)]


def test_without_a_backup_it_takes_the_link_that_is_least_at_risk():
    assert play(None, north=during(1, 4, FADED)) == [("north", 0)]
    ways = play(None, north=during(1, 4, FADED), west=during(0, 10, Condition(chance=0.5)))
    assert [way for way, _ in ways] == ["north", "west", "north"] and ways[1][1] == 1


@pytest.mark.parametrize(("north_db", "way"), [(17, "north"), (8, "west"), (None, "north")])
def test_a_much_quicker_link_overrules_the_order_of_preference(north_db, way):
    assert play(north=lambda _: Condition(snr_db=north_db), west=lambda _: Condition(snr_db=20)) == [(way, 0)]


def test_it_does_not_flap_on_a_wavering_chance_and_ever_less_on_a_link_that_keeps_fading():
    assert (
        len(play(north=lambda now_s: Condition(chance=0.3 + 0.09 * math.sin(9 * now_s) if now_s else 0))) == 2
    )
    assert play(north=lambda now_s: FADED if now_s % 0.5 < 0.1 else CLEAR)[-1][1] < 3


@pytest.mark.parametrize(
    ("fade_db", "is_probed"),
    [(12, True), (12, False), (math.nan, True), (math.nan, False), ("silence", False)],
)
def test_with_no_camera_it_is_a_failover_that_ignores_noise_and_slopes(fade_db, is_probed):
    tracker, noise = BeamTracker(make_selector()), np.random.default_rng(0)
    handover = Handover({"link": tracker}, backup="wifi")

    def choose(now_s):
        is_faded = 4 <= now_s < 6
        if not (is_faded and fade_db == "silence"):
            level_db = 15 + 4 * math.sin(now_s) + noise.normal(0, 0.6) - (fade_db if is_faded else 0)
            if is_probed:
                tracker.hear({(3, 4): level_db}, now_s)
                tracker.hear({(20, 1): level_db - 20}, now_s)
            else:
                tracker.hear_signal((3, 4), level_db - 70, now_s, swept=True)
        return handover.choose(now_s)

    _, (_, left_s), (_, back_s) = spells(choose)
    assert 4 <= left_s <= (4.3 if fade_db == "silence" else 4) and 6 <= back_s <= 6.1


def test_a_signal_in_dbm_is_no_fade_after_a_sweep_in_db():
    tracker = BeamTracker(make_selector())
    for n, now_s in enumerate(TIMES_S[:60]):
        if n % 10 < 2:
            tracker.hear({(3, 4): 20}, now_s, swept=True)
        else:
            tracker.hear_signal((3, 4), -50 if n < 55 else -60, now_s)
        assert tracker.condition(now_s, 0.2).is_faded == (n >= 55)


@pytest.mark.parametrize(
    ("fall_db", "takes_s", "faded_s"), [(10, 0.1, (1.1, 11)), (25, 0.1, (1.1, 14)), (20, 3, (2.8, 14))]
)
def test_a_fall_however_slow_is_a_fade_and_only_a_shallow_one_becomes_usual(fall_db, takes_s, faded_s):
    tracker, times_s = BeamTracker(make_selector()), []
    for now_s in np.arange(0, 14, 0.1):
        tracker.hear_signal((3, 4), 20 - fall_db * np.clip((now_s - 1) / takes_s, 0, 1), now_s)
        times_s += [now_s] * tracker.condition(now_s, 0.2).is_faded
    assert (times_s[0], times_s[-1]) == pytest.approx(faded_s, abs=0.15) and np.diff(times_s).max() < 0.15


@pytest.mark.parametrize(
    "arguments",
    [
        ({},),
        ({"a": object()},),
        ({"a": "tracker"}, "a"),
        ({"a": "tracker"}, 5),
        ({"a": "tracker"}, "b", math.nan),
    ],
)
def test_a_mistake_is_named(arguments):
    links, *rest = arguments
    links = {name: BeamTracker(make_selector()) if one == "tracker" else one for name, one in links.items()}
    with pytest.raises(BeamvisError, match="expected"):
        Handover(links, *rest)
