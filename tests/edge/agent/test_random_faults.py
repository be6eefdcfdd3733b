import math

import pytest

from service.deployment import Deployment
from service.faults.noting_daemon import Given
from service.faults.trial import FaultTrial
from service.faults.verdict import longest_past_a_frame_s, overstays
from service.radio import Call

LEASES = [Given("a", "tx", 5, 1.0, 1.3), Given("a", "tx", 5, 1.2, 1.5), Given("a", "tx", 6, 1.4, 9)]


@pytest.mark.parametrize(
    ("released_s", "excuses", "expected"),
    [(1.45, [], []), (2, [], [(1.5, 2)]), (3, [(1.4, 2)], [(2, 3)]), (None, [], [(1.5, math.inf)])],
)
def test_the_check_finds_an_expired_beam_and_a_radio_left_locked(released_s, excuses, expected):
    calls = [Call(1.1, "steer", 5), *([Call(released_s, "release", None)] if released_s else [])]
    assert list(overstays(calls, LEASES, excuses)) == expected


def test_the_check_finds_a_lease_that_no_frame_began():
    assert longest_past_a_frame_s(LEASES, [0.9, 1.1, 20]) == pytest.approx(7.9)


def test_a_short_run_leaves_no_expired_beam_and_no_radio_locked():
    with Deployment.open() as deployment:
        outcome = FaultTrial(deployment, links=2).run(count=24, seed=1)
        assert "Traceback" not in deployment.output()
    assert outcome.is_safe and len(outcome.faults) > 6 and outcome.locks > 48
