"""wil6210's files in sysfs and debugfs, as real files, with firmware behind them.

Its formats and rules are those of wil6210/debugfs.c and wmi.h in Linux 6.1, and it shares no code with the
driver. A named pipe stands in for `wmi_send`, and a thread keeps the other files up to date. `sweep_dump` is
as in SEEMOO's patches. No source gives the mailbox's size, so it is small, and replies are soon replaced.
"""

import os
import select
import struct
import threading
import time
from collections import deque
from pathlib import Path

from beamvis_edge.radios import wil6210, wil6210_debugfs
from beamvis_edge.radios.replay import Replay
from room_clip import CLIP

PEER, OTHER = "02:00:00:00:00:0a", "02:00:00:00:00:02"
BF = """CID {cid} {{
  TSF = 0x00000000deadbeef
  TxMCS = 8 TxTpt =    0
  SQI =   80
  RSSI = {rssi:4d}
  Status = 0x00000001 OK
  Sectors(rx:tx) my {rx:2d}:{tx:2d} peer  9: 9
  Goodput(rx:tx)    0:   0
}}
"""
SLOTS, CONNECTIONS = 4, 8


class FakeKernel:
    def __init__(self, root, own_choice=lambda: 20):
        self.own_choice, self.peers, self.locks = own_choice, {0: OTHER, 3: PEER}, {}
        self.capabilities, self.mid, self.answers = "00,0000102f", 0, True
        self.commands_to_lose = 0  # The write succeeds all the same.
        self.refusal = 0  # Any other status refuses every command, and "unknown" does so by another event.
        self.is_up, self.has_mailbox, self.listed_connections = True, True, CONNECTIONS
        self.commands = []
        self._events, self._head = [b""] * SLOTS, 0
        self._sweep_frames, self._sweeps = None, 0
        self.folder = root / "kernel/debug/ieee80211/phy2/wil6210"
        self.folder.mkdir(parents=True)
        (phy := root / "class/net/wlan0/phy80211").mkdir(parents=True)
        (phy / "name").write_text("phy2\n")
        os.mkfifo(self.folder / "wmi_send")
        self._pipe, self._lock = os.open(self.folder / "wmi_send", os.O_RDWR), threading.RLock()
        self.running = True
        self.settle()
        threading.Thread(target=self._run, daemon=True).start()

    def settle(self):
        """Obey what has been written, and show the result."""
        with self._lock:
            while select.select([self._pipe], [], [], 0)[0]:
                self._obey(os.read(self._pipe, 12))
            self._show("fw_capabilities", f"fw_capabilities : {self.capabilities}\n")
            self._show("stations", "".join(map(self._station, range(self.listed_connections))))
            self._show("bf", "".join(map(self._beams, self.peers if self.answers else [])))
            self._show("status[0]", "0x51\n" if self.is_up else "0x0\n")
            self._show("mbox", self._mailbox() if self.has_mailbox else "")
        return self.locks

    def ask_connections(self):
        """As reading `bf` does: the firmware answers for each connection, through the mailbox."""
        with self._lock:
            self.settle()
            for _ in range(CONNECTIONS + 1):  # One unasked event comes too.
                self._post(0x1863, bytes(36))
            self.settle()

    def hear_sweep(self, sender, steps_by_sector, is_continued=False):
        """Each SNR is in sixteenths of a dB, or -0x8000 if it was not measured."""
        if self._sweep_frames is None:
            self._sweep_frames = deque([(0, "00:00:00:00:00:00", 0, 0, 0)] * 256, maxlen=256)
            self._sweeps = 0xFFF8
        self._sweeps = (self._sweeps + (not is_continued)) % 0x10000
        for left, (sector, steps) in zip(
            range(len(steps_by_sector))[::-1], steps_by_sector.items(), strict=True
        ):
            self._sweep_frames.append((self._sweeps, sender, sector, left, steps))
        lines = "".join(
            f" [{sweep:4d} src: {source} sec: {sector:3d} cdown: {left:3d} dir: 1 "
            f"snr: {steps >> 4:3d}.{(steps & 15) * 100 + 8 >> 4:02d} dB (0x{steps & 0xFFFFFFFF:04x})]\n"
            for sweep, source, sector, left, steps in self._sweep_frames
        )
        with self._lock:
            self._show(
                "sweep_dump", f"Counter: {self._sweeps} swps, 0 pkts\nSector Sweep Dump: {{\n{lines}}}\n"
            )

    def _run(self):
        while self.running:
            select.select([self._pipe], [], [], 0.01)
            self.settle()

    def _obey(self, command):
        number, (cid, kind), sector = command[2:4], command[8:10], int.from_bytes(command[10:], "little")
        self.commands.append(int.from_bytes(number, "little"))
        if self.commands_to_lose:
            self.commands_to_lose -= 1
        elif not (self.answers and self.is_up):
            pass
        elif number != b"\xa3\x09" or self.refusal == "unknown" or not int(self.capabilities[-1], 16) & 4:
            self._post(0xFFFF, bytes(2) + number + bytes(4))
        else:
            self._post(0x19A3, bytes([self.refusal or self._select(cid, kind, sector), 0, 0, 0]))

    def _select(self, cid, kind, sector):
        """Gives the status. As cfg80211.c notes, the firmware reports success for an unused connection."""
        if cid >= CONNECTIONS or kind > 1 or 128 <= sector < 0xFFFF:
            return 1
        if sector == 0xFFFF:
            self.locks.pop((cid, ("rx", "tx")[kind]), None)
        elif cid in self.peers:
            self.locks[cid, ("rx", "tx")[kind]] = sector
        return 0

    def _post(self, number, body):
        self._events[self._head] = struct.pack("<BBHI", 0, 0, number, 0) + body
        self._head = (self._head + 1) % SLOTS

    def _mailbox(self):
        return self._ring("tx", [bytes(12)] * 2, 1) + self._ring("rx", self._events, self._head)

    def _ring(self, name, messages, head):
        text = (
            f"ring {name} = {{\n  base = 0x00880318\n  size = 0x{8 * len(messages):04x} bytes -> "
            f"{len(messages)} entries\n  tail = 0x{0x880318 + 8 * head:08x}\n"
            f"  head = 0x{0x880318 + 8 * head:08x}\n  entry size = 256\n"
        )
        for slot, message in enumerate(messages):
            text += f"  [{slot:2x}] E {'th' if slot == head else '  '} 0x{0x842000 if message else 0:08x}"
            text += f" -> 0000 {len(message):04x} 0000 00\n" if message else "\n"
            text += "".join(
                f"      : {message[at : at + 16].hex(' ')}\n" for at in range(0, len(message), 16)
            )
        return text + "}\n"

    def _station(self, cid):
        if cid not in self.peers:
            return f"[{cid}] {PEER} unused    MID 255 AID 0\n"  # a slot keeps its last address
        return f"[{cid}] {self.peers[cid]} connected (roam counter 0) MID {self.mid} AID 1\n  [ 0] (0 TU)\n"

    def _beams(self, cid):
        rx, tx = (self.locks.get((cid, kind), self.own_choice()) for kind in ("rx", "tx"))
        rssi = -55 if rx == self.own_choice() else -70  # its transmit sector changes only the peer's signal
        return BF.format(cid=cid, rssi=rssi, rx=rx, tx=tx)

    def _show(self, name, text):
        (draft := self.folder / "draft").write_text(text)
        draft.replace(self.folder / name)


class OnReplay(wil6210.Wil6210):
    """The real driver for an agent's process, on firmware that follows the room's clip and has no RSSI."""

    def __init__(self, options, end):
        super().__init__(options, end)
        replay = Replay(CLIP)
        wil6210_debugfs.SYS = Path(f"sys-{os.getpid()}").absolute()
        kernel = FakeKernel(
            wil6210_debugfs.SYS, lambda: replay.settle((None, None), time.monotonic())[0][end == "rx"]
        )
        kernel.capabilities = "0000002f"
        kernel.settle()
        if options.sweeps:
            threading.Thread(target=_keep_sweeping, args=[kernel], daemon=True).start()


def _keep_sweeping(kernel):
    while True:
        kernel.hear_sweep(PEER, {1: 160, 2: 240, 59: -16})
        time.sleep(0.02)
