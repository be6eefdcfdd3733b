"""Links to several stations on one camera: their beams, leases that run out, memory and CPU.

From benchmarks/, run: python -m hall.fleet FOLDER && python -m service.endurance BUNDLE FOLDER
"""

import asyncio
import math
import time
from collections.abc import Sequence
from pathlib import Path

import click

from beamvis.console import PATH
from beamvis.prediction import ENDS
from beamvis.survey import Survey
from beamvis_edge.agent import Agent
from beamvis_edge.agent.steering import Steering
from beamvis_edge.lifetime import background
from beamvis_edge.radios.replay import ReplayRadio
from beamvis_edge.v1 import beam_service_pb2 as pb
from service.deployment import Deployment, Load, cpu_s
from service.quality import describe
from service.radio import NotingRadio

PARTS = 5  # Memory is noted after each of this many parts of a run.
SETTLING_S = 3


class CountingAgent(Agent):
    def __init__(self, radio: ReplayRadio, link: str, address: str) -> None:
        super().__init__(radio, link, address)
        self.lapses, self.decisions = 0, 0
        self._expiry_s = math.inf

    def _follow(self, decision: pb.Decision, steering: Steering) -> None:
        super()._follow(decision, steering)
        self.lapses += time.monotonic() > self._expiry_s or decision.reason == pb.REASON_NO_FRAME
        self.decisions += 1
        lease = decision.lease
        self._expiry_s = (lease.stamp_us + lease.valid_for_us) / 1e6 if lease.valid_for_us else math.inf


async def measure(deployment: Deployment, bundle: Path, folders: Sequence[Path], seconds: float) -> None:
    links = [f"link-{folder.name}" for folder in folders]
    link, fps = deployment.film(bundle, Survey.load(folders[0]))
    agents, replays = [], {}
    for name, folder in zip(links, folders, strict=True):
        for end in ENDS:
            deployment.log(name, end).touch()
            own = {
                "survey": folder,
                "fps": fps,
                "air": deployment.folder / name,
                "log": deployment.log(name, end),
            }
            radio = NotingRadio(NotingRadio.Options.model_validate(own), end)
            agents.append(CountingAgent(radio, name, deployment.address))
            replays[name] = radio.replay
    daemon = deployment.serve(links, link)

    async with background(Agent.run_together(agents)):
        await asyncio.to_thread(deployment.wait_until_steered, links[:1])
        await asyncio.sleep(SETTLING_S)
        for agent in agents:
            agent.lapses = agent.decisions = 0
        processes = daemon, *daemon.children()
        start_s, before_s, sizes_mb = time.monotonic(), [cpu_s(process) for process in processes], []
        for _ in range(PARTS):
            await asyncio.sleep(seconds / PARTS)
            sizes_mb.append(f"{daemon.memory_info().rss / 1e6:.1f}")
        end_s = time.monotonic()
        load = Load(
            *((cpu_s(one) - s) / (end_s - start_s) for one, s in zip(processes, before_s, strict=True))
        )
        lapses, decisions = sum(a.lapses for a in agents), sum(a.decisions for a in agents)

    click.echo(f"{len(links)} links: {lapses} leases ran out, in {decisions} decisions")
    click.echo(f"the daemon took {load.daemon:.1%} of a core, and its camera's process {load.camera:.1%}")
    click.echo(f"its memory in MB: {', '.join(sizes_mb)}")
    for name, replay in replays.items():
        click.echo(f"{name}: {describe(deployment, name, replay, start_s, end_s)}")


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--links", default=8)
@click.option("--seconds", default=60.0)
def main(bundle: Path, folder: Path, links: int, seconds: float) -> None:
    with Deployment.open() as deployment:
        asyncio.run(measure(deployment, bundle, [folder.resolve() / str(n) for n in range(links)], seconds))


if __name__ == "__main__":
    main()
