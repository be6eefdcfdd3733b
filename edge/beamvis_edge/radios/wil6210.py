"""Qualcomm's wil6210 on Linux, through its files in debugfs. It has not met hardware.

The driver's nl80211 vendor commands would do the same, but since Linux 5.3 the kernel refuses all their
attributes.

wmi.h says that a lock assumes that sweeps and beam refinement were disabled by another command. They are
left enabled here. The kernel's own vendor command locks without disabling them, and Qualcomm's description
of it (qca-vendor.h in hostap) says that the sector then stays. The commands that disable them, 0x9AA and
0x9AB, also overwrite the firmware's triggers and thresholds, which no command reads back, so nothing could
undo them. Instead the lock is checked at every reading of the signal.
"""

import re
import struct
import time
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from beamvis.codebook import Weights
from beamvis.prediction import End, Pair
from beamvis_edge.config import Settings
from beamvis_edge.radios import LockLostError, Measure, Radio, RadioError
from beamvis_edge.radios.wil6210_debugfs import (
    BAD_PARAMETERS,
    BUSY,
    DONE,
    NOT_SUPPORTED,
    REPLY_TIMEOUT_S,
    Debugfs,
)
from beamvis_edge.radios.wil6210_sweeps import next_sweep

SECTORS, UNLOCK = 128, 0xFFFF
SECTOR_TYPES = {"rx": 0, "tx": 1}
SET_SELECTED_SECTOR = 0x9A3
SELECTION = struct.Struct("<BBH")
"""That command's arguments: the connection, the sector's type and its number."""
REFUSALS = {BAD_PARAMETERS: "bad parameters", BUSY: "busy", NOT_SUPPORTED: "not supported"}
CAN_SELECT_SECTORS, REPORTS_RSSI = 1 << 2, 1 << 12  # These are among the firmware's capabilities.
FIRMWARE_READY = 1 << 0  # This is among the kernel's status bits.
BEACON_INTERVAL_S = 0.1
READ_BACK_S, READ_BACK_PAUSE_S = 0.5, 0.01  # No source says how soon `bf` shows a confirmed lock.

STATION = re.compile(r"^\[(?P<cid>\d+)\] (?P<mac>\S+) connected(?:.* MID (?P<mid>\d+))?", re.MULTILINE)
UNUSED = re.compile(r"^\[(\d+)\] \S+ unused", re.MULTILINE)
BEAMS = re.compile(
    r"^CID (?P<cid>\d+) \{[^}]*RSSI = +(?P<rssi>-?\d+)[^}]*my +(?P<rx>\d+): *(?P<tx>\d+)", re.MULTILINE
)


class ConnectionState(NamedTuple):
    """What `bf` shows of one connection."""

    sector: int
    rssi_dbm: int


