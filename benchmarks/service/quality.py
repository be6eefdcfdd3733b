"""A timed survey through the daemon and two agents, with the camera 0.1 s late, scored by the wall clock.

From benchmarks/, run: python -m service.quality BUNDLE SURVEY
"""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from beamvis.codebook import sweep_cost
from beamvis.console import PATH
from beamvis.prediction import ENDS, Pair
from beamvis.survey import Survey
from beamvis_edge.client import Client
from beamvis_edge.demo.scoring import Quality
from beamvis_edge.radios.replay import Replay
from beamvis_edge.summaries import describe_tally
from service.deployment import Deployment
from service.radio import Call, read_calls

RADIOS: dict[str, dict[str, object]] = {
    "probing": {},
    "noisy": {"noise_db": 1, "offset_db": 2},
    "bare": {"noise_db": 1, "offset_db": 2, "measures": ["probe"]},
    "sweeping": {"measures": ["signal", "choice", "sweep"]},
    "stock": {"measures": ["signal", "choice"]},
    # This release time is an estimate for a wil6210.
    "slow-stock": {"measures": ["signal", "choice"], "release_s": 0.6},
}
STEP_S = 0.0013  # The beams are sampled at this interval, which does not divide a frame's period.
SAME_DECISION_S = 0.02  # Calls at the two ends that are closer in time than this come from one decision.


def locks_at(times_s: Sequence[float], calls: Sequence[Sequence[Call]]) -> list[tuple[float, Pair]]:
    """`calls` are those of tx, and those of rx."""
    beams = []
    for own in calls:
        changes = [call for call in own if call.name in ("steer", "release")]
        latest = np.searchsorted([call.time_s for call in changes], times_s) - 1
        beams.append([changes[n].value if n >= 0 else None for n in latest])
    return list(zip(times_s, zip(*beams, strict=True), strict=True))


def half_switched_s(calls: Sequence[Sequence[Call]]) -> list[float]:
    """For each decision that moved both ends, the time for which only one had moved."""
    tx_s, rx_s = (np.array([c.time_s for c in own if c.name in ("steer", "release")]) for own in calls)
    gaps_s = [np.abs(rx_s - time_s).min() for time_s in tx_s]
    return [gap_s for gap_s in gaps_s if gap_s < SAME_DECISION_S]


def describe(deployment: Deployment, link: str, replay: Replay, start_s: float, end_s: float) -> str:
    calls = [read_calls(deployment.log(link, end)) for end in ENDS]
    quality = Quality.of(replay, locks_at(np.arange(start_s, end_s, STEP_S).tolist(), calls))
    if not quality.steered:
        return "never steered"
    during = [[call for call in own if start_s <= call.time_s < end_s] for own in calls]
    probes = sum(call.value for own in during for call in own if call.name == "probe")
    sweeps = max(sum(call.name in ("sweep", "choice") for call in own) for own in during)
    beams = sweep_cost(replay.survey.codebooks)
    gaps_ms = np.array(half_switched_s(during) or [0]) * 1e3
    return (
        f"steered {quality.steered:.1%} of the time; of that, {quality.within_1db:.1%} within 1 dB "
        f"and {quality.over_6db:.2%} over 6 dB\n"
        f"{(probes + beams * sweeps) / (end_s - start_s):.0f} measurements a second: "
        f"{probes} probes and {sweeps} sweeps in {end_s - start_s:.0f} s\n"
        f"only one end had switched for {np.median(gaps_ms):.1f} ms at the median "
        f"and {gaps_ms.max():.1f} at most, of {len(gaps_ms)} changes of both"
    )


async def own_account(address: str) -> str:
    async with Client(address) as client:
        return " ".join(describe_tally((await client.info()).links[0].tally))


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--radios", "kinds", type=click.Choice(list(RADIOS)), multiple=True, default=list(RADIOS))
@click.option("--seconds", type=float, help="[default: the survey's length]")
def main(bundle: Path, folder: Path, kinds: Sequence[str], seconds: float | None) -> None:
    survey = Survey.load(folder)
    for kind in kinds:
        with Deployment.open() as deployment:
            link, fps = deployment.film(bundle, survey)
            replay = Replay(folder, fps)
            deployment.serve(["hall"], link)
            for end in ENDS:
                deployment.agent(end, ["hall"], {"survey": folder.resolve(), "fps": fps, **RADIOS[kind]})
            deployment.wait_until_steered(["hall"])
            start_s = time.monotonic()
            time.sleep(seconds or replay.loop_s)
            end_s = time.monotonic()
            account = asyncio.run(own_account(deployment.address))
            figures = describe(deployment, "hall", replay, start_s, end_s)
            click.echo(f"{kind}:\n{figures}\nIts own account: {account}\n")


if __name__ == "__main__":
    main()
