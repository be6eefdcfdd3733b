"""Real daemons and agents, as processes on loopback."""

import asyncio
import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import psutil

from beamvis import sample
from beamvis.bundle.archive import Bundle
from beamvis.bundle.motion import SurveyedMotion
from beamvis.paths import Accuracy
from beamvis_edge.client import Client, DaemonError
from outside import free_port, until
from room_clip import CLIP, VIDEO

EDGE = [sys.executable, "-c", "from beamvis_edge.__main__ import main; main()"]
LEASE_S = 0.4
SLACK_S = 0.3  # for a busy machine to schedule a thread; every other time-out in the product is far longer


@cache
def sure_bundle():
    """The shipped one, less its doubts at the shadow's edge, so that only a test causes a release."""
    bundle = Bundle.load(sample.BUNDLE)
    site = bundle.manifest.site
    exact = [
        SurveyedMotion(region=n, acceleration=1e-3, sighting_error=3e-4) for n in range(len(site.regions))
    ]
    paths = site.paths.model_copy(update={"accuracy": Accuracy(noise_db=site.paths.accuracy.noise_db)})
    site = site.model_copy(update={"edge_steps": [], "motion": exact, "paths": paths})
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name) / "sure.beamvis"
    replace(bundle, manifest=bundle.manifest.model_copy(update={"site": site})).save(path)
    return path


def link(name="lab", camera=f"'{VIDEO}'", bundle=None, extra="", lease_s=LEASE_S):
    cameras = f"cameras.side = {camera}\n" if camera else ""
    lease = f"lease_ms = {lease_s * 1000}\n" if lease_s else ""
    return f"[links.{name}]\nbundle = '{bundle or sure_bundle()}'\n{lease}{cameras}{extra}\n"


class Rig:
    def __init__(self, folder):
        self.folder, self.address, self._processes = folder, f"127.0.0.1:{free_port()}", []

    def start(self, *command, **environment):
        log = self.folder / f"process-{len(self._processes)}.log"
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), **environment}
        with log.open("w") as output:
            process = subprocess.Popen(
                command, stdout=output, stderr=output, env=environment, cwd=self.folder
            )
        process.output = log.read_text
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):  # an agent's guard would outlive it
                for child in psutil.Process(process.pid).children() if process.poll() is None else ():
                    child.kill()
            process.kill()
            process.wait()

    def serve(self, settings=None, command=("serve",), **environment):
        (path := self.folder / "daemon.toml").write_text(f"listen = '{self.address}'\n{settings or link()}")
        process = self.start(*EDGE, *command, path, **environment)
        until(lambda: "serving" in process.output() or process.poll() is not None)
        return process

    def agent(self, end, link="lab", name=None, address=None, extra="", **environment):
        name = name or f"{link}-{end}"
        (log := self.folder / f"{name}.calls").touch()
        (path := self.folder / f"{name}.toml").write_text(
            f"daemon = '{address or self.address}'\nlink = '{link}'\nend = '{end}'\n{extra}\n"
            f"[radio]\ndriver = 'logged_radio:LoggedRadio'\nlog = '{log}'\n"
        )
        offset = {"tx": "86400", "rx": "3.5"}[end]
        return End(self.start(*EDGE, "agent", path, CLOCK_OFFSET_S=offset, **environment), log, path)

    def replay_agents(self, driver="replay", options="", ends=("tx", "rx")):
        """Start an agent for each of `ends`, whose radio follows the room's clip."""
        agents = []
        for end in ends:
            (path := self.folder / f"replay-{end}.toml").write_text(
                f"daemon = '{self.address}'\nlink = 'lab'\nend = '{end}'\n"
                f"[radio]\ndriver = '{driver}'\n{options or f'survey = {str(CLIP)!r}'}\n"
            )
            agents.append(self.start(*EDGE, "agent", path))
        return agents

    def steered(self, link="lab"):
        ends = self.agent("tx", link), self.agent("rx", link)
        until(lambda: all(end.locked for end in ends))
        return ends

    def ask(self, question, tls=None):
        """`question(client)`'s answer, or its status code."""

        async def ask():
            async with Client(self.address, tls) as client:
                with client.explained():
                    return await asyncio.wait_for(question(client), 30)

        try:
            return asyncio.run(ask())
        except DaemonError as error:
            return error.code

    def decision(self, link="lab"):
        return self.ask(lambda client: anext(client.watch(link)))


class End:
    def __init__(self, process, log, settings):
        self.process, self.log, self.settings = process, log, settings

    def calls(self, kind=None, since_s=0):
        calls = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [call for call in calls if kind in (None, call["call"]) and call["time_s"] > since_s]

    @property
    def locked(self):
        return [call["call"] for call in self.calls()[-1:]] == ["steer"]

    def assert_released_within_a_lease(self, of_s):
        until(lambda: time.monotonic() > of_s + LEASE_S + SLACK_S and not self.locked)
        before = [call for call in self.calls() if call["time_s"] < of_s + LEASE_S + SLACK_S]
        assert before[-1]["call"] == "release"


def strike(process, number=signal.SIGKILL):
    process.send_signal(number)
    return time.monotonic()
