"""One link and then eight on one camera, all with the same station: leases that run out, memory and CPU.

From benchmarks/, run: python -m service.endurance BUNDLE SURVEY
"""

import asyncio
import math
import time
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
from service.quality import describe
from service.radio import NotingRadio
from service.stage import Load, Stage, cpu_s

PARTS = 5  # of a run, after each of which memory is noted
SETTLING_S = 3


class CountingAgent(Agent):
    def __init__(self, radio: ReplayRadio, link: str, address: str) -> None:
        super().__init__(radio, link, address)
        self.lapses, self.decisions = 0, 0
        self._expiry_s = math.inf

    def _follow(self, decision: pb.Decision, steering: Steering) -> None:
        super()._follow(decision, steering)
        has_no_frame = decision.reason in (pb.REASON_NO_FRAME, pb.REASON_TOO_SLOW)
        self.lapses += time.monotonic() > self._expiry_s or has_no_frame
        self.decisions += 1
        lease = decision.lease
        self._expiry_s = (lease.stamp_us + lease.valid_for_us) / 1e6 if lease.valid_for_us else math.inf


async def measure(stage: Stage, bundle: Path, survey: Survey, count: int, seconds: float) -> Load:
    links = [f"link-{number}" for number in range(count)]
    link, fps = stage.film(bundle, survey)
    agents = []
    for name in links:
        for end in ENDS:
            stage.log(name, end).touch()
            own = {
                "survey": survey.folder,
                "fps": fps,
                "air": stage.folder / name,
                "log": stage.log(name, end),
            }
            radio = NotingRadio(NotingRadio.Options.model_validate(own), end)
            agents.append(CountingAgent(radio, name, stage.address))
    daemon = stage.serve(links, link)

    async with background(Agent.run_together(agents)):
        await asyncio.to_thread(stage.wait_until_steered, links)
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

    click.echo(f"{count} links: {lapses} leases ran out, in {decisions} decisions")
    click.echo(f"the daemon took {load.daemon:.1%} of a core, and its camera's process {load.camera:.1%}")
    click.echo(f"its memory in MB: {', '.join(sizes_mb)}")
    click.echo(f"the last link {describe(stage, links[-1], radio.replay, start_s, end_s)}\n")
    return load


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--seconds", default=600.0, help="For eight links. One link runs for a fifth of it.")
def main(bundle: Path, folder: Path, seconds: float) -> None:
    survey, loads = Survey.load(folder.resolve()), []
    for count, duration_s in ((1, seconds / 5), (8, seconds)):
        with Stage.open() as stage:
            loads.append(asyncio.run(measure(stage, bundle, survey, count, duration_s)))
    one, eight = loads
    click.echo(
        f"CPU for eight, against one: {eight.daemon / one.daemon:.2f} for the daemon alone, ", nl=False
    )
    click.echo(f"and {sum(eight) / sum(one):.2f} with its camera's process")


if __name__ == "__main__":
    main()
