"""The real daemon and an agent for each end, on a clip of the synthetic sample room."""

import asyncio
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

import numpy as np

from beamvis import sample
from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.prediction import ENDS, End, describe
from beamvis_edge.agent import Agent
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from beamvis_edge.messages import summarise
from beamvis_edge.radios.replay import Replay, ReplayRadio

CLIP = Path(__file__).with_name("clip")
"""A survey's sweeps, and its frames from the camera `side` as a video."""
VIDEO = CLIP / "side.mp4"
LINK = "demo"
LINES_PER_S = 3


async def demo(seconds: float | None, port: int, external: End | None, say: Callable[[str], None]) -> None:
    link = {"bundle": sample.BUNDLE, "cameras": {"side": str(VIDEO)}}
    settings = {"listen": f"127.0.0.1:{port}", "view": "127.0.0.1:0", "links": {LINK: link}}
    daemon = Daemon(DaemonSettings.model_validate(settings))
    air = tempfile.TemporaryDirectory()
    options = ReplayRadio.Options(survey=CLIP, air=Path(air.name))
    radios = [ReplayRadio(options, end) for end in ENDS if end != external]
    replay, moments = radios[0].replay, list[tuple[float, float | None]]()
    async with AsyncExitStack() as stack:
        stack.enter_context(air)
        await stack.enter_async_context(daemon.running())
        address = daemon.server.address
        await stack.enter_async_context(background(*(Agent(r, LINK, address).run() for r in radios)))
        say(f"A synthetic, ray-traced room with replayed radios. Link {LINK!r} is served on {address}.")
        say(f"See what it sees at {daemon.server.view_url}")
        if external:
            say(f"The {external} end is free for your own agent.")
        try:
            await _observe(daemon.links[LINK], replay, seconds, moments, say)
        finally:
            say(_summary(replay, moments))
    if seconds:
        say(f"\nTo keep it and its live view running: {shlex.quote(sys.argv[0])} demo --seconds 0")


async def _observe(
    link: ServingLink,
    replay: Replay,
    seconds: float | None,
    moments: list[tuple[float, float | None]],
    say: Callable[[str], None],
) -> None:
    """Once in each frame, note the SNR of the beams that the agents say they have applied."""
    while link.decider.frame_s is None:
        await asyncio.sleep(0.01)
    started = time.monotonic()
    while not seconds or time.monotonic() < started + seconds:
        until_mid_frame = (0.5 - time.monotonic() * replay.fps) % 1  # in frames
        await asyncio.sleep(until_mid_frame / replay.fps + 1e-4)
        now = time.monotonic()
        tx, rx = (link.agents[end].applied_beam if end in link.agents else None for end in ENDS)
        snr = None if tx is None or rx is None else replay.settle((tx, rx), now)[1]
        moments.append((now, snr))
        if len(moments) % round(replay.fps / LINES_PER_S) == 0:
            reached = (
                "" if snr is None else f"{snr:5.1f} dB; a full sweep finds {replay.sweep(now).max():.1f}"
            )
            say(f"{now - started:5.1f} s  {summarise(link.decision):<34}{reached}")


def _summary(replay: Replay, moments: list[tuple[float, float | None]]) -> str:
    if not (steered := {time_s: snr for time_s, snr in moments if snr is not None}):
        return "The link was never steered."
    sweeps = np.array([replay.sweep(time_s) for time_s in steered])
    best, fixed = sweeps.max(axis=1), int(sweeps.mean(axis=0).argmax())
    rows = {
        "beamvis": np.array(list(steered.values())),
        f"a full sweep of {sweeps.shape[1]} pairs": best,
        f"best fixed beam ({describe(replay.survey.sweeps.pairs[fixed])})": sweeps[:, fixed],
    }
    lines = [
        f"{name:<34}{snr.mean():6.1f} dB{np.mean(best - snr <= MARGIN_DB):13.0%}"
        for name, snr in rows.items()
    ]
    title = f"Steered for {len(steered)} of {len(moments)} frames"
    return "\n".join([f"\n{title:<34} mean SNR  within 1 dB", *lines])
