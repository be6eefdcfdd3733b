import asyncio
import tempfile
import time

import cv2
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hypothesis import given
from hypothesis import strategies as st

from beamvis import Candidate, sample
from beamvis_edge.agent import Agent
from beamvis_edge.client import Client
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.policy.trust import Trust, TrustMonitor
from beamvis_edge.daemon.policy.verdict import Verdict
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.demo import CLIP, VIDEO
from beamvis_edge.lifetime import background
from beamvis_edge.radios.replay import Replay, ReplayRadio
from simulation import Simulation

FPS = 30
MOVED_PAIRS = 4 * 13 + 4  # by 40 degrees at each end, so that no beam stays good


@given(st.lists(st.sampled_from(Verdict) | st.none() | st.floats(0, 30), max_size=80))
def test_any_sequence_of_events_keeps_the_stated_rules(events):
    monitor, audits = TrustMonitor(interval_s=1, collapse_db=10), []
    for step, event in enumerate(events):
        was, now = monitor.trust, step * 0.2
        if isinstance(event, Verdict):
            audits += [] if (event, was) == (Verdict.NEIGHBOUR, Trust.LOST) else [event is Verdict.GOOD]
            monitor.hear_audit(event, now)
        else:
            monitor.hear_nothing(now) if event is None else monitor.hear_signal("tx", event, now)
        lost = audits[-8:] != [True] * 8 if was is Trust.LOST else audits[-6:].count(False) >= 5
        assert (monitor.trust is Trust.LOST) == lost
        assert not (audits[-1:] == [False] and monitor.trust is Trust.TRUSTED)
        assert monitor.audit_at_s <= now + 1


def test_a_collapse_is_doubted_at_once_and_a_fade_is_not():
    monitor = TrustMonitor(interval_s=1, collapse_db=10)
    for step in range(100):
        monitor.hear_signal("tx", -50 - step / 4, step / 20)
    assert monitor.trust is Trust.TRUSTED
    monitor.hear_signal("tx", -90, 5)
    monitor.hear_nothing(5.5)
    assert monitor.trust is Trust.DOUBTED
    monitor.hear_nothing(6)
    assert monitor.trust is Trust.TRUSTED


@pytest.fixture(scope="module")
def on_clip(selector):
    """A simulation of the shipped bundle on the demo's clip, whose channel may change."""
    video, replay = cv2.VideoCapture(str(VIDEO)), Replay(CLIP)
    answers = [selector.predict(video.read()[1]).candidates for _ in range(120)]

    def simulation(measures, changed_s=np.inf):
        def snr_db(time_s):
            sweep = np.roll(replay.sweep(time_s), MOVED_PAIRS if time_s > changed_s else 0)
            return dict(zip(replay.survey.sweeps.pairs, sweep.tolist(), strict=True))

        return Simulation(lambda time_s: answers[int(time_s * FPS) % len(answers)], snr_db, measures)

    return simulation


@pytest.mark.parametrize("measures", [["sweep"], ["choice"], ["choice", "signal"]], ids="+".join)
def test_ten_unchanged_minutes_pass_and_a_changed_channel_is_noticed_within_two_seconds(on_clip, measures):
    events = on_clip(measures).run(600).link.controller.monitor.events
    assert events["good_audit"] > 500 and not events["fallback"]
    for changed_s in np.linspace(5, 9, 9):
        assert on_clip(measures, changed_s).run(changed_s + 2).link.controller.monitor.events["fallback"] == 1


FIRST, SECOND = (18, 6), (18, 4)


def second_is_better_by(gain_db, odds=0.01, pairs=(FIRST, SECOND), **options):
    candidates = [Candidate(*pairs[0], 0.5), Candidate(*pairs[1], 0.5 * odds)]
    return Simulation(lambda _: candidates, lambda _: {pairs[0]: 2, pairs[1]: 2 + gain_db}, **options).run(10)


