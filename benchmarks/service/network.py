"""A station and its gateway in network namespaces of their own, joined by two paths. It needs root.

The first path runs through a bridge in a third namespace. With that bridge down it drops everything, and
neither end loses its carrier, just as when somebody blocks a radio link.
"""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pyroute2 import IPRoute, netns

LINK, BACKUP = "198.51.100", "203.0.113"
"""The networks of the two paths, which are for documentation. The gateway is 1 on each, and the station 2."""
SYSTEM_METRIC = 100


class Network:
    def __init__(self) -> None:
        self.station, self.air, self.gateway = (f"beamvis-{os.getpid()}-{name}" for name in "sag")

    @classmethod
    @contextmanager
    def open(cls) -> Iterator["Network"]:
        network = cls()
        with ExitStack() as stack:
            for name in (network.station, network.air, network.gateway):
                subprocess.run(["ip", "netns", "add", name], check=True)
                stack.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
            network._wire()
            yield network

    def ip(self, namespace: str, *commands: str) -> str:
        batch = ["ip", "-n", namespace, "-batch", "-"]
        return subprocess.run(
            batch, input="\n".join(commands), text=True, check=True, capture_output=True
        ).stdout

    @property
    def on_station(self) -> list[str]:
        """The prefix that makes a command run in the station's namespace."""
        return ["ip", "netns", "exec", self.station]

    def add_service(self, address: str) -> None:
        """An address of the gateway's, which the station's own routes reach by the first path."""
        self.ip(self.gateway, f"address add {address}/32 dev lo")
        self.ip(self.station, f"route add {address}/32 via {LINK}.1 metric {SYSTEM_METRIC}")

    def udp(self, namespace: str) -> socket.socket:
        line: socket.socket = netns.create_socket(namespace, socket.AF_INET, socket.SOCK_DGRAM)
        line.setblocking(False)
        return line

    def netlink(self, namespace: str) -> IPRoute:
        return IPRoute(netns=namespace, flags=0)

    def _wire(self) -> None:
        self.ip(
            self.air,
            "link add name air type bridge",
            f"link add name to-station master air up type veth peer name link60 netns {self.station}",
            f"link add name to-gateway master air up type veth peer name link60 netns {self.gateway}",
            "link set air up",
        )
        self.ip(self.station, f"link add name wifi type veth peer name wifi netns {self.gateway}")
        for host, namespace in enumerate((self.gateway, self.station), 1):
            self.ip(
                namespace,
                f"link set link60 address 02:00:00:00:00:0{host}",
                *(f"link set {name} up" for name in ("lo", "link60", "wifi")),
                f"address add {LINK}.{host}/24 dev link60",
                f"address add {BACKUP}.{host}/24 dev wifi",
                # With a fixed neighbour, no packet waits for ARP after a blockage.
                f"neighbour add {LINK}.{3 - host} lladdr 02:00:00:00:00:0{3 - host} dev link60",
            )
