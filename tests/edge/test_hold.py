import math

from hypothesis import given, settings
from hypothesis import strategies as st

from beamvis_edge.hold import Hold

EVENTS = st.one_of(
    st.tuples(st.just("want"), st.sampled_from([None, 1, 1, 2]), st.floats(-0.1, 0.3)),
    st.tuples(st.sampled_from(["steered", "released"]), st.sampled_from(["", "", "", "failed"]), st.just(0)),
    st.tuples(st.just("wait"), st.none(), st.sampled_from([0.02, 0.2, 1.1])),
)


@settings(max_examples=500)
@given(st.lists(EVENTS, min_size=15, max_size=60))
def test_a_radio_is_never_left_on_a_beam_past_that_beams_lease(events):
    hold, now, leases, locked = Hold(), 0.0, {}, {"left by an earlier agent"}
    for kind, value, seconds in events:
        if kind == "want":
            hold.want(value, now + seconds)
            leases = {} if value is None else {**leases, value: now + seconds}
        elif kind == "wait":
            now += seconds
        elif kind == "steered" and hold.steering is not None:
            locked = {hold.steering} | (locked if value else set())
            hold.end_steer(value, now)
        elif kind == "released" and hold.releasing:
            locked = locked if value else set()
            hold.end_release(value, now)
            if value:
                assert hold.release_at_s < math.inf
                now = max(now, hold.release_at_s)
        if not hold.releasing and now >= hold.release_at_s:
            hold.begin_release()
        if hold.steer_at_s(now) <= now:
            assert leases[hold.begin_steer(now)] > now
        assert hold.releasing or all(hold.release_at_s <= leases.get(beam, -1) for beam in locked)


def test_renewals_do_not_call_the_radio_and_a_change_needs_no_release():
    hold = Hold(release_at_s=math.inf)
    for beam, now in ((4, 0), (7, 0.1)):
        hold.want(beam, now + 0.15)
        assert hold.steer_at_s(now) == now and hold.begin_steer(now) == beam
        hold.end_steer("", now)
        hold.want(beam, now + 0.2)
        assert (hold.applied, hold.steer_at_s(now), hold.release_at_s) == (beam, math.inf, now + 0.2)


def test_after_a_failed_call_to_steer_the_radio_is_released_for_a_minute_in_case_it_lands():
    hold, now, releases_s = Hold(release_at_s=math.inf), 0, []
    hold.want(4, 0.15)
    hold.begin_steer(now)
    hold.end_steer("timed out", now)
    while (now := max(now, hold.next_release_s)) < math.inf:
        hold.begin_release()
        hold.end_release("", now)
        releases_s.append(now)
    assert releases_s == list(range(0, 61, 2))


def test_a_rate_limit_delays_locks_and_never_a_release():
    hold = Hold(min_interval_s=60, release_at_s=math.inf)
    hold.want(4, 0.15)
    hold.begin_steer(0)
    hold.end_steer("", 0)
    hold.want(7, 0.25)
    assert (hold.steer_at_s(0.1), hold.release_at_s) == (math.inf, 0.15)
    hold.begin_release()
    hold.end_release("", 0.15)
    hold.want(7, 60.1)
    assert hold.steer_at_s(59.95) == 60