@pytest.mark.parametrize(
    "options",
    [
        {"measures": ["choice", "signal"]},
        {"measures": ["choice", "signal"], "odds": 0.9},
        {"measures": ["choice", "signal"], "mode": "shadow"},
        {"measures": ["choice"]},
        {"measures": ["choice"], "odds": 0.9, "pairs": [FIRST, (10, 12)]},
        {"measures": ["choice", "signal"], "ends": ["tx"], "pairs": [(0, None), (24, None)]},
    ],
    ids=["signals", "a tie that is none", "shadow", "choices", "two paths", "one steering end"],
)
def test_a_model_whose_second_candidate_is_far_better_is_given_up(options):
    simulation = second_is_better_by(18, **options)
    assert (
        simulation.link.controller.monitor.trust is Trust.LOST
        and not simulation.link.controller.monitor.events["good_audit"]
    )
    assert not any(simulation.history["locks"][len(simulation.history["locks"]) // 4 :])


@pytest.mark.parametrize(
    "options", [{"measures": ["choice", "signal"]}, {"measures": ["choice"], "odds": 0.9}]
)
def test_a_neighbour_that_is_hardly_better_is_no_reason_to_fall_back(options):
    events = second_is_better_by(0.5, **options).link.controller.monitor.events
    assert events["good_audit"] >= 8 and not events["bad_audit"]


def run_link(scenario, measures, **settings):
    """`scenario(link, radios, wait, health)` against the real daemon and agents, on loopback."""
    link = {"bundle": sample.BUNDLE, "cameras": {"side": str(VIDEO)}, "lease_ms": 500, **settings}
    daemon = Daemon(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": link}}))
    air = tempfile.TemporaryDirectory()
    options = ReplayRadio.Options(survey=CLIP, measures=measures, air=air.name)
    radios = [ReplayRadio(options, end) for end in ("tx", "rx")]

    async def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            await asyncio.sleep(0.005)

    async def health():
        async with Client(daemon.server.address) as client:
            request = health_pb2.HealthCheckRequest(service="lab")
            await asyncio.sleep(0.3)
            status = (await health_pb2_grpc.HealthStub(client._channel).Check(request)).status
            return health_pb2.HealthCheckResponse.ServingStatus.Name(status)

    async def main():
        async with (
            daemon.running(),
            background(*(Agent(r, "lab", daemon.server.address).run() for r in radios)),
        ):
            await scenario(daemon.links["lab"], radios, wait, health)

    with air:
        asyncio.run(main())


def locked(radios):
    return [radio.locked is not None for radio in radios]


@pytest.mark.parametrize("measures", [["sweep"], ["choice", "signal"]])
def test_a_link_falls_back_says_why_and_returns(measures, caplog):
    async def scenario(link, radios, wait, health):
        await wait(lambda: all(locked(radios)))
        for trust, status in ((Trust.LOST, "NOT_SERVING"), (Trust.TRUSTED, "SERVING")):
            for radio in radios:
                radio.replay.quality = radio.replay.quality[:, ::-1]
            await wait(lambda trust=trust: link.controller.monitor.trust is trust)
            await wait(lambda trust=trust: locked(radios) == [trust is Trust.TRUSTED] * 2)
            assert await health() == status

    run_link(scenario, measures)
    assert "falls back to sweeping" in caplog.text


def test_radios_that_are_slow_to_release_are_waited_for_once(monkeypatch):
    async def scenario(link, radios, wait, health):
        await wait(lambda: all(locked(radios)))
        radios[0].choice = lambda: asked.append(time.monotonic() - released_s) or 0
        await wait(lambda: not any(locked(radios)))
        released_s = time.monotonic()
        await wait(lambda: link.controller.monitor.trust is Trust.LOST)

    asked = []
    monkeypatch.setattr(ReplayRadio, "release_s", 2.0)
    run_link(scenario, ["choice"])
    assert len(asked) >= 5 and min(asked) >= 1.5 and max(asked) < 5 * 2


def test_a_collapse_ends_the_lease_with_no_audit_due():
    async def scenario(link, radios, wait, health):
        radios[0].signal, radios[1].signal = (lambda: level), (lambda: 20)
        level = 20
        await wait(lambda: all(locked(radios)) and link.agents["tx"].signal_db == 20)
        level = 2
        await wait(lambda: link.controller.monitor.events["collapse"] and not any(locked(radios)))
        await wait(lambda: all(locked(radios)))

    run_link(scenario, ["signal"], audit_interval_s=600)


def test_shadow_mode_compares_and_never_steers():
    async def scenario(link, radios, wait, health):
        radios[0].steer = radios[1].steer = lambda *call: steers.append(call)
        await wait(lambda: link.controller.monitor.events["good_audit"] > 5)

    steers = []
    run_link(scenario, ["sweep"], mode="shadow", audit_interval_s=0.1)
    assert not steers


def test_a_replayed_radios_signal_follows_its_peers_lock_and_not_its_own(tmp_path):
    tx, rx = (
        ReplayRadio(ReplayRadio.Options(survey=CLIP, fps=1e-12, air=tmp_path), end) for end in ("tx", "rx")
    )
    free_db = tx.signal()
    tx.steer(0, None)
    assert tx.signal() == free_db and rx.signal() < free_db - 10
    tx.release()
    assert rx.signal() == free_db
    assert "signal" not in ReplayRadio(ReplayRadio.Options(survey=CLIP), "tx").measures
