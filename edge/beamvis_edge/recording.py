"""Recording a survey: frames, paired with what the agents measure at that moment."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from beamvis.errors import SurveyError
from beamvis.prediction import End
from beamvis_edge.cameras.camera import Shot
from beamvis_edge.config import SettingsError
from beamvis_edge.daemon import Daemon
from beamvis_edge.link import Link
from beamvis_edge.messages import unpack_codebook
from beamvis_edge.reading import Reading, SweepReading, can_measure, measure
from beamvis_edge.seat import Seat
from beamvis_edge.settings import DaemonSettings
from beamvis_edge.survey_writer import SurveyWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    ends: Sequence[End]
    captures: int | None
    rate: float
    max_gap_ms: float
    group_seconds: float


async def record(settings: DaemonSettings, name: str | None, folder: Path, plan: Plan) -> None:
    names = [link for link in settings.links if name in (None, link)]
    if len(names) != 1:
        raise SettingsError(f"expected --link to name one of {list(settings.links)}")
    if not settings.links[names[0]].cameras:
        raise SettingsError(f"links.{names[0]}: expected cameras to record with, found none")
    daemon = Daemon(settings.model_copy(update={"links": {names[0]: settings.links[names[0]]}}), Link)
    with SurveyWriter(folder) as writer, logging_redirect_tqdm():
        async with daemon.running():
            with tqdm(total=plan.captures, initial=writer.count, unit=" captures") as bar:
                try:
                    await _keep_capturing(daemon.links[names[0]], writer, plan, bar)
                except OSError as failure:
                    raise SurveyError(
                        f"{folder}: {failure.strerror}. Its {writer.count} captures are safe; "
                        "the same command continues it"
                    ) from None
                finally:
                    log.info("%s has %d captures", folder, writer.count)


async def _keep_capturing(link: Link, writer: SurveyWriter, plan: Plan, bar: "tqdm[Any]") -> None:
    new_frame, group, group_ends_s = asyncio.Event(), "", -math.inf
    for camera in link.cameras.values():
        camera.listeners.append(new_frame.set)
    known: list[Seat] = []
    link.review()
    while writer.count < (plan.captures or math.inf):
        started_s = time.monotonic()
        if not (obstacle := _obstacle(link, plan)):
            if (seats := [link.seats[end] for end in dict.fromkeys(plan.ends)]) != known:
                await _welcome(known := seats, writer)
            new_frame.clear()
            await asyncio.wait([arrival := asyncio.create_task(new_frame.wait())], timeout=1)
            arrival.cancel()
            if isinstance(moment := await _capture(link, seats, plan), str):
                obstacle = moment
            else:
                if started_s > group_ends_s:
                    group, group_ends_s = f"from-{writer.next_name}", started_s + plan.group_seconds
                await _save(writer, *moment, group)
                bar.update()
        bar.set_postfix_str(obstacle or "", refresh=(obstacle or "") != (bar.postfix or ""))
        await asyncio.sleep(
            started_s + (min(0.2, 1 / plan.rate) if obstacle else 1 / plan.rate) - time.monotonic()
        )


def _obstacle(link: Link, plan: Plan) -> str | None:
    if absent := [end for end in plan.ends if not link.has_agents([end])]:
        return f"waiting for the agent of {absent[0]}; --end names the ends that have one"
    if down := [name for name, camera in link.cameras.items() if not camera.shot]:
        return f"waiting for camera {down[0]}"
    if not can_measure([link.seats[end] for end in plan.ends]):
        return "no radio can sweep, and not every radio reports its own choice"
    return next((f"{s.end}: {s.fault}" for s in link.seats.values() if s.fault), None)


async def _welcome(seats: Sequence[Seat], writer: SurveyWriter) -> None:
    """Keep new agents' codebooks, and let their radios, which they have just released, find their beams."""
    for seat in (seat for seat in seats if seat.hello.codebook.beams):
        try:
            writer.keep_codebook(seat.end, unpack_codebook(seat.hello.codebook))
        except ValueError:
            raise SurveyError(f"the agent of {seat.end} sent a malformed codebook") from None
    await asyncio.sleep(max(seat.hello.capabilities.release_us for seat in seats) / 1e6)


async def _capture(link: Link, seats: Sequence[Seat], plan: Plan) -> tuple[dict[str, Shot], Reading] | str:
    """The newest frames and a reading; or why these would not describe one position."""
    shots = {name: camera.shot for name, camera in link.cameras.items() if camera.shot}
    if not (shots and link.has_agents(plan.ends) and (reading := await measure(seats))):
        return "the radios measure nothing; are they connected?"
    if (gap_ms := (time.monotonic() - min(shot.time_s for shot in shots.values())) * 1e3) > plan.max_gap_ms:
        return f"skipped: {gap_ms:.0f} ms from frame to measurement; if the radios rest, raise --max-gap-ms"
    return shots, reading


async def _save(writer: SurveyWriter, shots: dict[str, Shot], reading: Reading, group: str) -> None:
    measured = reading.snrs_db if isinstance(reading, SweepReading) else reading.pair
    frames = {name: shot.pixels.copy() for name, shot in shots.items()}
    saving = asyncio.ensure_future(asyncio.to_thread(writer.add, frames, measured, group, time.time()))
    try:
        await asyncio.shield(saving)
    finally:
        await saving  # a stop lets the capture finish
