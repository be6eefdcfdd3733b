"""Real packets through the real daemon and agents, over a path that a replayed survey blocks. It needs root.

From benchmarks/, run: python -m service.packets BUNDLE SURVEY

Three UDP streams cross at once: one on a fixed route, one under a failover that reacts, and one under
hand-over. The radios are simulated stock ones, in shadow mode.
"""

import socket
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import click

from beamvis.console import PATH
from beamvis.evaluation.blockage.fades import BLOCKED_DB
from beamvis.prediction import ENDS
from beamvis.survey import Survey
from service.deployment import EDGE, START_TIMEOUT_S, Deployment, as_toml, in_order
from service.network import BACKUP, LINK, SYSTEM_METRIC, Network
from truth import losses_db

SERVICES = {"neither": "192.0.2.1", "a failover that reacts": "192.0.2.2", "hand-over": "192.0.2.3"}
PORT, PACKET_S = 9000, 0.002
HELLO_S, MISSES, RETURN_S = 0.05, 3, 0.5  # These are usual settings for BFD.
SETTLING_S = 3.0


class Stream(NamedTuple):
    sent: int
    lost: int
    on_backup: int


class Failover:
    """A failover that sends hellos over the first path, as BFD does, and reroutes while they are lost."""

    def __init__(self, network: Network, stack: ExitStack) -> None:
        self._netlink = stack.enter_context(network.netlink(network.station))
        self._out, self._in = (
            stack.enter_context(network.udp(one)) for one in (network.station, network.gateway)
        )
        self._in.bind((f"{LINK}.1", PORT))
        self._sent_s, self._heard_s, self._down_s = 0.0, time.monotonic(), 0.0
        self._path = LINK

    def step(self, now_s: float) -> None:
        if now_s >= self._sent_s + HELLO_S:
            self._sent_s = now_s
            self._out.sendto(b"hello", (f"{LINK}.1", PORT))
        for _ in _received(self._in):
            self._heard_s = now_s
        if now_s > self._heard_s + MISSES * HELLO_S:
            self._down_s = now_s
        if (path := BACKUP if now_s < self._down_s + RETURN_S else LINK) != self._path:
            self._path, service = path, SERVICES["a failover that reacts"]
            self._netlink.route("replace", dst=f"{service}/32", gateway=f"{path}.1", priority=SYSTEM_METRIC)


def start_services(
    deployment: Deployment, link: Mapping[str, object], radio: Mapping[str, object], ends: Sequence[str]
) -> None:
    """The daemon, the radios' agents and the route's, all on the station."""
    station = "[stations.robot]\n" + as_toml({"links": ["hall"], "backup": "wifi", "switch_ms": 50})
    deployment.serve(["hall"], {**link, "mode": "shadow"}, more=station)
    for end in ENDS:
        if end in ends:
            deployment.agent(end, ["hall"], {**radio, "measures": ["signal", "choice"]})
    switch = {
        "driver": "linux-route",
        "destination": f"{SERVICES['hand-over']}/32",
        "ways.wifi.interface": "wifi",
        "ways.wifi.gateway": f"{BACKUP}.1",
    }
    settings = as_toml({"daemon": deployment.address, "station": "robot"}) + "[switch]\n" + as_toml(switch)
    deployment.start([*EDGE, "route"], "route", settings)
    given_up_s = time.monotonic() + START_TIMEOUT_S
    while not all(
        text in deployment.output() for text in ("joined", " is up", *(f"took {end}" for end in ends))
    ):
        if time.monotonic() > given_up_s:
            raise TimeoutError(f"the services did not start:\n{deployment.output()}")
        time.sleep(0.1)
    time.sleep(SETTLING_S)


def send_streams(
    network: Network, is_blocked: Sequence[bool], fps: float, seconds: float
) -> dict[str, Stream]:
    """`is_blocked` has a flag for each frame of the loop, which keeps step with the monotonic clock."""
    sent, arrived = 0, Counter[tuple[str, str]]()
    with ExitStack() as stack:
        air, failover = stack.enter_context(network.netlink(network.air)), Failover(network, stack)
        sender = stack.enter_context(network.udp(network.station))
        receivers = {name: stack.enter_context(network.udp(network.gateway)) for name in SERVICES}
        for name, receiver in receivers.items():
            receiver.bind((SERVICES[name], PORT))
        bridge, state, end_s = air.link_lookup(ifname="air")[0], "up", time.monotonic() + seconds
        while (now_s := time.monotonic()) < end_s:
            if (wanted := "down" if is_blocked[int(now_s * fps) % len(is_blocked)] else "up") != state:
                air.link("set", index=bridge, state=(state := wanted))
            failover.step(now_s)
            for address in SERVICES.values():
                sender.sendto(bytes(100), (address, PORT))
            sent += 1
            time.sleep(PACKET_S - time.monotonic() % PACKET_S)
            for name, receiver in receivers.items():
                arrived.update((name, source) for source in _received(receiver))
    by_path = {name: (arrived[name, f"{LINK}.2"], arrived[name, f"{BACKUP}.2"]) for name in SERVICES}
    return {name: Stream(sent, sent - link - backup, backup) for name, (link, backup) in by_path.items()}


def _received(line: socket.socket) -> Iterator[str]:
    """The source of each packet that is waiting."""
    with suppress(BlockingIOError):
        while True:
            yield line.recvfrom(1500)[1][0]


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--seconds", type=float, help="[default: the survey's length]")
def main(bundle: Path, folder: Path, seconds: float | None) -> None:
    survey = Survey.load(folder)
    lost_db = losses_db(survey)
    is_blocked = [lost_db[capture.name] >= BLOCKED_DB for capture in in_order(survey)[0]]
    with Network.open() as network, Deployment.open(network.on_station) as deployment:
        for address in SERVICES.values():
            network.add_service(address)
        link, fps = deployment.film(bundle, survey)
        start_services(deployment, link, {"survey": folder.resolve(), "fps": fps}, list(survey.codebooks))
        streams = send_streams(network, is_blocked, fps, seconds or len(is_blocked) / fps)
    for name, (sent, lost, on_backup) in streams.items():
        click.echo(f"{name}: {lost} of {sent} packets lost, and {on_backup / sent:.0%} took the backup")


if __name__ == "__main__":
    main()
