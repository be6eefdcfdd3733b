"""Recording a survey: frames, paired with what the agents measure at that moment."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from beamvis.errors import SurveyError
from beamvis.images import Frame
from beamvis.prediction import End
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.config import SettingsError
from beamvis_edge.daemon.agent_session import AgentSession, measure
from beamvis_edge.daemon.policy.agent_state import can_measure, headings_of
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.server import Server, share_cameras
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import together
from beamvis_edge.logs import one_line
from beamvis_edge.messages import unpack_codebook
from beamvis_edge.recording.blank_frames import is_blank
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.link import RecordingLink
from beamvis_edge.recording.progress import Progress
from beamvis_edge.recording.saturation import ENOUGH
from beamvis_edge.recording.views import ViewError

FRAME_TIMEOUT_S = 1.0
RETRY_S = 0.2  # after an obstacle
FIRST_VIEW_S, LOST_VIEW_S = 5.0, 60.0  # to wait for a frame that can be aligned: at the start, and later on
PROBING_SHARE = 0.6  # A sweep of probes may take this share of the gap, or of the period between captures.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    ends: Sequence[End]
    captures: int | None
    rate: float
    max_gap_ms: float
    group_seconds: float


class ObstacleError(Exception):
    """Why there is no capture just now."""


def survey_folders(settings: DaemonSettings, wanted: Sequence[str], path: Path) -> dict[str, Path]:
    """By link. One link's survey is the folder itself, and several have one each within it."""
    names = list(dict.fromkeys(wanted or settings.links))
    for name in names:
        if name not in settings.links:
            raise SettingsError(f"expected --link to name one of {list(settings.links)}")
        if not settings.links[name].cameras:
            raise SettingsError(f"links.{name}: expected cameras to record with, found none")
        if len(names) > 1 and not name.strip("."):
            raise SettingsError(f"links.{name}: expected a name that a folder can have; record it by itself")
    if len(names) == 1:
        return {names[0]: path}
    if (path / "frames.csv").exists():
        raise SettingsError(f"{path} is the survey of one link; name that with --link, or use a new folder")
    return {name: path / name for name in names}


async def record(settings: DaemonSettings, paths: Mapping[str, Path], plan: Plan) -> None:
    """`paths` are by link. The links share their cameras, so one walk surveys them all."""
    cameras = share_cameras({name: settings.links[name] for name in paths})
    with ExitStack() as stack:
        stack.enter_context(logging_redirect_tqdm())
        recorders, views = [], []
        for name, path in paths.items():
            link = RecordingLink(name, settings.links[name], cameras[name])
            folder = stack.enter_context(RecordingFolder(path))
            progress = Progress(link, folder, plan.captures, period_s=1 / plan.rate)
            if settings.view:
                progress.watch_area()
            recorders.append(Recorder(link, folder, plan, progress))
            views.append(progress)
        async with Server(settings, views).running():
            await together(*(recorder.run() for recorder in recorders))


async def next_frame(has_come: asyncio.Event) -> None:
    """Or a time-out. Before Python 3.12, `wait_for` would lose a stop that came together with the frame."""
    has_come.clear()
    timer = asyncio.get_running_loop().call_later(FRAME_TIMEOUT_S, has_come.set)
    try:
        await has_come.wait()
    finally:
        timer.cancel()


