"""A peer's sector sweeps, from the file `sweep_dump` that SEEMOO's firmware and kernel add to wil6210.

The sources are `sweep_info` for firmware 5.2.0.18 in seemoo-lab/nexmon-arc, and the driver's patches in
seemoo-lab/lede-ad7200. The file lists the last 256 sweep frames that this radio received, from any sender,
oldest first. So its sectors are the sender's, and most of its lines are old.
"""

import math
import re
import time
from typing import NamedTuple

from beamvis_edge.radios import RadioError
from beamvis_edge.radios.wil6210_debugfs import Debugfs

FRAME = re.compile(
    r"^ \[ *(?P<sweep>\d+) src: (?P<sender>\S+) sec: +(?P<sector>\d+) .*\(0x(?P<snr>[0-9a-f]+)\)",
    re.MULTILINE,
)
STEPS_PER_DB = 16
NOT_MEASURED = -0x8000
SWEEP_TIMEOUT_S = 1.0  # The radios decide when to sweep. A longer wait would outlast the camera's frame.
POLL_S = 0.01  # A sweep of 64 sectors takes about 1 ms, so one that has begun is over after this time.


class SweepFrame(NamedTuple):
    """One frame of a sweep, as this radio received it."""

    sweep: int
    """The firmware's count of sweeps, which wraps at 16 bits."""
    sector: int
    snr_db: float


def next_sweep(debugfs: Debugfs, peer: str) -> dict[int, float]:
    """Waits for the peer to sweep, and gives the SNR in dB by its transmit sector.

    A frame that was received and not measured is NaN, and one that was not received is left out.
    """
    if not debugfs.has("sweep_dump"):
        raise RadioError("`sweeps` needs SEEMOO's firmware and kernel, and this kernel has no sweep_dump")
    old_sweeps = {frame.sweep for frame in _frames_from(debugfs, peer)}
    given_up_s = time.monotonic() + SWEEP_TIMEOUT_S
    frames: list[SweepFrame] = []
    while time.monotonic() < given_up_s or frames:
        time.sleep(POLL_S)
        had_begun = bool(frames)
        frames = [frame for frame in _frames_from(debugfs, peer) if frame.sweep not in old_sweeps]
        if had_begun and frames:
            return {frame.sector: frame.snr_db for frame in frames}  # A sector's newest frame counts.
    raise RadioError(f"no sweep of {peer} was heard in {SWEEP_TIMEOUT_S:g} s; keep traffic on the link")


def _frames_from(debugfs: Debugfs, peer: str) -> list[SweepFrame]:
    return [
        SweepFrame(int(line["sweep"]), int(line["sector"]), _snr_db(line["snr"]))
        for line in FRAME.finditer(debugfs.read("sweep_dump"))
        if line["sender"] == peer
    ]


def _snr_db(digits: str) -> float:
    """The value is a signed 16-bit one, which the kernel prints with eight digits if it is negative."""
    steps = int.from_bytes(bytes.fromhex(digits[-4:]), "big", signed=True)
    return math.nan if steps == NOT_MEASURED else steps / STEPS_PER_DB
