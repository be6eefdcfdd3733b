"""Hand-over in the daemon, and the agent that moves a route. The tests make their own networks."""

import math
import re
import signal
import subprocess
import time
import urllib.request
from unittest.mock import Mock

import pytest
from pydantic import ValidationError

from beamvis import Condition
from beamvis.survey import Survey
from beamvis_edge.agent.lease import Lease
from beamvis_edge.daemon.settings import DaemonSettings, StationSettings
from beamvis_edge.daemon.station import Station
from beamvis_edge.demo import BUNDLE, CAMERA, CLIP, DELAY_MS, FRAMES_PER_S, VIDEO
from beamvis_edge.demo.scoring import blocked_frames
from beamvis_edge.radios.replay import Replay
from outside import free_port, need, unavailable, until
from rig import EDGE, link, strike
from room_clip import CLIP as ROOM_CLIP
from service.deployment import Deployment
from service.network import BACKUP, LINK, Network
from service.packets import SERVICES, send_streams, start_services

SERVICE = SERVICES["hand-over"]


@pytest.fixture
def network():
    need("ip")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        unavailable("network namespaces need root")
    with Network.open() as network:
        for address in SERVICES.values():
            network.add_service(address)
        yield network


@pytest.mark.parametrize(
    ("stations", "cause"),
    [
        ({"a": {"links": ["north"]}}, "two or more"),
        ({"a": {"links": ["south"], "backup": "wifi"}}, "found south"),
        ({"a": {"links": ["north"], "backup": "west"}}, "no link has"),
        (
            {"a": {"links": ["north", "west"]}, "b": {"links": ["west"], "backup": "wifi"}},
            "already station a's",
        ),
    ],
)
def test_a_stations_mistake_is_named(stations, cause):
    with pytest.raises(ValidationError, match=cause):
        DaemonSettings.model_validate({"links": {"north": {}, "west": {}}, "stations": stations})


def test_a_second_link_that_nobody_hears_is_passed_over_for_the_backup():
    def fake(is_faded, is_watched):
        return Mock(
            condition=lambda *_: Condition(is_faded), is_watched=lambda _: is_watched, news_listeners=[]
        )

    settings = StationSettings(links=["north", "west"], backup="wifi")
    for is_heard, way in ((False, "wifi"), (True, "west")):
        station = Station("robot", settings, {"north": fake(True, True), "west": fake(False, is_heard)})
        station._choose(time.monotonic())
        assert station.choice().way == way and station.choice().HasField("lease")


def test_a_way_that_fails_holds_up_no_other_and_leaves_it_undisturbed():
    lease = Lease(failures_are_final=True, release_at_s=math.inf)
    lease.want(0, expiry_s=100)
    lease.begin_steer(0)
    lease.end_steer("there is no interface", 0)
    lease.begin_release()
    lease.end_release("", 0)
    assert lease.steer_at_s(0) == 1
    lease.want(1, expiry_s=100)
    assert lease.steer_at_s(0) == 0
    lease.begin_steer(0)
    lease.end_steer("", 0)
    assert lease.next_release_s == 100


def test_radios_that_only_report_a_signal_are_handed_over_in_watch_gain_and_the_metrics(rig):
    metrics, camera = f"127.0.0.1:{free_port()}", f"{{ source = '{VIDEO}', delay_ms = {DELAY_MS} }}"
    rig.serve(
        f"metrics = '{metrics}'\n[links.lab]\nbundle = '{BUNDLE}'\nmode = 'shadow'\n"
        f"cameras.{CAMERA} = {camera}\n[stations.robot]\nlinks = ['lab']\nbackup = 'wifi'\n"
    )

    async def first_choice(client):
        async for choice in client.watch_station("robot"):
            if choice.way == "lab":
                return choice
        raise AssertionError("the stream ended")

    assert not rig.ask(first_choice).HasField("lease"), "a link that nobody hears could fail unnoticed"
    assert rig.ask(lambda client: anext(client.watch_station("lab"))).name == "NOT_FOUND"
    rig.replay_agents(options=f"survey = '{CLIP}'\nfps = {FRAMES_PER_S}\nmeasures = ['signal']\nair = 'air'")
    watcher = rig.start(*EDGE, "watch", rig.address)
    until(lambda: rig.ask(lambda client: client.info()).stations[0].avoided_fades, timeout_s=60)
    until(lambda: re.search(r"robot #\d+: traffic on lab\n", watcher.output()))
    until(lambda: "traffic on wifi, since somebody nears" in watcher.output())
    gain = subprocess.run([*EDGE, "gain", rig.address], capture_output=True, text=True, check=True).stdout
    assert re.search(
        r"station robot\n  Chose lab for \d+%, wifi for \d+%.*\n  Had left lab in time for [1-9]", gain
    )
    page = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{metrics}/metrics").read()
    )
    assert re.search(rb'beamvis_station_fades_total{stage="avoided",station="robot"} [1-9]', page)


