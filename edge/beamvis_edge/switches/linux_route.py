"""Moving traffic by a route of Linux's, over netlink. It needs CAP_NET_ADMIN, and no other privilege.

It adds one route that is preferred to the system's own, and takes that away again. It changes no other.
"""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, model_validator
from pyroute2 import IPRoute, NetlinkError

from beamvis_edge.config import LinkName, Settings
from beamvis_edge.switches import Switch, SwitchError

PROTOCOL = 214  # It marks the route as this driver's. No routing daemon that iproute2 lists has this number.
MAIN_TABLE = 254


class Way(Settings):
    """How one link or the backup is reached."""

    interface: str = Field(pattern=r"^[^/\s\x00]{1,15}$")
    """The network interface that the traffic leaves by."""
    gateway: IPvAnyAddress | None = None
    """The next hop. Leave it out if the destination is on that interface's own network."""


class LinuxRoute(Switch):
    class Options(Settings):
        destination: IPvAnyNetwork
        """The network whose traffic it moves, such as 192.0.2.0/24, or 0.0.0.0/0 for the default route."""
        ways: dict[LinkName, Way] = Field(min_length=1)
        """How each way is reached. While one that is not listed is chosen, the system's own routes apply."""
        metric: int = Field(1, ge=1, lt=2**32)
        """The metric of its route. The system's own routes to the destination must have a higher one."""
        table: int = Field(MAIN_TABLE, ge=1, lt=2**32)
        """The number of the routing table. By default it is the main one."""

        @model_validator(mode="after")
        def _check(self) -> "LinuxRoute.Options":
            for name, way in self.ways.items():
                if way.gateway and way.gateway.version != self.destination.version:
                    raise ValueError(f"ways.{name}.gateway: expected IPv{self.destination.version}")
            return self

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.ways = list(options.ways)
        self._route: dict[str, Any] = {
            "family": socket.AF_INET if options.destination.version == 4 else socket.AF_INET6,
            "dst": str(options.destination),
            "table": options.table,
            "priority": options.metric,
            "proto": PROTOCOL,
        }

    def use(self, way: str) -> None:
        interface, gateway = self.options.ways[way].interface, self.options.ways[way].gateway
        try:
            hop: dict[str, Any] = {"oif": socket.if_nametoindex(interface)}
        except OSError:
            raise SwitchError(f"there is no interface {interface}") from None
        hop |= {"gateway": str(gateway)} if gateway else {"scope": "link"}
        with _netlink() as netlink:
            self._require_precedence(netlink)
            netlink.route("replace", **self._route, **hop)

    def release(self) -> None:
        with _netlink() as netlink:
            try:
                netlink.route("del", **self._route, scope="nowhere")
            except NetlinkError as failure:
                if failure.code != errno.ESRCH:  # That says that there is no such route.
                    raise

    def _require_precedence(self, netlink: IPRoute) -> None:
        """A route of the system's with the same metric would be replaced, and one with a lower would win."""
        destination = self.options.destination
        address = str(destination.network_address) if destination.prefixlen else None
        for route in netlink.route("dump", family=self._route["family"]):
            is_same = (route.get("dst"), route["dst_len"]) == (address, destination.prefixlen)
            is_rival = is_same and route.get("table") == self.options.table and route["proto"] != PROTOCOL
            if is_rival and (metric := route.get("priority") or 0) <= self.options.metric:
                raise SwitchError(
                    f"the system's route to {destination} has the metric {metric}; "
                    f"give it one above {self.options.metric}"
                )


@contextmanager
def _netlink() -> Iterator[IPRoute]:
    """Each call has a socket of its own, since calls come from several threads."""
    try:
        with IPRoute() as netlink:
            yield netlink
    except NetlinkError as failure:
        advice = "; it needs CAP_NET_ADMIN" if failure.code == errno.EPERM else ""
        raise SwitchError(f"Linux refused the route: {failure.args[1]}{advice}") from None
