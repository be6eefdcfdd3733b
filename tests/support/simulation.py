"""A real link and its real audit loop in simulated time, with stand-ins for cameras, model and agents."""

import asyncio
import selectors
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from beamvis import Prediction, Reason, sample
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.lifetime import background
from beamvis_edge.messages import Packer, pair_of
from beamvis_edge.v1 import beam_service_pb2 as pb

PIXELS = np.zeros((3, 4, 3), np.uint8)
REPORT_S = 0.05


class Clock(selectors.DefaultSelector):
    """An event loop's selector that skips each wait."""

    now_s = 0.0

    def select(self, timeout=None):
        self.now_s += max(timeout or 0, 1e-6)
        return []


class Simulation:
    """`answer(time_s)` gives the model's candidates, and `snr_db(time_s)` the SNR of every pair."""

    def __init__(self, answer, snr_db=None, measures=(), ends=("tx", "rx"), fps=30, **settings):
        self.answer, self.snr_db, self.measures, self.fps = answer, snr_db, measures, fps
        self.inference_s, self.clock, self.ends = 0.0005, Clock(), ends
        self.on_loop = []
        """For each prediction, whether it ran on the event loop."""
        self.history = defaultdict(list)
        """At each report: the `locks`, and the decision's `control` and `reason`."""
        self._settings, self._in_thread = LinkSettings(bundle=sample.BUNDLE, **settings), False

    def run(self, seconds, *jobs):
        loop = asyncio.SelectorEventLoop(self.clock)
        with self._simulated():
            loop.run_until_complete(self._run(seconds, jobs))
        loop.close()
        return self

    @contextmanager
    def _simulated(self):
        async def to_thread(work, *arguments):
            started_s, self._in_thread = self.clock.now_s, True
            result = work(*arguments)
            spent_s, self.clock.now_s, self._in_thread = self.clock.now_s - started_s, started_s, False
            await asyncio.sleep(spent_s)
            return result

        with patch("time.monotonic", lambda: self.clock.now_s), patch("asyncio.to_thread", to_thread):
            yield

    async def _run(self, seconds, jobs):
        model = Model.load("lab", self._settings)
        site = model.selector.site
        site = site.model_copy(update={"codebooks": {end: site.codebooks[end] for end in self.ends}})
        model = replace(
            model,
            selector=SimpleNamespace(site=site, predict=self._predict),
            packer=Packer("lab", site.codebooks),
        )
        self.link = ServingLink("lab", self._settings, model, {"side": Camera("side", None)})
        async with background(
            self.link.keep_auditing(), self._film(), *map(self._be_agent, self.ends), *jobs
        ):
            await asyncio.sleep(seconds)
        for task in (unfinished := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)

    def _predict(self, frames, current):
        self.on_loop.append(not self._in_thread)
        candidates = tuple(self.answer(self.clock.now_s))
        self.clock.now_s += self.inference_s
        return Prediction(candidates, None if candidates else Reason.NOT_SEEN, (), {})

    async def _film(self):
        camera = self.link.cameras["side"]
        while True:
            await asyncio.sleep(1 / self.fps - (time.monotonic() + 1e-5) % (1 / self.fps) + 1e-5)
            camera.shot, camera.frames = Shot(PIXELS, time.monotonic()), camera.frames + 1
            camera.listeners[0]()

    def locks(self):
        decision = self.link.stamped(None)
        return pair_of(decision.candidates[0]) if decision.HasField("lease") else None

    def _signal_db(self, end):
        """As on hardware, it follows the peer's transmit beam and not this end's."""
        peer, locks = end == "tx", self.locks()
        snrs = self.snr_db(time.monotonic()).items()
        return max(snr for pair, snr in snrs if not locks or pair[peer] == locks[peer])

    def _measure(self, end, question):
        snrs = self.snr_db(time.monotonic())
        if question.kind == pb.MEASUREMENT_KIND_SWEEP:
            samples = [pb.Sample(tx_beam=tx, rx_beam=rx, snr_db=snr) for (tx, rx), snr in snrs.items()]
            return pb.Measurement(id=question.id, samples=samples)
        signal_db = self._signal_db(end) if "signal" in self.measures else None
        return pb.Measurement(
            id=question.id, choice=max(snrs, key=snrs.get)[end == "rx"], signal_db=signal_db
        )

    async def _be_agent(self, end):
        able = pb.Capabilities(
            measures_choice="choice" in self.measures, measures_sweep="sweep" in self.measures
        )
        agent = self.link.agents[end] = AgentSession(end, pb.Hello(capabilities=able), time.monotonic())
        agent.confirmed = self.link.offers[end].id
        while True:
            locks = self.locks()
            signal_db = self._signal_db(end) if locks and "signal" in self.measures else None
            self.link.hear(agent, pb.Report(applied_beam=locks and locks[end == "rx"], signal_db=signal_db))
            if question := agent.question:
                agent.question = None
                agent.answer(self._measure(end, question))
            if end == "tx":
                self.history["locks"].append(locks)
                self.history["control"].append(self.link.decision.control)
                self.history["reason"].append(self.link.decision.reason)
            await asyncio.sleep(REPORT_S / 5 if self.link.controller.audit else REPORT_S)