def test_several_links_are_recorded_in_one_walk(rig):
    settings = link("lab", bundle="lab.beamvis") + link("door", bundle="door.beamvis")
    recorder = rig.serve(settings, ("record", "-o", "survey", "--captures", "3", "--max-gap-ms", "5000"))
    for end in ("tx", "rx"):
        (path := rig.folder / f"{end}.toml").write_text(
            f"daemon = '{rig.address}'\nend = '{end}'\n[radio]\ndriver = 'replay'\nsurvey = '{ROOM_CLIP}'\n"
            "[links.lab]\n[links.door]\noffset_db = 10\n"
        )
        rig.start(*EDGE, "agent", path)
    assert recorder.wait(60) == 0 and "build survey/door -o door.beamvis" in recorder.output()
    assert [len(Survey.load(rig.folder / "survey" / name).captures) for name in ("lab", "door")] == [3, 3]


def test_hand_over_loses_fewer_real_packets_than_a_failover_that_reacts(network):
    replay = Replay(CLIP, FRAMES_PER_S)
    settings = {"bundle": BUNDLE, f"cameras.{CAMERA}.source": VIDEO, f"cameras.{CAMERA}.delay_ms": DELAY_MS}
    with Deployment.open(network.on_station) as deployment:
        start_services(deployment, settings, {"survey": CLIP, "fps": FRAMES_PER_S}, ["tx", "rx"])
        streams = send_streams(network, blocked_frames(replay).tolist(), FRAMES_PER_S, replay.loop_s)
    neither, reacting, ours = streams.values()
    assert neither.lost > reacting.lost > 2 * ours.lost and 0 < ours.on_backup < 0.6 * ours.sent


ALWAYS_WIFI = """
from beamvis_edge.__main__ import main
from beamvis.handover import Handover

choose = Handover.choose
Handover.choose = lambda self, now_s: choose(self, now_s) and "wifi"
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("victim", ["daemon", "agent"])
def test_the_systems_own_route_is_back_when_a_lease_ends_or_the_agent_dies(rig, network, victim):
    station = "[stations.robot]\nlinks = ['lab']\nbackup = 'wifi'\n"
    (rig.folder / "daemon.toml").write_text(link(camera=None) + station)
    daemon = rig.start(*network.on_station, EDGE[0], "-c", ALWAYS_WIFI, "serve", "daemon.toml")
    agent = rig.start(*network.on_station, *EDGE, "route", route_settings(rig))

    def gateway():
        return re.search(r"via (\S+)", network.ip(network.station, f"route get {SERVICE}"))[1]

    until(lambda: gateway() == f"{BACKUP}.1")
    strike(*((daemon, signal.SIGSTOP) if victim == "daemon" else (agent, signal.SIGKILL)))
    until(lambda: gateway() == f"{LINK}.1")


def route_settings(rig, more=""):
    (path := rig.folder / "route.toml").write_text(
        f"station = 'robot'\n[switch]\ndriver = 'linux-route'\ndestination = '{SERVICE}/32'\n{more}\n"
        f"ways.wifi = {{ interface = 'wifi', gateway = '{BACKUP}.1' }}\n"
    )
    return path


USE = """
import sys
from pathlib import Path
from beamvis_edge.agent.route_settings import RouteSettings
from beamvis_edge.config import load

load(RouteSettings, Path(sys.argv[1])).open_switch().use("wifi")
"""


def test_a_route_of_the_systems_is_never_replaced_or_deleted(rig, network):
    def run(*command, settings):
        return subprocess.run([*network.on_station, *command, settings], capture_output=True, text=True)

    before, settings = network.ip(network.station, "route show"), route_settings(rig, "metric = 100")
    assert "give it one above 100" in run(EDGE[0], "-c", USE, settings=settings).stderr
    assert run(*EDGE, "route", "--release", settings=settings).returncode == 0
    settings = route_settings(rig)
    assert (
        "CAP_NET_ADMIN" in run("setpriv", "--bounding-set=-all", EDGE[0], "-c", USE, settings=settings).stderr
    )
    only_that = "setpriv", "--bounding-set=-all,+net_admin"
    assert run(*only_that, EDGE[0], "-c", USE, settings=settings).returncode == 0
    assert network.ip(network.station, "route show") != before
    assert run(*only_that, *EDGE, "route", "--release", settings=settings).returncode == 0
    assert network.ip(network.station, "route show") == before