class Wil6210(Radio):
    """Selects among the radio's own sectors toward one peer, and leaves other peers alone."""

    class Options(Settings):
        interface: str = Field(pattern=r"^[^/\s\x00]+$")
        """The radio's main network interface, such as wlan0."""
        peer: str = Field(pattern=r"^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$")
        """The peer's MAC address, which must be a unicast one."""
        sector_type: Literal["tx", "rx"] = "tx"
        """Which of this radio's sectors to steer, whichever end of the link it is."""
        sweeps: bool = False
        """Whether to report the peer's sweeps from `sweep_dump`. A survey is then of the peer's end alone."""

    options: Options
    beams = range(SECTORS)
    measures: Collection[Measure] = ("signal", "choice")
    release_s = REPLY_TIMEOUT_S + BEACON_INTERVAL_S  # The firmware confirms, and can then sweep.
    poll_s = 0.1  # Each reading asks the firmware about all of its connections.

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        self.locks_receive_beam = options.sector_type == "rx"
        if options.sweeps:
            self.measures = (*self.measures, "sweep")
        self._debugfs = Debugfs(options.interface)
        self._locked_sector: int | None = None
        """The sector that the firmware has confirmed; `None` while it is free or being changed."""
        self._used_connections: set[int] = set()
        """The connections that may hold a lock of this instance's. A peer that comes back may get another."""
        self._has_released = False

    def steer(self, beam: int, weights: Weights | None) -> None:
        self._locked_sector = None
        if not self._capabilities() & CAN_SELECT_SECTORS:
            raise RadioError(f"{self.options.interface}: its firmware cannot select sectors")
        if (connection := self._connection()) is None:
            raise RadioError(f"the peer {self.options.peer} is not connected")
        self._used_connections.add(connection)
        self._require_done(self._select(connection, beam), f"sector {beam}")
        given_up_s = time.monotonic() + READ_BACK_S
        while not ((state := self._state(connection)) and state.sector == beam):
            if time.monotonic() > given_up_s:
                found = f"is on sector {state.sector}" if state else "does not answer"
                raise RadioError(
                    f"{self.options.interface}: expected sector {beam}, and its firmware {found}"
                )
            time.sleep(READ_BACK_PAUSE_S)
        self._locked_sector = beam

    def release(self) -> None:
        """Unlock every connection that may hold the peer's lock, without reading `bf`, which can stall."""
        self._locked_sector = None
        is_running = int(self._debugfs.read("status[0]"), 16) & FIRMWARE_READY
        if not (is_running and self._capabilities() & CAN_SELECT_SECTORS):
            return  # Such firmware holds no lock. It is loaded afresh when the interface comes up.
        present = self._connection()
        former = self._used_connections.copy()
        if present is None or not self._has_released:
            # The peer, or an earlier agent, may have left a lock on any unused connection.
            former |= set(map(int, UNUSED.findall(self._debugfs.read("stations"))))
        if present is not None:
            self._require_done(self._select(present, UNLOCK), "the release")
            self._used_connections.discard(present)
        for connection in sorted(former - {present}):
            status = self._select(connection, UNLOCK)
            if status != BAD_PARAMETERS:  # A connection that the firmware does not know holds no lock.
                self._require_done(status, "the release")
            self._used_connections.discard(connection)
        self._has_released = True

    def choice(self) -> int | None:
        state = self._state(self._connection())
        return state.sector if state and state.sector in self.beams else None

    def signal(self) -> float | None:
        """The RSSI in dBm. It also checks that the firmware is still on any locked sector."""
        locked = self._locked_sector
        reports_rssi = self._capabilities() & REPORTS_RSSI
        if locked is None and not reports_rssi:
            return None
        if not (state := self._state(self._connection())):
            return None
        if locked is not None and locked == self._locked_sector and state.sector != locked:
            raise LockLostError(f"{self.options.interface}: its firmware has left the locked sector")
        return state.rssi_dbm if reports_rssi and state.rssi_dbm < 0 else None

    def sweep(self) -> Mapping[Pair, float]:
        """The SNR in dB of the peer's transmit sectors, at its next sweep.

        A link that steers this end too needs a beam for both, and gets this radio's own choice.
        """
        snrs_db = next_sweep(self._debugfs, self.options.peer.lower())
        own = self.choice() if self.offered else None
        if self.end == "rx":
            return {(sector, own): snr_db for sector, snr_db in snrs_db.items()}
        return {(own, sector): snr_db for sector, snr_db in snrs_db.items()}

    def _connection(self) -> int | None:
        """The firmware's number for the peer, its CID; `None` if it is not connected."""
        for station in STATION.finditer(self._debugfs.read("stations")):
            if station["mac"] == self.options.peer.lower():
                if int(station["mid"] or 0):
                    raise RadioError(
                        "the peer is on a virtual interface, and debugfs reaches only the main one"
                    )
                return int(station["cid"])
        return None

    def _state(self, connection: int | None) -> ConnectionState | None:
        if connection is None:
            return None
        for beams in BEAMS.finditer(self._debugfs.read_beams()):
            if int(beams["cid"]) == connection:
                return ConnectionState(int(beams[self.options.sector_type]), int(beams["rssi"]))
        return None

    def _capabilities(self) -> int:
        return int(self._debugfs.read("fw_capabilities").partition(":")[2].replace(",", ""), 16)

    def _select(self, connection: int, sector: int) -> int:
        """Lock a connection to a sector, or to `UNLOCK`. It returns the firmware's status."""
        arguments = SELECTION.pack(connection, SECTOR_TYPES[self.options.sector_type], sector)
        return self._debugfs.call(SET_SELECTED_SECTOR, arguments)

    def _require_done(self, status: int, request: str) -> None:
        if status != DONE:
            reason = REFUSALS.get(status, f"status {status}")
            raise RadioError(f"{self.options.interface}: its firmware refused {request} ({reason})")
