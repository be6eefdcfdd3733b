"""Qualcomm's wil6210 on Linux, through nl80211's vendor commands. It has not met hardware.

The commands are those of drivers/net/wireless/ath/wil6210/cfg80211.c in Linux 6.1. They need CAP_NET_ADMIN.
"""

import errno
import os
import socket
import time
from typing import Any, Literal

from pydantic import Field
from pyroute2.netlink import NLA_F_NESTED, NLM_F_ACK, NLM_F_REQUEST, genlmsg, nla
from pyroute2.netlink.exceptions import NetlinkError
from pyroute2.netlink.generic import GenericNetlinkSocket

from beamvis.codebook import Weights
from beamvis_edge.config import Settings
from beamvis_edge.radios import Radio, RadioError

GET_STATION, VENDOR = 17, 103
QUALCOMM = 0x001374
GET_SELECTED, SET_SELECTED = 141, 142
SECTORS, UNLOCK = 128, 0xFFFF
SECTOR_TYPES = {"rx": 0, "tx": 1}
BUSY_TRIES, BUSY_PAUSE_S = 3, 0.01
MEANINGS = {
    errno.EAGAIN: "its firmware is busy",
    errno.EOPNOTSUPP: "its driver or firmware cannot select sectors",
    errno.EPERM: "the agent lacks CAP_NET_ADMIN",
}


class Message(genlmsg):  # type: ignore[misc]
    """The few attributes of nl80211 that are needed."""

    nla_map = (
        (3, "IFINDEX", "uint32"),
        (6, "MAC", "l2addr"),
        (21, "STA_INFO", "Station"),
        (195, "VENDOR_ID", "uint32"),
        (196, "VENDOR_SUBCMD", "uint32"),
        (197, "VENDOR_DATA", "Sector", NLA_F_NESTED),
    )

    class Station(nla):  # type: ignore[misc]
        nla_map = ((7, "SIGNAL", "int8"),)

    class Sector(nla):  # type: ignore[misc]
        nla_map = ((6, "MAC", "l2addr"), (30, "INDEX", "uint16"), (31, "TYPE", "uint8"))


def exchange(message: Message) -> list[Any]:
    """The kernel's replies. Each call has its own socket, so that a release never waits behind a lock."""
    with GenericNetlinkSocket() as line:
        line.bind("nl80211", Message)
        return list(line.nlm_request(message, line.prid, NLM_F_REQUEST | NLM_F_ACK))


class Wil6210(Radio):
    """Selects among the radio's own sectors toward one peer, and leaves other peers alone."""

    class Options(Settings):
        interface: str
        peer: str = Field(pattern=r"^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$")
        """Its MAC address. A broadcast address would free every peer, so only unicast ones match."""
        sector_type: Literal["tx", "rx"] = "tx"
        """Which of this radio's sectors to steer, whichever end of the link it is."""

    options: Options
    beams = range(SECTORS)
    measures = ("signal", "choice")
    release_s = 0.6  # the driver waits up to 0.5 s for the firmware, which sweeps in the next beacon interval

    def steer(self, beam: int, weights: Weights | None) -> None:
        if self._vendor(SET_SELECTED, ("INDEX", beam)) is None:
            raise RadioError(f"the peer {self.options.peer} is not connected")

    def release(self) -> None:
        self._vendor(SET_SELECTED, ("INDEX", UNLOCK))  # the driver cannot name a peer that has gone

    def choice(self) -> int | None:
        sector = _first(self._vendor(GET_SELECTED), "VENDOR_DATA", "INDEX")
        return sector if sector in self.beams else None

    def signal(self) -> float | None:
        level = _first(self._call(GET_STATION, ("MAC", self.options.peer)), "STA_INFO", "SIGNAL")
        return level if level is not None and level < 0 else None  # older firmware gives a quality index

    def _vendor(self, command: int, *attributes: tuple[str, int]) -> list[Any] | None:
        data = [("MAC", self.options.peer), ("TYPE", SECTOR_TYPES[self.options.sector_type]), *attributes]
        return self._call(
            VENDOR, ("VENDOR_ID", QUALCOMM), ("VENDOR_SUBCMD", command), ("VENDOR_DATA", {"attrs": data})
        )

    def _call(self, command: int, *attributes: tuple[str, Any]) -> list[Any] | None:
        """The replies, or `None` if the peer is not connected."""
        try:
            index = socket.if_nametoindex(self.options.interface)
        except OSError:
            raise RadioError(f"there is no interface {self.options.interface}") from None
        for tries_left in reversed(range(BUSY_TRIES)):
            message = Message()
            message.update(cmd=command, attrs=[("IFINDEX", index), *attributes])
            try:
                return exchange(message)
            except NetlinkError as failure:
                if failure.code == errno.ENOENT and not failure.extra_code:  # else nl80211 itself is missing
                    break
                if failure.code != errno.EAGAIN or not tries_left:
                    meaning = MEANINGS.get(failure.code, os.strerror(failure.code))
                    raise RadioError(f"{self.options.interface}: {meaning}") from None
                time.sleep(BUSY_PAUSE_S)
        return None


def _first(replies: list[Any] | None, *path: str) -> int | None:
    return next((value for reply in replies or () if (value := reply.get_nested(*path)) is not None), None)
