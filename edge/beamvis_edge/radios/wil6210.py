"""Qualcomm's wil6210 on Linux, through its files in debugfs. It has not met hardware.

The formats are those of debugfs.c and wmi.h in drivers/net/wireless/ath/wil6210 of Linux 6.1. The driver's
nl80211 vendor commands would do the same, but since Linux 5.3 the kernel refuses all their attributes.
"""

import errno
import re
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from beamvis.codebook import Weights
from beamvis.prediction import End
from beamvis_edge.config import Settings
from beamvis_edge.radios import Radio, RadioError

SYS = Path("/sys")
SECTORS, UNLOCK = 128, 0xFFFF
SECTOR_TYPES = {"rx": 0, "tx": 1}
SET_SELECTED_SECTOR = 0x9A3
COMMAND = struct.Struct("<xxH4xBBH")
"""`wmi_cmd_hdr`, in which only the command counts; then the connection, the sector's type and its number."""
CAN_SELECT_SECTORS, REPORTS_RSSI = 1 << 2, 1 << 12  # among the firmware's capabilities
READ_BACK_S, READ_BACK_PAUSE_S = 0.5, 0.01  # the kernel's own wait for this command's answer

STATION = re.compile(r"^\[(?P<cid>\d+)\] (?P<mac>\S+) connected(?:.* MID (?P<mid>\d+))?", re.MULTILINE)
UNUSED = re.compile(r"^\[(\d+)\] \S+ unused", re.MULTILINE)
BEAMS = re.compile(
    r"^CID (?P<cid>\d+) \{[^}]*RSSI = +(?P<rssi>-?\d+)[^}]*my +(?P<rx>\d+): *(?P<tx>\d+)", re.MULTILINE
)
MEANINGS = {
    errno.EACCES: "the agent must be root, or have CAP_DAC_OVERRIDE",
    errno.EPERM: "the kernel is locked down, as Secure Boot does, and forbids debugfs",
    errno.ENOENT: "debugfs must be mounted there, and the driver be wil6210 with CONFIG_WIL6210_DEBUGFS",
}


class Status(NamedTuple):
    sector: int
    rssi_dbm: int


class Wil6210(Radio):
    """Selects among the radio's own sectors toward one peer, and leaves other peers alone."""

    class Options(Settings):
        interface: str = Field(pattern=r"^[^/\s\x00]+$")
        peer: str = Field(pattern=r"^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$")
        """Its MAC address, which is a unicast one."""
        sector_type: Literal["tx", "rx"] = "tx"
        """Which of this radio's sectors to steer, whichever end of the link it is."""

    options: Options
    beams = range(SECTORS)
    measures = ("signal", "choice")
    release_s = 0.6  # up to 0.5 s for the firmware, which then sweeps in the next beacon interval
    poll_s = 0.1  # each reading asks the firmware about all of its connections

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        self.locks_receive_beam = options.sector_type == "rx"
        self._locked: set[int] = set()
        """The connections that may hold our lock. A peer that comes back may have another."""

    def steer(self, beam: int, weights: Weights | None) -> None:
        if not self._capabilities() & CAN_SELECT_SECTORS:
            raise RadioError(f"{self.options.interface}: its firmware cannot select sectors")
        if (connection := self._connection()) is None:
            raise RadioError(f"the peer {self.options.peer} is not connected")
        self._locked.add(connection)
        self._select(connection, beam)
        given_up_s = time.monotonic() + READ_BACK_S
        while not ((status := self._status(connection)) and status.sector == beam):
            if time.monotonic() > given_up_s:
                found = f"is on sector {status.sector}" if status else "does not answer"
                raise RadioError(
                    f"{self.options.interface}: expected sector {beam}, and its firmware {found}"
                )
            time.sleep(READ_BACK_PAUSE_S)

    def release(self) -> None:
        """Nothing shows whether a sector is locked. So this is sent again once the firmware has answered."""
        present = self._connection()
        if present is None:
            # A peer that has gone may have left our lock on any unused connection. Unlocking is harmless.
            connections = self._locked | set(map(int, UNUSED.findall(self._read("stations"))))
        else:
            connections = self._locked | {present}
        for connection in connections:
            self._select(connection, UNLOCK)
        if present is not None and not self._status(present):
            raise RadioError(f"{self.options.interface}: its firmware does not answer")
        for connection in connections:
            self._select(connection, UNLOCK)
        self._locked -= connections

    def choice(self) -> int | None:
        status = self._status(self._connection())
        return status.sector if status and status.sector in self.beams else None

    def signal(self) -> float | None:
        status = self._status(self._connection()) if self._capabilities() & REPORTS_RSSI else None
        return status.rssi_dbm if status and status.rssi_dbm < 0 else None

    def _connection(self) -> int | None:
        """The firmware's number for the peer, its CID; `None` if it is not connected."""
        for station in STATION.finditer(self._read("stations")):
            if station["mac"] == self.options.peer.lower():
                if int(station["mid"] or 0):
                    raise RadioError(
                        "the peer is on a virtual interface, and debugfs reaches only the main one"
                    )
                return int(station["cid"])
        return None

    def _status(self, connection: int | None) -> Status | None:
        for beams in BEAMS.finditer(self._read("bf")):
            if int(beams["cid"]) == connection:
                return Status(int(beams[self.options.sector_type]), int(beams["rssi"]))
        return None

    def _capabilities(self) -> int:
        return int(self._read("fw_capabilities").partition(":")[2].replace(",", ""), 16)

    def _select(self, connection: int, sector: int) -> None:
        """The kernel reports success even if the firmware never gets this."""
        command = COMMAND.pack(
            SET_SELECTED_SECTOR, connection, SECTOR_TYPES[self.options.sector_type], sector
        )
        with self._file("wmi_send") as path:
            path.write_bytes(command)

    def _read(self, name: str) -> str:
        with self._file(name) as path:
            return path.read_text()

    @contextmanager
    def _file(self, name: str) -> Iterator[Path]:
        """One of the driver's files. It is looked up each time, since a driver that reloads moves them."""
        try:
            phy = (SYS / "class/net" / self.options.interface / "phy80211/name").read_text().strip()
        except OSError:
            raise RadioError(f"there is no wireless interface {self.options.interface}") from None
        path = SYS / "kernel/debug/ieee80211" / phy / "wil6210" / name
        try:
            yield path
        except OSError as failure:
            raise RadioError(f"{path}: {MEANINGS.get(failure.errno or 0, failure.strerror)}") from None
