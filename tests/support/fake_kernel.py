"""wil6210's files in sysfs and debugfs, as real files, with firmware behind them.

Its formats and rules are those of wil6210/debugfs.c and wmi.h in Linux 6.1, and it shares no code with the
driver. A named pipe stands in for `wmi_send`, and a thread keeps `bf` up to date.
"""

import os
import select
import threading
import time
from pathlib import Path

from beamvis_edge.radios import wil6210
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


class FakeKernel:
    def __init__(self, root, own_choice=lambda: 20):
        self.own_choice, self.peers, self.locks = own_choice, {0: OTHER, 3: PEER}, {}
        self.capabilities, self.mid, self.answers = "00,0000102f", 0, True
        self.commands_to_lose = 0  # the write succeeds all the same
        self.folder = root / "kernel/debug/ieee80211/phy2/wil6210"
        self.folder.mkdir(parents=True)
        (phy := root / "class/net/wlan0/phy80211").mkdir(parents=True)
        (phy / "name").write_text("phy2\n")
        os.mkfifo(self.folder / "wmi_send")
        self._pipe, self._lock = os.open(self.folder / "wmi_send", os.O_RDWR), threading.Lock()
        self.running = True
        self.settle()
        threading.Thread(target=self._run, daemon=True).start()

    def settle(self):
        """Obey what has been written, and show the result."""
        with self._lock:
            while select.select([self._pipe], [], [], 0)[0]:
                self._obey(os.read(self._pipe, 12))
            self._show("fw_capabilities", f"fw_capabilities : {self.capabilities}\n")
            self._show("stations", "".join(map(self._station, range(8))))
            self._show("bf", "".join(map(self._beams, self.peers if self.answers else [])))
        return self.locks

    def _run(self):
        while self.running:
            select.select([self._pipe], [], [], 0.01)
            self.settle()

    def _obey(self, command):
        number, (cid, kind), sector = command[2:4], command[8:10], int.from_bytes(command[10:], "little")
        if self.commands_to_lose:
            self.commands_to_lose -= 1
        elif number == b"\xa3\x09" and sector == 0xFFFF:
            self.locks.pop((cid, ("rx", "tx")[kind]), None)
        elif number == b"\xa3\x09" and sector < 128 and cid in self.peers:
            self.locks[cid, ("rx", "tx")[kind]] = sector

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
        wil6210.SYS = Path(f"sys-{os.getpid()}").absolute()
        kernel = FakeKernel(
            wil6210.SYS, lambda: replay.settle((None, None), time.monotonic())[0][end == "rx"]
        )
        kernel.capabilities = "0000002f"
        kernel.settle()
