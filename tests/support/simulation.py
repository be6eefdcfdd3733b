"""Real links in simulated time. Stage 2 is the hall's true map; cameras and agents are stand-ins."""

import asyncio
import selectors
import time
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from beamvis.vision.camera_frame import CameraFrame
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.round_robin import RoundRobin
from beamvis_edge.daemon.search import FrameSearch
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.lifetime import background
from beamvis_edge.messages import Packer, microseconds, pack_samples, unpack_pair
from beamvis_edge.v1 import beam_service_pb2 as pb
from true_map import PAIRS, RX, TX, make_selector, observe, snrs_db

PIXELS = np.zeros((3, 4, 3), np.uint8)
REPORT_S, LOOK_S, DBM = 0.05, 0.0131, -75
HERE = 3.0, 5.0
PROBING, STOCK = ("probe", "sweep", "choice", "signal"), ("choice", "signal")


class Clock(selectors.DefaultSelector):
    """An event loop's selector that skips each wait."""

    now_s = 0.0

    def select(self, timeout=None):
        self.now_s += max(timeout or 0, 1e-6)
        return []


class Radios:
    """One link's two radios and their agents. `channel(time_s)` gives the SNR of every pair."""

    def __init__(self, link, channel, measures, release_s, scales_db):
        self.link, self.channel, self.measures, self.release_s = link, channel, measures, release_s
        self.probe_s, self.answer_s = 0.002, 0.0
        """For a probe to be taken, and then to reach the daemon. `None` makes it fail."""
        self.scales_db = {"tx": DBM, "rx": DBM, **scales_db}
        """Of each end's signal. `None` makes it fall silent."""
        self.misread = lambda pair, snr_db: snr_db
        """What a probe or a sweep gives."""
        self.misprobe = lambda pair, snr_db: snr_db
        self.heading_deg = lambda time_s: None
        self.lost_answers = 0
        self.probes = []
        self.history = defaultdict(list)
        """At each look: `time_s`, whether it is `steered`, its `loss_db`, and the decision's fields."""
        self._leases = {"tx": (None, 0), "rx": (None, 0)}

    def jobs(self):
        jobs = [self._look()]
        for end in self._leases:
            able = {f"measures_{kind}": kind in self.measures for kind in ("choice", "sweep", "probe")}
            hello = pb.Hello(capabilities=pb.Capabilities(release_us=microseconds(self.release_s), **able))
            agent = self.link.agents[end] = AgentSession(end, hello, time.monotonic())
            agent.confirmed = self.link.offers[end].id
            jobs += [self._follow(agent), self._keep_reporting(agent)]
        return jobs

    def between(self, name, start_s=0, end_s=np.inf):
        times_s = np.array(self.history["time_s"])
        return np.array(self.history[name])[(start_s <= times_s) & (times_s < end_s)]

    def _lock(self, end):
        beam, expiry_s = self._leases[end]
        return beam if time.monotonic() < expiry_s else None

    def _levels_db(self, tx=None, rx=None):
        levels_db = self.channel(time.monotonic()).reshape(TX.beams, RX.beams)
        return levels_db[slice(None) if tx is None else tx, slice(None) if rx is None else rx]

    def _signal_db(self, end):
        """As on hardware, it follows the peer's transmit beam and not this end's."""
        peer = "rx" if end == "tx" else "tx"
        if "signal" not in self.measures or self.scales_db[end] is None:
            return None
        return self._levels_db(**{peer: self._lock(peer)}).max() + self.scales_db[end]

    def _stamp_us(self):
        return microseconds(time.monotonic() + 1000)  # its machine booted at another time

    def _report(self, agent, **signal):
        self.link.hear(
            agent, pb.Report(stamp_us=self._stamp_us(), applied_beam=self._lock(agent.end), **signal)
        )

    async def _keep_reporting(self, agent):
        while True:
            heading_deg = self.heading_deg(time.monotonic()) if agent.end == "rx" else None
            signal = {"signal_db": self._signal_db(agent.end), "signal_stamp_us": self._stamp_us()}
            self._report(agent, heading_deg=heading_deg, **signal)
            await asyncio.sleep(REPORT_S)

    async def _follow(self, agent):
        loop = asyncio.get_running_loop()
        while await agent.wake.wait():
            agent.wake.clear()
            decision = self.link.stamped(agent)
            lease = decision.lease
            beam = getattr(decision.candidates[0], agent.end).index if decision.candidates else None
            self._leases[agent.end] = beam, (lease.stamp_us + lease.valid_for_us) / 1e6 - 1000
            if self._lock(agent.end) != agent.applied_beam:
                loop.call_later(0.001, self._report, agent)
            while question := agent.next_question():
                if question.HasField("probe"):
                    loop.call_later(self.probe_s or 0, self._probe, agent, question.probe)
                else:
                    loop.call_later(0.002, self._measure, agent, question.measure)

    def _probe(self, agent, probe):
        pairs = [] if self.probe_s is None else list(map(unpack_pair, probe.pairs))
        self.probes += pairs
        samples = pack_samples(
            {pair: self.misprobe(pair, self.misread(pair, self._levels_db(*pair))) for pair in pairs}
        )
        answer = pb.Measurement(id=probe.id, samples=samples, stamp_us=self._stamp_us())
        asyncio.get_running_loop().call_later(self.answer_s, agent.answer, answer)

    def _measure(self, agent, question):
        assert not (self._lock("tx") or self._lock("rx")), "a locked radio was asked to sweep"
        if self.lost_answers:
            self.lost_answers -= 1
            return
        levels_db = self.channel(time.monotonic())
        if question.kind == pb.MEASUREMENT_KIND_SWEEP:
            found = {
                "samples": pack_samples(
                    dict(zip(PAIRS, map(self.misread, PAIRS, levels_db.tolist()), strict=True))
                )
            }
        else:
            found = {
                "choice": PAIRS[levels_db.argmax()][agent.end == "rx"],
                "signal_db": self._signal_db(agent.end),
            }
        agent.answer(pb.Measurement(id=question.id, stamp_us=self._stamp_us(), **found))

    async def _look(self):
        while True:
            locks, decision = (self._lock("tx"), self._lock("rx")), self.link.decision
            loss_db = self._levels_db().max() - self._levels_db(*locks).max()
            seen = {"time_s": time.monotonic(), "steered": None not in locks, "loss_db": loss_db}
            for name, value in {**seen, "control": decision.control, "reason": decision.reason}.items():
                self.history[name].append(value)
            await asyncio.sleep(LOOK_S)


