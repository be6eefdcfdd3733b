"""The files of Linux's wil6210 driver in debugfs, and commands to the firmware through them.

The formats are those of debugfs.c and wmi.h in drivers/net/wireless/ath/wil6210 of Linux 6.1. A write to
`wmi_send` succeeds whatever becomes of the command, so the firmware's reply is looked up in `mbox`.
"""

import errno
import fcntl
import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from beamvis_edge.radios import RadioError

SYS = Path("/sys")
HEADER = struct.Struct("<xxH4x")
"""`wmi_cmd_hdr`, which begins each command and event. Only its number matters here."""
REPLY_OFFSET = 0x1000  # A reply's number is its command's plus this.
NOT_SUPPORTED_EVENT = 0xFFFF  # This answers a command that the firmware does not know.
DONE, BAD_PARAMETERS, BUSY, NOT_SUPPORTED = range(4)  # These are `wmi_rf_sector_status`.

REPLY_TIMEOUT_S = 0.5  # The kernel waits as long for the reply to a lock.
TURN_TIMEOUT_S = 0.2  # This is twice the kernel's wait for one connection in `bf`, which asks 8 to 20.
POLL_S = 0.002

RING_ENTRY = re.compile(
    r"^  \[ ?[0-9a-f]+\] [EF] [t ](?P<head>[h ]) .*\n(?P<dump>(?: {6}: .*\n)*)", re.MULTILINE
)
MEANINGS = {
    errno.EACCES: "the agent must be root, or have CAP_DAC_OVERRIDE, and no AppArmor profile may deny it",
    errno.EPERM: "the kernel is locked down, as Secure Boot does, and forbids debugfs",
    errno.ENOENT: "debugfs must be mounted there, and the driver be wil6210 with CONFIG_WIL6210_DEBUGFS",
    errno.EROFS: "debugfs must be mounted for writing",
}


class EventRing(NamedTuple):
    """The firmware's last few messages to the kernel, which stay in the mailbox until they are replaced."""

    events: list[bytes]
    """The message in each slot. One that cannot be read is empty."""
    head: int
    """The slot that the firmware will fill next."""

    def since(self, earlier: "EventRing") -> list[bytes]:
        """The events that have come since an earlier reading, oldest first."""
        count = (self.head - earlier.head) % len(self.events)
        return [self.events[(earlier.head + step) % len(self.events)] for step in range(count)]


class Debugfs:
    """One interface's files. Every failure is a `RadioError`."""

    def __init__(self, interface: str) -> None:
        self._interface = interface

    def read(self, name: str) -> str:
        """The text of one of the driver's files."""
        with self._path(name) as path:
            return path.read_text()

    def has(self, name: str) -> bool:
        """Whether the driver has that file."""
        with self._path() as folder:
            return any(path.name == name for path in folder.iterdir())

    def read_beams(self) -> str:
        """The text of `bf`. The firmware's answers to it could push a command's reply out of `mbox`."""
        with self._turn(REPLY_TIMEOUT_S):
            return self.read("bf")

    def call(self, command: int, arguments: bytes) -> int:
        """Sends a command, and gives the status in its reply. It waits `REPLY_TIMEOUT_S` in all."""
        given_up_s = time.monotonic() + REPLY_TIMEOUT_S
        with self._turn(TURN_TIMEOUT_S):
            try:
                before = self._event_ring()
            finally:  # A release must go out even if its reply cannot be read.
                with self._path("wmi_send") as path:
                    path.write_bytes(HEADER.pack(command) + arguments)
            while True:
                is_last_look = time.monotonic() > given_up_s
                if statuses := _statuses(self._event_ring().since(before), command):
                    return max(statuses)  # If another caller's reply is among them, any refusal counts.
                if is_last_look:
                    raise RadioError(f"{self._interface}: its firmware does not answer")
                time.sleep(POLL_S)

    def _event_ring(self) -> EventRing:
        entries = list(RING_ENTRY.finditer(self.read("mbox").partition("ring rx = ")[2]))
        heads = [slot for slot, entry in enumerate(entries) if entry["head"] == "h"]
        if not heads:
            raise RadioError(f"{self._interface}: its mailbox cannot be read; is it resetting or suspended?")
        return EventRing([bytes.fromhex(entry["dump"].replace(":", "")) for entry in entries], heads[0])

    @contextmanager
    def _turn(self, timeout_s: float) -> Iterator[None]:
        """Keeps other threads and processes from the firmware, since a reply does not say whose it is.

        After the time-out it goes ahead anyway, so that a stalled `bf` or a frozen agent blocks no release.
        """
        with self._path() as folder:
            descriptor = os.open(folder, os.O_RDONLY)
        try:
            given_up_s = time.monotonic() + timeout_s
            while not _try_to_lock(descriptor) and time.monotonic() < given_up_s:
                time.sleep(POLL_S)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _path(self, name: str = "") -> Iterator[Path]:
        """A file, or their folder. It is looked up each time, since a driver that reloads moves them."""
        try:
            phy = (SYS / "class/net" / self._interface / "phy80211/name").read_text().strip()
        except OSError:
            raise RadioError(f"there is no wireless interface {self._interface}") from None
        path = SYS / "kernel/debug/ieee80211" / phy / "wil6210" / name
        try:
            yield path
        except OSError as failure:
            raise RadioError(f"{path}: {MEANINGS.get(failure.errno or 0, failure.strerror)}") from None


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _statuses(events: list[bytes], command: int) -> list[int]:
    """The status of each event that is a reply to this command."""
    statuses = []
    for event in events:
        if len(event) <= HEADER.size:
            continue
        (number,), body = HEADER.unpack_from(event), event[HEADER.size :]
        if number == command + REPLY_OFFSET:
            statuses.append(body[0])
        elif number == NOT_SUPPORTED_EVENT and int.from_bytes(body[2:4], "little") == command:
            statuses.append(NOT_SUPPORTED)
    return statuses
