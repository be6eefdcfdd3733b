"""A radio that notes its calls in a file, and fails or blocks while a file of that name lies beside it."""

import json
import os
import time
from pathlib import Path

from beamvis_edge.config import Settings
from beamvis_edge.radios import Radio

CLOCK = time.monotonic
if offset := float(os.environ.get("CLOCK_OFFSET_S", 0)):  # the agent's machine booted at another time
    time.monotonic = lambda: CLOCK() + offset


class LoggedRadio(Radio):
    class Options(Settings):
        log: str

    def steer(self, beam, weights):
        self._call("steer", beam=beam, weights=weights.tobytes().hex())

    def release(self):
        self._call("release")

    def _call(self, call, **details):
        log = Path(self.options.log)
        with log.open("a") as file:
            file.write(json.dumps({"call": call, "time_s": CLOCK(), **details}) + "\n")
        while log.with_suffix(f".block-{call}").exists():
            time.sleep(0.01)
        if log.with_suffix(f".fail-{call}").exists():
            raise OSError("login admin:hunter2 was refused")