class Simulation:
    """Each of `places` is a link, and gives its station's place at a time. `alter` changes its channel."""

    def __init__(
        self,
        measures=(),
        places=(lambda time_s: HERE,),
        alter=lambda time_s, at: snrs_db(at),
        fps=20,
        late_s=0.0,
        release_s=0.0,
        kind="paths",
        delay_ms=None,
        site=None,
        scales_db=None,
        **settings,
    ):
        self.places, self.fps, self.late_s = places, fps, late_s
        self.inference_s, self.clock, self.is_filming = 0.0005, Clock(), True
        self.shown = lambda time_s: [place(time_s) for place in places]
        self.on_loop = []
        """For each search, whether it ran on the event loop."""
        self._in_thread = False
        self._selector = selector = make_selector(kind, **(site or {}))
        selector.site.cameras["top"] = SimpleNamespace(size=PIXELS.shape[1::-1])
        selector.observer.check_frames = lambda frames: {
            name: CameraFrame(one) for name, one in frames.items()
        }
        selector.observer.observe = self._observe
        self._settings = LinkSettings(cameras={"top": {"source": "0", "delay_ms": delay_ms}}, **settings)
        self._make_radios = lambda link, place: Radios(
            link, _held(alter, place), measures, release_s, scales_db or {}
        )

    def run(self, seconds, *jobs):
        loop = asyncio.SelectorEventLoop(self.clock)
        errors = []
        loop.set_exception_handler(lambda _, context: errors.append(context))
        with self._simulated():
            loop.run_until_complete(self._run(seconds, jobs))
        loop.close()
        assert not errors
        return self

    async def at(self, time_s, action):
        await asyncio.sleep(time_s)
        action()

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
        model = Model("", self._selector, self._selector, Packer(self._selector.site.codebooks))
        names = ["lab", *(f"lab{number}" for number in range(1, len(self.places)))]
        self.search, turns = (
            FrameSearch(names, self._settings, model, {"top": Camera("top", None)}),
            RoundRobin(names),
        )
        links = [ServingLink(name, self._settings, self.search, turns) for name in names]
        self.all_radios = list(map(self._make_radios, links, self.places))
        self.link, self.radios = links[0], self.all_radios[0]
        own_jobs = [
            job for radios in self.all_radios for job in (radios.link.keep_sweeping(), *radios.jobs())
        ]
        async with background(self._film(), *own_jobs, *jobs):
            await asyncio.sleep(seconds)
        for task in (unfinished := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)

    def _observe(self, frames, watched, earlier=None):
        self.on_loop.append(not self._in_thread)
        observation = observe(self._selector, *self.shown(self.clock.now_s - self.late_s))
        self.clock.now_s += self.inference_s
        return observation

    async def _film(self):
        camera = self.search.cameras["top"]
        while True:
            await asyncio.sleep(1 / self.fps - (time.monotonic() + 1e-5) % (1 / self.fps) + 1e-5)
            if self.is_filming:
                camera.shot = Shot(PIXELS, time.monotonic())
                camera.listeners[0]()


def _held(alter, place):
    """A channel that is worked out once in 25 ms."""
    latest = {}

    def channel(time_s):
        if (step := round(time_s / 0.025)) not in latest:
            latest.clear()
            latest[step] = alter(step * 0.025, place(step * 0.025))
        return latest[step]

    return channel
