"""The real daemon and an agent for each end, on the demo's clip."""

import asyncio
import math
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from beamvis.codebook import sweep_cost
from beamvis.prediction import ENDS, End, Pair
from beamvis_edge.agent import Agent
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.policy.agent_state import locks_of
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.daemon.station import Station
from beamvis_edge.demo import BUNDLE, CAMERA, CLIP, DELAY_MS, FRAMES_PER_S, NOISE_DB, VIDEO
from beamvis_edge.demo.scoring import Quality, blocked_frames, full_sweeps, loss_db
from beamvis_edge.lifetime import background
from beamvis_edge.radios.replay import Replay, ReplayRadio
from beamvis_edge.summaries import describe_choice, describe_decision, describe_station
from beamvis_edge.v1 import beam_service_pb2 as pb

LINK, STATION, BACKUP = "demo", "robot", "wifi"
SWITCH_S = 0.1
LINE_S, WARNED_LINE_S = 1.0, 0.15  # The time between printed lines: usually, and during a warning.
SAMPLE_S = 0.01  # The mean time between samples. They come at random, so as to favour no part of a frame.
MAX_SAMPLES = 60_000  # The score covers this many samples at most, which is the last ten minutes.

Say = Callable[[str], None]


async def demo(
    seconds: float | None, stays: bool, port: int, view_port: int, external: End | None, say: Say
) -> None:
    """Run the demo, and score it over `seconds` or else one loop.

    If `stays` is true, the daemon and its live view then go on until Ctrl-C. The `external` end gets no
    agent, so that the user's own can take it.
    """
    camera = {"source": str(VIDEO), "delay_ms": DELAY_MS}
    links = {LINK: {"bundle": BUNDLE, "cameras": {CAMERA: camera}}}
    stations = {STATION: {"links": [LINK], "backup": BACKUP, "switch_ms": SWITCH_S * 1000}}
    addresses = {"listen": f"127.0.0.1:{port}", "view": f"127.0.0.1:{view_port}"}
    settings = {**addresses, "links": links, "stations": stations}
    daemon = Daemon(DaemonSettings.model_validate(settings))
    async with AsyncExitStack() as stack:
        air = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = ReplayRadio.Options(survey=CLIP, fps=FRAMES_PER_S, air=air, noise_db=NOISE_DB)
        radios = [ReplayRadio(options, end) for end in ENDS if end != external]
        await stack.enter_async_context(daemon.running())
        address = daemon.server.address
        await stack.enter_async_context(background(*(Agent(r, LINK, address).run() for r in radios)))
        say(f"A synthetic hall. The camera is {DELAY_MS} ms late, and radios have {NOISE_DB:g} dB of noise.")
        say(f"Link {LINK!r} is served on {address}. See what it sees at {daemon.server.view_url}")
        if external:
            say(f"The {external} end is free for your own agent.")
        commentary = Commentary(daemon.links[LINK], daemon.stations[STATION], radios[0].replay, say)
        try:
            await commentary.run(seconds or radios[0].replay.loop_s)
        finally:
            say(await asyncio.to_thread(commentary.summary, daemon.stations[STATION].info()))
        if stays:
            say(f"\nThe live view stays at {daemon.server.view_url} until Ctrl-C.")
            await asyncio.Future()


class Commentary:
    """Prints the demo's progress and its score, from the beams that the agents report as applied."""

    def __init__(self, link: ServingLink, station: Station, replay: Replay, say: Say) -> None:
        self._link, self._replay, self._say = link, replay, say
        self._locks: deque[tuple[float, Pair]] = deque(maxlen=MAX_SAMPLES)
        self._station = station
        self._way = station.switching.way
        self._measurements = 0
        self._duration_s = SAMPLE_S

    async def run(self, seconds: float) -> None:
        link = self._link
        while link.lease.frame_s is None:
            await asyncio.sleep(SAMPLE_S)
        started_s, spent_before, said_s = time.monotonic(), link.tally.measurements, -math.inf
        while (now_s := time.monotonic()) < started_s + seconds:
            locks = locks_of(link.agents.values())
            self._locks.append((now_s, locks))
            choice = self._station.choice()
            if choice.way != self._way:
                self._say(f"{now_s - started_s:5.1f} s  hand-over: {describe_choice(choice)}")
            self._way = choice.way
            self._measurements = link.tally.measurements - spent_before
            self._duration_s = now_s - started_s + SAMPLE_S
            if now_s >= said_s + (WARNED_LINE_S if link.decider.blockage else LINE_S):
                said_s = now_s
                self._say(f"{now_s - started_s:5.1f} s  {self._describe(locks, now_s)}")
            await asyncio.sleep(random.uniform(0, 2 * SAMPLE_S))

    def _describe(self, locks: Pair, now_s: float) -> str:
        loss = "" if None in locks else f"{loss_db(self._replay, locks, now_s):.1f} dB lost"
        return f"{loss:>12}  {describe_decision(self._link.stamped(None))}"

    def summary(self, station: pb.StationInfo) -> str:
        ours = Quality.of(self._replay, self._locks)
        if not ours.steered:
            return "The link was never steered."
        spent = self._measurements / self._duration_s
        rows = {"beamvis, while it steered": (ours.within_1db, spent)}
        sweeps = Quality.of(self._replay, full_sweeps(self._replay, NOISE_DB))
        rows["a full sweep at every frame"] = (
            sweeps.within_1db,
            sweep_cost(self._replay.survey.codebooks) * FRAMES_PER_S,
        )

        title = f"Steered for {ours.steered:.0%} of {self._duration_s:.0f} s"
        lines = [f"{name:<34}{share:>12.1%}{rate:>23.0f}" for name, (share, rate) in rows.items()]
        note = "The sweeps have the same noise, and take no time. Both are judged without the noise."
        return "\n".join(
            [f"\n{title:<34} within 1 dB  measurements a second", *lines, note, self._about_handover(station)]
        )

    def _about_handover(self, station: pb.StationInfo) -> str:
        """The daemon's own count of what hand-over did, beside the clip's true time of blockage."""
        blocked_share = blocked_frames(self._replay).mean()
        title = (
            f"\nA passer-by blocks the direct path for {blocked_share:.0%} of the clip. "
            f"With a hand-over that takes {SWITCH_S * 1000:.0f} ms:"
        )
        return "\n  ".join([title, *describe_station(station)])
