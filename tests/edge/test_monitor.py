import asyncio
import time

import cv2
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hypothesis import given
from hypothesis import strategies as st

from beamvis import Candidate, sample
from beamvis_edge.agent import Agent
from beamvis_edge.audit import judge
from beamvis_edge.client import Client
from beamvis_edge.daemon import Daemon
from beamvis_edge.demo import CLIP, VIDEO
from beamvis_edge.lifetime import background
from beamvis_edge.monitor import Monitor, Trust
from beamvis_edge.radios.replay import Replay, ReplayRadio
from beamvis_edge.reading import ChoiceReading, SweepReading
from beamvis_edge.settings import DaemonSettings

FPS = 30


@given(st.lists(st.booleans() | st.none() | st.floats(0, 30), max_size=80))
def test_any_sequence_of_events_keeps_the_stated_rules(events):
    monitor, audits = Monitor(interval_s=1, collapse_db=10), []
    for step, event in enumerate(events):
        was, now = monitor.trust, step * 0.2
        if isinstance(event, bool):
            audits.append(event)
            monitor.hear_audit(event, now)
        else:
            monitor.hear_nothing(now) if event is None else monitor.hear_signal("tx", event, now)
        lost = audits[-8:] != [True] * 8 if was is Trust.LOST else audits[-6:].count(False) >= 5
        assert (monitor.trust is Trust.LOST) == lost
        assert not (audits[-1:] == [False] and monitor.trust is Trust.HELD)
        assert monitor.audit_at_s <= now + 1


def test_a_collapse_is_doubted_at_once_and_a_fade_is_not():
    monitor = Monitor(interval_s=1, collapse_db=10)
    for step in range(100):
        monitor.hear_signal("tx", -50 - step / 4, step / 20)
    assert monitor.trust is Trust.HELD
    monitor.hear_signal("tx", -90, 5)
    monitor.hear_nothing(5.5)
    assert monitor.trust is Trust.DOUBTED
    monitor.hear_nothing(6)
    assert monitor.trust is Trust.HELD


@pytest.mark.parametrize(
    ("reading", "steered_db", "expected"),
    [
        (SweepReading({(1, None): 17, (2, None): 20}), {}, True),
        (SweepReading({(1, None): 16, (2, None): 20}), {}, False),
        (SweepReading({(1, None): None, (2, None): 20}), {}, False),
        (SweepReading({(2, None): 20}), {}, None),
        (ChoiceReading((9, None), {"tx": -50}), {"tx": -52}, True),
        (ChoiceReading((2, None), {"tx": -50}), {"tx": -60}, False),
        (ChoiceReading((3, None), {}), {}, True),
        (ChoiceReading((4, None), {}), {}, False),
    ],
)
def test_an_audit_is_judged_in_db_where_it_can_be(reading, steered_db, expected):
    assert judge(reading, [Candidate(beam, None, 0.2) for beam in (1, 2, 3, 4)], steered_db, 3) is expected


@pytest.fixture(scope="module")
def answers(selector):
    video = cv2.VideoCapture(str(VIDEO))
    return [selector.predict(video.read()[1]).candidates for _ in range(120)]


def first_fallback_s(answers, sweeps, seconds, changed_s, seed):
    """The policy on the clip, in simulated time."""
    replay, monitor, rng, now = Replay(CLIP), Monitor(1, 10), np.random.default_rng(seed), 0
    for _ in range(int(seconds * FPS)):
        if changed_s <= (now := now + 1 / FPS) < changed_s + 1 / FPS:
            replay.quality = replay.quality[:, ::-1]
        ranked = answers[int(now * FPS) % len(answers)]
        if monitor.trust is Trust.HELD:
            monitor.hear_signal("tx", replay.settle(ranked[0].pair, now)[1], now)
        if now >= monitor.audit_at_s:
            sweep = SweepReading(dict(zip(replay.survey.sweeps.pairs, replay.sweep(now), strict=True)))
            reading = sweep if sweeps else ChoiceReading(replay.settle((None, None), now)[0], {})
            monitor.hear_audit(judge(reading, ranked, {}, 3), now + rng.uniform(0, 0.03))
        if monitor.trust is Trust.LOST:
            return now
    return None


