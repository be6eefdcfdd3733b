"""Radios that read with noise and an offset, whose beams are in no order, and whose stations turn."""

import numpy as np
import pytest

from beamvis import BeamTracker
from true_map import FLOOR_DB, HALL, PAIRS, make_run, make_selector, route, snrs_db

SWEEP = 41  # measurements


def ride(selector, run, way, noise_db=0.0, offset_db=0.0, headings_deg=None, **options):
    """The loss at each moment, which is infinite if a blind tracker declines; and the mean cost."""
    tracker, rng = BeamTracker(selector, **options), np.random.default_rng(0)
    losses_db, cost, numbers = [], 0, selector.ranker.numbers
    for n, (now_s, true_db, arrivals) in enumerate(run):
        read_db = np.round(true_db + rng.normal(0, noise_db, len(true_db))).tolist()
        read_db = {
            pair: read_db[at] + offset_db if read_db[at] > FLOOR_DB else None for pair, at in numbers.items()
        }
        tracker.see(*arrivals[0])
        if headings_deg is not None and not np.isnan(headings_deg[n]):
            tracker.hear_heading("rx", headings_deg[n], now_s)
        while way == "probed" and (probes := tracker.probes(now_s)):
            tracker.hear({probe.pair: read_db[probe.pair] for probe in probes}, now_s)
            cost += len(probes)
        if way == "stock" and (best := tracker.predict(now_s).best):
            tracker.hear_signal(best.pair, read_db[best.pair], now_s)

        pair = (best := tracker.predict(now_s).best) and best.pair
        if not best and way != "blind":
            pair, cost = max(read_db, key=lambda pair: read_db[pair] or FLOOR_DB), cost + SWEEP
            if way == "probed":
                tracker.hear(read_db, now_s, swept=True)
            else:
                tracker.hear_signal(pair, read_db[pair], now_s, swept=True)
        losses_db.append(true_db.max() - true_db[numbers[pair]] if pair else np.inf)
    return np.array(losses_db), cost / len(run)


def crossed(n, at, heading_deg=0):
    """Every two seconds, somebody walks through the middle of the link."""
    return snrs_db(at, heading_deg, [(at + HALL.access_point[:2]) / 2 + ((n % 40 - 20) / 16, 0)])


@pytest.mark.parametrize("seed", range(8))
def test_readings_never_make_it_worse_than_none(seed):
    rng = np.random.default_rng(seed)
    noise_db, offset_db = rng.uniform(0.3, 1.5), rng.uniform(-4, 4)
    numbers = rng.permutation(32), rng.permutation(9)
    selector = make_selector("unknown pattern", noise_db=rng.choice([0.15, noise_db]), numbers=numbers)
    run = make_run(selector, route(5, seed), crossed if seed % 2 else lambda n, at: snrs_db(at), noise_db=0)
    blind_db, _ = ride(selector, run, "blind")
    for way in ("probed", "stock"):
        losses_db, _ = ride(selector, run, way, noise_db, offset_db)
        # One moment is 1% of a run, and a sweep that a noisy radio is asked for may itself miss.
        assert np.sum(losses_db > 1) <= np.sum(blind_db > 1) + 2
        assert np.sum(losses_db > 6) <= np.sum(blind_db > 6)


def test_it_chooses_better_beams_than_a_noisy_radios_full_sweep():
    selector = make_selector(noise_db=1)
    run, rng = make_run(selector, route(8, seed=1), crossed, noise_db=0), np.random.default_rng(0)
    swept_db = [db.max() - db[(db + rng.normal(0, 1, len(PAIRS))).argmax()] for _, db, _ in run]
    losses_db, cost = ride(selector, run, "probed", noise_db=1)
    assert losses_db.mean() < np.mean(swept_db) / 2 and cost < SWEEP / 10


def test_a_lower_price_buys_more_measurements():
    selector = make_selector(noise_db=1)
    run = make_run(selector, route(4, seed=1), crossed, noise_db=0)
    (dear_db, few), (cheap_db, many) = (
        ride(selector, run, "probed", 1, price_db=one) for one in (0.3, 0.003)
    )
    assert many > few + 0.3 and cheap_db.mean() < dear_db.mean()


def turning_run(selector):
    """With the headings of its moments."""
    headings_deg = 40 * np.sin(np.arange(120) / 25)
    return make_run(selector, route(6, seed=2), lambda n, at: snrs_db(at, headings_deg[n])), headings_deg[2:]


def test_a_told_heading_stands_in_for_readings():
    selector = make_selector("headings")
    run, headings_deg = turning_run(selector)
    told_db, _ = ride(selector, run, "blind", headings_deg=headings_deg + 720)
    untold_db, _ = ride(selector, run, "blind")
    assert np.mean(told_db <= 1) > 0.95 and np.isinf(untold_db).all()


@pytest.mark.parametrize("fault", ["drifts", "is wrong", "stops"])
def test_readings_correct_a_told_heading(fault):
    selector = make_selector("headings", noise_db=0.5)
    run, headings_deg = turning_run(selector)
    errors_deg = {"drifts": np.linspace(0, 15, len(run)), "is wrong": 30, "stops": 0}[fault]
    told_deg = headings_deg + errors_deg
    if fault == "stops":
        told_deg[40:] = np.nan
    losses_db, _ = ride(selector, run, "probed", 0.5, headings_deg=told_deg)
    assert np.mean(losses_db <= 1) > 0.93 and losses_db.max() < 6


@pytest.mark.parametrize("kind", ["paths", "unknown pattern", "pairs"])
def test_a_station_that_says_it_has_turned_gets_no_blind_answer_from_a_survey_without_headings(kind):
    selector = make_selector(kind)
    run, headings_deg = turning_run(selector)
    losses_db, _ = ride(selector, run, "blind", headings_deg=headings_deg)
    assert losses_db[np.isfinite(losses_db)].max() < 6


@pytest.mark.parametrize("kind", ["paths", "unknown pattern"])
def test_one_turn_does_not_leave_it_declining_for_good(kind):
    selector = make_selector(kind)
    run = make_run(selector, route(8, seed=2), lambda n, at: snrs_db(at, 30 * (20 < n < 50)))
    losses_db, cost = ride(selector, run, "stock")
    _, cost_until_then = ride(selector, run[:100], "stock")
    assert (cost * len(run) - cost_until_then * 100) / SWEEP <= 3 and np.mean(losses_db[100:] <= 1) > 0.95
