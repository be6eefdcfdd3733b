"""A radio that notes its calls in a file, and misbehaves while a file that says how lies beside it."""

import asyncio
import json
import os
import threading
import time
from pathlib import Path

from beamvis_edge.config import Settings
from beamvis_edge.radios import Radio

CLOCK = time.monotonic
if offset := float(os.environ.get("CLOCK_OFFSET_S", 0)):  # the agent's machine booted at another time
    time.monotonic = lambda: CLOCK() + offset
LATE_S = 4


class LoggedRadio(Radio):
    class Options(Settings):
        log: str

    def steer(self, beam, weights):
        if self._once("late-steer"):  # the request is on its way, and whoever reads the log makes it land
            self._note("late", lands_s=CLOCK() + LATE_S)
            raise TimeoutError
        self._call("steer", beam=beam, weights=weights.tobytes().hex())

    def release(self):
        if self._once("cancel-release"):
            raise asyncio.CancelledError
        if self._once("exit-release"):
            raise SystemExit
        if self._once("hang-release"):
            threading.Event().wait()
        self._call("release")

    def _switch(self, name):
        return Path(self.options.log).with_suffix(f".{name}")

    def _once(self, name):
        if present := self._switch(name).exists():
            self._switch(name).unlink()
        return present

    def _note(self, call, **details):
        with Path(self.options.log).open("a") as file:
            file.write(json.dumps({"call": call, "time_s": CLOCK(), **details}) + "\n")

    def _call(self, call, **details):
        self._note(call, **details)
        while self._switch(f"block-{call}").exists():
            time.sleep(0.01)
        if self._switch(f"fail-{call}").exists():
            raise OSError("login admin:hunter2 was refused")
