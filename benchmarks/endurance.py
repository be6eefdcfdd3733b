"""Four links at 30 frames a second with 32 watchers, on the demo's clip: leases, memory and accuracy."""

import asyncio
import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

from beamvis import sample
from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.prediction import ENDS, End, Pair
from beamvis_edge.agent import Agent
from beamvis_edge.agent.steering import Steering
from beamvis_edge.client import Client
from beamvis_edge.demo import CLIP, VIDEO
from beamvis_edge.lifetime import background
from beamvis_edge.messages import pair_of
from beamvis_edge.radios.replay import Replay, ReplayRadio
from beamvis_edge.v1 import beam_service_pb2 as pb

ADDRESS = "127.0.0.1:50961"
LINKS, WATCHERS, WARM_UP_S = ["a", "b", "c", "d"], 32, 8
REPLAY = Replay(CLIP)


def is_good(pair: Pair, time_s: float) -> bool:
    return bool(REPLAY.sweep(time_s).max() - REPLAY.settle(pair, time_s)[1] <= MARGIN_DB)


class CountingAgent(Agent):
    def __init__(self, link: str, end: End, folder: Path) -> None:
        self.radio = ReplayRadio(ReplayRadio.Options(survey=CLIP, air=folder / link), end)
        super().__init__(self.radio, link, ADDRESS)
        self.expired, self.expiry_s = 0, math.inf
        self.frames: dict[int, Pair | None] = {}

    def _follow(self, decision: pb.Decision, steering: Steering) -> None:
        super()._follow(decision, steering)
        now, lease = time.monotonic(), decision.lease
        self.expired += now > self.expiry_s or decision.reason in (pb.REASON_NO_FRAME, pb.REASON_TOO_SLOW)
        self.expiry_s = (
            (lease.stamp_us + lease.valid_for_us) / 1e6 if decision.HasField("lease") else math.inf
        )
        frame = int((now - decision.frame_age_us / 1e6) * REPLAY.fps)
        self.frames.setdefault(frame, pair_of(decision.candidates[0]) if decision.candidates else None)


async def watch(link: str) -> None:
    async with Client(ADDRESS) as client:
        async for _ in client.watch(link):
            pass


async def measure(daemon: psutil.Process, seconds: float, folder: Path) -> None:
    agents = [CountingAgent(link, end, folder) for link in LINKS for end in ENDS]
    await asyncio.sleep(WARM_UP_S / 2)
    async with background(
        *(agent.run() for agent in agents), *(watch(LINKS[n % 4]) for n in range(WATCHERS))
    ):
        await asyncio.sleep(WARM_UP_S / 2)
        for agent in agents:
            agent.expired, agent.frames = 0, {}
        processes, steered, good = [daemon, *daemon.children()], list[bool](), list[bool]()
        for tenth in range(11):
            if tenth % 5 in (0, 1):
                sizes = [process.memory_info().rss / 1e6 for process in processes]
                load = [process.cpu_percent() for process in processes]
                click.echo(
                    f"{tenth * seconds / 10:4.0f} s: daemon {sizes[0]:.1f} MB, {load[0]:.0f}% of a core; "
                    f"cameras {sum(sizes[1:]):.1f} MB, {sum(load[1:]):.0f}%"
                )
            end_s = time.monotonic() + (seconds / 10 if tenth < 10 else 0)
            while (now := time.monotonic()) < end_s:
                locks = agents[0].radio.locked, agents[1].radio.locked
                steered.append(None not in locks)
                good += [is_good(locks, now)] * steered[-1]
                await asyncio.sleep(random.uniform(0, 0.1))
        decided = [(frame, pair) for agent in agents[::2] for frame, pair in agent.frames.items()]
        click.echo(f"leases that ran out: {sum(a.expired for a in agents)}, in {len(decided)} frames")
    own = np.mean([bool(pair and is_good(pair, (frame + 0.5) / REPLAY.fps)) for frame, pair in decided])
    click.echo(
        f"within 1 dB: {own:.1%} for their own frame; {np.mean(good):.1%} by the wall clock while steered"
    )
    click.echo(f"steered {np.mean(steered):.1%} of the time")


@click.command(help=__doc__)
@click.option("--seconds", default=600.0)
def main(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Links that named one file would share one camera.
        videos = {link: shutil.copy(VIDEO, f"{folder}/{link}.mp4") for link in LINKS}
        tables = [
            f"[links.{link}]\nbundle = '{sample.BUNDLE}'\ncameras.side = '{videos[link]}'" for link in LINKS
        ]
        (settings := Path(folder, "daemon.toml")).write_text("\n".join([f"listen = '{ADDRESS}'", *tables]))
        daemon = subprocess.Popen([Path(sys.executable).with_name("beamvis-edge"), "serve", settings])
        try:
            asyncio.run(measure(psutil.Process(daemon.pid), seconds, Path(folder)))
        finally:
            asked_s = time.monotonic()
            daemon.terminate()
            click.echo(
                f"the daemon stopped with status {daemon.wait()} in {time.monotonic() - asked_s:.2f} s"
            )


if __name__ == "__main__":
    main()