class Recorder:
    def __init__(self, link: RecordingLink, folder: RecordingFolder, plan: Plan, progress: Progress) -> None:
        self._link = link
        self._progress = progress
        self._folder = folder
        self._plan = plan
        self._welcomed: list[AgentSession] = []
        self._advised: set[str] = set()
        self._group = ""
        self._group_ends_s = -math.inf
        self._new_frame = asyncio.Event()
        for camera in link.cameras.values():
            camera.listeners.append(self._new_frame.set)

    async def run(self) -> None:
        folder = self._folder
        with tqdm(
            desc=self._link.name, total=self._plan.captures, initial=folder.count, unit=" captures"
        ) as bar:
            try:
                await self._keep_capturing(bar)
            except OSError as failure:
                raise SurveyError(
                    f"{folder.path}: {failure.strerror}. Its {folder.count} captures are safe; "
                    "the same command continues it"
                ) from None
            finally:
                log.info("%s has %d captures", folder.path, folder.count)

    async def _keep_capturing(self, bar: "tqdm[Any]") -> None:
        period_s = 1 / self._plan.rate
        patience_s, view_lost_s = FIRST_VIEW_S, math.inf
        while self._folder.count < (self._plan.captures or math.inf):
            started_s = time.monotonic()
            try:
                await self._save(*await self._capture(), started_s)
                bar.update()
                self._note_capture()
                patience_s, view_lost_s = LOST_VIEW_S, math.inf
                status, pause_s = "", period_s
            except ObstacleError as obstacle:
                status, pause_s = str(obstacle), min(RETRY_S, period_s)
            except ViewError as lost:
                view_lost_s = min(view_lost_s, started_s)
                if started_s > view_lost_s + patience_s:
                    raise SurveyError(f"{lost}. Put it back, or record into a new folder") from None
                status, pause_s = str(lost), min(RETRY_S, period_s)
            self._progress.obstacle = status
            postfix = one_line(status)
            bar.set_postfix_str(postfix, refresh=postfix != (bar.postfix or ""))
            await asyncio.sleep(started_s + pause_s - time.monotonic())

    def _note_capture(self) -> None:
        """Each piece of advice is logged once."""
        progress = self._progress
        progress.saved_s, progress.advice = time.monotonic(), self._folder.saturation.lack() or ENOUGH
        if progress.advice not in self._advised:
            self._advised.add(progress.advice)
            log.info("link %s: %s", self._link.name, progress.advice)

    async def _capture(self) -> tuple[dict[str, Shot], Reading]:
        """The cameras' newest frames, and a reading near enough in time to be of the same position."""
        agents = self._ready_agents()
        if agents != self._welcomed:
            await self._welcome(agents)
        await next_frame(self._new_frame)

        shots = {name: camera.shot for name, camera in self._link.cameras.items() if camera.shot}
        for name, shot in shots.items():
            if time.monotonic() - shot.time_s > max(FRAME_TIMEOUT_S, self._plan.max_gap_ms / 1000):
                raise ObstacleError(f"camera {name} sends no new frames")
        reading = None
        if shots and agents == self._ready_agents():
            budget_s = PROBING_SHARE * min(self._plan.max_gap_ms / 1000, 1 / self._plan.rate)
            reading = await measure(agents, self._link.beams_of, budget_s)
        if not reading:
            raise ObstacleError("the radios measure nothing; are they connected?")
        gap_ms = (time.monotonic() - min(shot.time_s for shot in shots.values())) * 1e3
        if gap_ms > self._plan.max_gap_ms:
            raise ObstacleError(
                f"{gap_ms:.0f} ms from frame to measurement; if the radios rest, raise --max-gap-ms"
            )
        return shots, reading

    def _ready_agents(self) -> list[AgentSession]:
        link = self._link
        for name, camera in link.cameras.items():
            if not camera.shot:
                raise ObstacleError(f"waiting for camera {name}: {camera.fault}")
        for end in self._plan.ends:
            if not link.has_agent(end):
                raise ObstacleError(f"waiting for the agent of {end}; --end names the ends that have one")
        agents = [link.agents[end] for end in dict.fromkeys(self._plan.ends)]
        if not can_measure(agents):
            raise ObstacleError("no radio can sweep or probe, and not every radio reports its own choice")
        for agent in link.agents.values():
            if agent.fault:
                raise ObstacleError(f"{agent.end}: {agent.fault}")
        return agents

    async def _welcome(self, agents: list[AgentSession]) -> None:
        """Keep new agents' codebooks, and give their radios, just released, time to find their beams."""
        for agent in agents:
            if agent.own_codebook.beams:
                try:
                    self._folder.keep_codebook(agent.end, unpack_codebook(agent.own_codebook))
                except ValueError:
                    raise SurveyError(f"the agent of {agent.end} sent a malformed codebook") from None
        self._welcomed = agents
        await asyncio.sleep(max(agent.release_s for agent in agents))

    async def _save(self, shots: dict[str, Shot], reading: Reading, started_s: float) -> None:
        if started_s > self._group_ends_s:
            self._group = f"from-{self._folder.next_name}"
            self._group_ends_s = started_s + self._plan.group_seconds
        frames = {name: shot.pixels.copy() for name, shot in shots.items()}
        headings_deg = headings_of(self._link.agents.values(), time.monotonic())
        saving = asyncio.ensure_future(
            asyncio.to_thread(self._store, frames, reading, time.time(), headings_deg)
        )
        try:
            await asyncio.shield(saving)
        finally:
            await saving  # a stop lets the capture finish

    def _store(
        self, frames: Mapping[str, Frame], reading: Reading, time_s: float, headings_deg: Mapping[End, float]
    ) -> None:
        for name, frame in frames.items():
            if is_blank(frame):
                raise ObstacleError(f"camera {name} shows nothing; is its lens covered, or the room dark?")
        self._folder.add(frames, reading, self._group, time_s, headings_deg)
        self._progress.cover(frames)
