"""No fault of one link, page or client ends or fails another."""

import asyncio
import json
import math
import urllib.request
from unittest.mock import Mock

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from beamvis import BeamTracker, sample
from beamvis_edge.client import CHANNEL_OPTIONS
from beamvis_edge.daemon import admission
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.health import MAX_HEALTH_WATCHERS
from beamvis_edge.daemon.live.serving_view import ServingView
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background, restarting
from beamvis_edge.v1 import beam_service_pb2 as pb
from outside import free_port
from simulation import HERE, PROBING, STOCK, Simulation


def two_links():
    return Simulation(STOCK, [lambda _: HERE, lambda _: (5.0, 4.0)], fps=10)


@pytest.mark.parametrize("junk_db", [999, 199])
def test_junk_signal_levels_fail_no_link(junk_db):
    simulation = two_links()

    def report(tx_db, rx_db):
        simulation.radios._signal_db = {"tx": tx_db, "rx": rx_db}.get

    jobs = (
        simulation.at(0, lambda: report(junk_db, -junk_db)),
        simulation.at(1, lambda: report(None, junk_db)),
    )
    for radios in simulation.run(3, *jobs).all_radios:
        assert pb.REASON_MODEL_FAILED not in radios.history["reason"]


@pytest.mark.parametrize(
    ("part", "method"), [("decider", "see_frame"), ("decider", "hear_signal"), ("controller", "control")]
)
def test_an_error_in_one_links_policy_ends_its_lease_alone_and_for_no_longer(caplog, part, method):
    simulation = two_links()
    jobs = [
        simulation.at(1, lambda: setattr(getattr(simulation.link, part), method, Mock(side_effect=KeyError))),
        simulation.at(2, lambda: delattr(getattr(simulation.link, part), method)),
    ]
    failing, neighbour = simulation.run(4, *jobs).all_radios
    has_failed = failing.between("reason", 1.2, 2) == pb.REASON_MODEL_FAILED
    assert has_failed.any() and not failing.between("steered", 1.2, 2)[has_failed].all()
    assert pb.REASON_MODEL_FAILED not in neighbour.history["reason"]
    assert neighbour.between("steered", 1.2, 2).any() and failing.between("steered", 2.2).any()
    assert len(caplog.records) == 1


def test_an_overloaded_daemon_leaves_its_last_links_to_sweep_and_takes_them_back(caplog, monkeypatch):
    monkeypatch.setattr(admission, "HOLD_S", 2.0)
    simulation = Simulation(PROBING, [lambda _: HERE, lambda _: (5.0, 4.0), lambda _: (2.0, 6.0)], fps=10)
    hear = BeamTracker.hear

    def hear_slowly(*arguments, **options):
        simulation.clock.now_s += 0.025 * (simulation.clock.now_s < 2.5)
        hear(*arguments, **options)

    monkeypatch.setattr(BeamTracker, "hear", hear_slowly)
    first, _, last = simulation.run(6).all_radios
    assert first.between("steered", 1.7, 2.5).all() and first.between("loss_db", 1.7, 2.5).max() < 1
    assert set(last.between("reason", 1.7, 2.5)) == {pb.REASON_TOO_SLOW}
    assert not last.between("steered", 1.7, 2.5).any() and last.between("steered", 5.5).all()
    assert "not steering lab2" in caplog.text


def test_a_job_that_fails_is_started_again_and_logged_once(caplog):
    async def run():
        outcomes = iter([KeyError(), KeyError(), None])
        has_started = asyncio.Event()

        async def job():
            if failure := next(outcomes):
                raise failure
            has_started.set()
            await asyncio.Future()

        async with background(restarting("measuring", job)):
            await has_started.wait()

    asyncio.run(run())
    assert len(caplog.records) == 1


def make_daemon(**settings):
    links = {name: {"bundle": sample.BUNDLE} for name in ("faulty", "sound")}
    return Daemon(DaemonSettings(listen="127.0.0.1:0", links=links, **settings))


@pytest.mark.parametrize(
    ("method", "fault"), [("sample", Mock(side_effect=KeyError)), ("details", lambda: {"gain": math.nan})]
)
def test_a_link_that_cannot_be_shown_leaves_the_daemon_and_the_rest_of_the_page(monkeypatch, method, fault):
    sound = getattr(ServingView, method)
    monkeypatch.setattr(
        ServingView, method, lambda view, now_s: fault() if view.link.name == "faulty" else sound(view, now_s)
    )

    async def read_state():
        daemon = make_daemon(view="127.0.0.1:0")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        async with daemon.running():
            return json.load(await asyncio.to_thread(browser.open, f"{daemon.server.view_url}state"))

    headlines = [link["status"]["headline"] for link in asyncio.run(read_state())]
    assert headlines == ["State unknown", "Not steering: no cameras"]


def test_health_is_checked_however_many_watch_it():
    address, request = f"127.0.0.1:{free_port()}", health_pb2.HealthCheckRequest()

    async def crowd():
        daemon = make_daemon(health=address)
        async with daemon.running(), grpc.aio.insecure_channel(address, CHANNEL_OPTIONS) as channel:
            health = health_pb2_grpc.HealthStub(channel)
            streams = [health.Watch(request) for _ in range(MAX_HEALTH_WATCHERS + 10)]
            answers = await asyncio.gather(*(stream.read() for stream in streams), return_exceptions=True)
            return answers, await health.Check(request, timeout=10)

    answers, checked = asyncio.run(crowd())
    refusals = [answer.code() for answer in answers if isinstance(answer, grpc.RpcError)]
    assert checked.status == health_pb2.HealthCheckResponse.SERVING
    assert refusals == [grpc.StatusCode.RESOURCE_EXHAUSTED] * 10