@pytest.mark.parametrize("sweeps", [True, False])
def test_ten_unchanged_minutes_pass_and_a_changed_channel_is_noticed_within_two_seconds(answers, sweeps):
    assert first_fallback_s(answers, sweeps, 600, np.inf, seed=0) is None
    for seed, changed_s in enumerate(np.linspace(5, 9, 9)):
        assert 0 < first_fallback_s(answers, sweeps, 12, changed_s, seed) - changed_s <= 2


def run_link(scenario, measures, **settings):
    """`scenario(link, radios, wait, health)` against the real daemon and agents, on loopback."""
    link = {"bundle": sample.BUNDLE, "cameras": {"side": str(VIDEO)}, "lease_ms": 500, **settings}
    daemon = Daemon.serving(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": link}}))
    radios = [ReplayRadio(ReplayRadio.Options(survey=CLIP, measures=measures), end) for end in ("tx", "rx")]

    async def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            await asyncio.sleep(0.005)

    async def health():
        async with Client(daemon.address) as client:
            request = health_pb2.HealthCheckRequest(service="lab")
            await asyncio.sleep(0.3)
            status = (await health_pb2_grpc.HealthStub(client._channel).Check(request)).status
            return health_pb2.HealthCheckResponse.ServingStatus.Name(status)

    async def main():
        async with daemon.running(), background(*(Agent(r, "lab", daemon.address).run() for r in radios)):
            await scenario(daemon.links["lab"], radios, wait, health)

    asyncio.run(main())


def locked(radios):
    return [radio.locked is not None for radio in radios]


@pytest.mark.parametrize("measures", [["sweep"], ["choice", "signal"]])
def test_a_link_falls_back_says_why_and_returns(measures, caplog):
    async def scenario(link, radios, wait, health):
        await wait(lambda: all(locked(radios)))
        for trust, status in ((Trust.LOST, "NOT_SERVING"), (Trust.HELD, "SERVING")):
            for radio in radios:
                radio.replay.quality = radio.replay.quality[:, ::-1]
            await wait(lambda trust=trust: link.monitor.trust is trust)
            await wait(lambda trust=trust: locked(radios) == [trust is Trust.HELD] * 2)
            assert await health() == status

    run_link(scenario, measures)
    assert "falls back to sweeping" in caplog.text


def test_radios_that_are_slow_to_release_are_waited_for_once(monkeypatch):
    async def scenario(link, radios, wait, health):
        await wait(lambda: all(locked(radios)))
        radios[0].choice = lambda: asked.append(time.monotonic() - link.steered_s) or 0
        await wait(lambda: link.monitor.trust is Trust.LOST)

    asked = []
    monkeypatch.setattr(ReplayRadio, "release_s", 2.0)
    run_link(scenario, ["choice"])
    assert len(asked) >= 5 and min(asked) >= 2 and max(asked) < 5 * 2


def test_a_collapse_ends_the_lease_with_no_audit_due():
    async def scenario(link, radios, wait, health):
        radios[0].signal, radios[1].signal = (lambda: level), (lambda: 20)
        level = 20
        await wait(lambda: all(locked(radios)) and link.seats["tx"].signal_db == 20)
        level = 2
        await wait(lambda: link.monitor.events["collapse"] and not any(locked(radios)))
        await wait(lambda: all(locked(radios)))

    run_link(scenario, ["signal"], audit_interval_s=600)


def test_shadow_mode_compares_and_never_steers():
    async def scenario(link, radios, wait, health):
        radios[0].steer = radios[1].steer = lambda *call: steers.append(call)
        await wait(lambda: link.monitor.events["good_audit"] > 5)

    steers = []
    run_link(scenario, ["sweep"], mode="shadow", audit_interval_s=0.1)
    assert not steers
