import math

from hypothesis import given, settings
from hypothesis import strategies as st

from beamvis_edge.agent.lease import Lease

EVENTS = st.one_of(
    st.tuples(st.just("want"), st.sampled_from([None, 1, 1, 2]), st.floats(-0.1, 0.3)),
    st.tuples(st.sampled_from(["steered", "released"]), st.sampled_from(["", "", "", "failed"]), st.just(0)),
    st.tuples(st.just("wait"), st.none(), st.sampled_from([0.02, 0.2, 1.1])),
)


@settings(max_examples=500)
@given(st.lists(EVENTS, min_size=15, max_size=60))
def test_a_radio_is_never_left_on_a_beam_past_that_beams_lease(events):
    lease, now, leases, locked = Lease(), 0.0, {}, {"left by an earlier agent"}
    for kind, value, seconds in events:
        if kind == "want":
            lease.want(value, now + seconds)
            leases = {} if value is None else {**leases, value: now + seconds}
        elif kind == "wait":
            now += seconds
        elif kind == "steered" and lease.steering is not None:
            locked = {lease.steering} | (locked if value else set())
            lease.end_steer(value, now)
        elif kind == "released" and lease.releasing:
            locked = locked if value else set()
            lease.end_release(value, now)
            if value:
                assert lease.release_at_s < math.inf
                now = max(now, lease.release_at_s)
        if not lease.releasing and now >= lease.release_at_s:
            lease.begin_release()
        if lease.steer_at_s(now) <= now:
            assert leases[lease.begin_steer(now)] > now
        assert lease.releasing or all(lease.release_at_s <= leases.get(beam, -1) for beam in locked)


def test_renewals_do_not_call_the_radio_and_a_change_needs_no_release():
    lease = Lease(release_at_s=math.inf)
    for beam, now in ((4, 0), (7, 0.1)):
        lease.want(beam, now + 0.15)
        assert lease.steer_at_s(now) == now and lease.begin_steer(now) == beam
        lease.end_steer("", now)
        lease.want(beam, now + 0.2)
        assert (lease.applied, lease.steer_at_s(now), lease.release_at_s) == (beam, math.inf, now + 0.2)


def test_after_a_failed_call_to_steer_the_radio_is_released_for_a_minute_in_case_it_lands():
    lease, now, releases_s = Lease(release_at_s=math.inf), 0, []
    lease.want(4, 0.15)
    lease.begin_steer(now)
    lease.end_steer("timed out", now)
    while (now := max(now, lease.next_release_s)) < math.inf:
        lease.begin_release()
        lease.end_release("", now)
        releases_s.append(now)
    assert releases_s == list(range(0, 61, 2))


def test_a_rate_limit_delays_locks_and_never_a_release():
    lease = Lease(min_interval_s=60, release_at_s=math.inf)
    lease.want(4, 0.15)
    lease.begin_steer(0)
    lease.end_steer("", 0)
    lease.want(7, 0.25)
    assert (lease.steer_at_s(0.1), lease.release_at_s) == (math.inf, 0.15)
    lease.begin_release()
    lease.end_release("", 0.15)
    lease.want(7, 60.1)
    assert lease.steer_at_s(59.95) == 60
