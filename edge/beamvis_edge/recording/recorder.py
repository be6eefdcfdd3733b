"""Recording a survey: frames, paired with what the agents measure at that moment."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from beamvis.errors import SurveyError
from beamvis.images import Frame
from beamvis.prediction import End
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
from beamvis_edge.recording.progress import RecordingView
from beamvis_edge.recording.saturation import ENOUGH
from beamvis_edge.recording.views import ViewError

FRAME_TIMEOUT_S = 1.0
RETRY_S = 0.2  # A capture that failed is tried again after this long.
PROBING_SHARE = 0.6  # A sweep of probes may take this share of the gap, or of the period between captures.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The options of `beamvis-edge record`, whose help explains each."""

    ends: Sequence[End]
    captures: int | None
    rate: float
    max_gap_ms: float
    group_seconds: float


class ObstacleError(Exception):
    """No capture can be made just now. The recorder shows the cause, and tries again."""


def survey_folders(settings: DaemonSettings, wanted: Sequence[str], path: Path) -> dict[str, Path]:
    """Return each link's survey folder: `path` itself for one link, or a folder within it for several."""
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
    """Record each link into its folder in `paths`. Links share cameras, so one walk surveys them all."""
    cameras = share_cameras({name: settings.links[name] for name in paths})
    with ExitStack() as stack:
        stack.enter_context(logging_redirect_tqdm())
        recorders, views = [], []
        for name, path in paths.items():
            link = RecordingLink(name, settings.links[name], cameras[name])
            folder = stack.enter_context(RecordingFolder(path))
            view = RecordingView(link, folder, plan.captures, period_s=1 / plan.rate)
            recorders.append(Recorder(link, folder, plan, view))
            views.append(view)
        async with Server(settings, views).running():
            await together(*(recorder.run() for recorder in recorders))


async def next_frame(has_come: asyncio.Event) -> None:
    """Wait for the next frame, or for `FRAME_TIMEOUT_S`.

    It avoids `wait_for`, which before Python 3.12 loses a cancellation that comes together with the frame.
    """
    has_come.clear()
    timer = asyncio.get_running_loop().call_later(FRAME_TIMEOUT_S, has_come.set)
    try:
        await has_come.wait()
    finally:
        timer.cancel()


class Recorder:
    def __init__(self, link: RecordingLink, folder: RecordingFolder, plan: Plan, view: RecordingView) -> None:
        self._link = link
        self._view = view
        self._folder = folder
        self._plan = plan
        self._prepared: list[AgentSession] = []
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
            except Exception as failure:
                self._view.failure = str(failure)
                raise
            finally:
                self._view.has_ended = True
                log.info("%s has %d captures", folder.path, folder.count)

    async def _keep_capturing(self, bar: "tqdm[Any]") -> None:
        period_s = 1 / self._plan.rate
        while self._folder.count < (self._plan.captures or math.inf):
            started_s = time.monotonic()
            obstacle = await self._try_capture(started_s)
            if not obstacle:
                bar.update()
                self._note_capture()
            self._view.obstacle = obstacle
            postfix = one_line(obstacle)
            bar.set_postfix_str(postfix, refresh=postfix != (bar.postfix or ""))
            pause_s = min(RETRY_S, period_s) if obstacle else period_s
            await asyncio.sleep(started_s + pause_s - time.monotonic())

    async def _try_capture(self, started_s: float) -> str:
        """Make and save one capture. Returns what prevented that, or an empty string."""
        try:
            await self._save(*await self._capture(), started_s)
        except ObstacleError as obstacle:
            await self._measure_offsets()
            return str(obstacle)
        except ViewError as moved:
            self._log_once(str(moved))  # A narrow terminal cuts the progress bar's text short.
            return str(moved)
        except OSError as failure:
            raise SurveyError(
                f"{self._folder.path}: {failure.strerror}. Its {self._folder.count} captures are safe; "
                "the same command continues it"
            ) from None
        return ""

    async def _measure_offsets(self) -> None:
        """Keep the live view's overlay up to date, so that a camera can be aimed before the agents run."""
        for name, camera in self._link.cameras.items():
            if (view := self._folder.views.get(name)) and camera.shot:
                with suppress(ViewError):
                    await asyncio.to_thread(view.align, camera.shot.pixels.copy())

    def _note_capture(self) -> None:
        self._view.saved_s = time.monotonic()
        self._view.advice = self._folder.saturation.lack() or ENOUGH
        self._log_once(self._view.advice)

    def _log_once(self, advice: str) -> None:
        if advice not in self._advised:
            self._advised.add(advice)
            log.info("link %s: %s", self._link.name, advice)

    async def _capture(self) -> tuple[dict[str, Frame], Reading]:
        """The cameras' newest frames, and a reading near enough in time to be of the same position.

        The frames are copies. A `Shot` holds one of its camera's few memory slots, and an error raised while
        saving would keep it alive until the next garbage collection.
        """
        agents = self._ready_agents()
        if agents != self._prepared:
            await self._prepare(agents)
        await next_frame(self._new_frame)
        if agents != self._ready_agents():  # This also names a camera that has failed during the wait.
            raise ObstacleError("an agent has just reconnected")

        shots = {name: camera.shot for name, camera in self._link.cameras.items() if camera.shot}
        for name, shot in shots.items():
            if time.monotonic() - shot.time_s > max(FRAME_TIMEOUT_S, self._plan.max_gap_ms / 1000):
                raise ObstacleError(f"camera {name} sends no new frames")
        budget_s = PROBING_SHARE * min(self._plan.max_gap_ms / 1000, 1 / self._plan.rate)
        reading = await measure(agents, self._link.beams_of, budget_s)
        if not reading:
            raise ObstacleError("the radios measure nothing; are they connected?")
        gap_ms = (time.monotonic() - min(shot.time_s for shot in shots.values())) * 1e3
        if gap_ms > self._plan.max_gap_ms:
            raise ObstacleError(
                f"{gap_ms:.0f} ms from frame to measurement; if the radios rest, raise --max-gap-ms"
            )
        return {name: shot.pixels.copy() for name, shot in shots.items()}, reading

    def _ready_agents(self) -> list[AgentSession]:
        link = self._link
        for name, camera in link.cameras.items():
            if not camera.shot:
                raise ObstacleError(f"waiting for camera {name}: {camera.fault}")
        ends = list(dict.fromkeys(self._plan.ends))
        if missing := " and of ".join(end for end in ends if not link.has_agent(end)):
            raise ObstacleError(f"waiting for the agent of {missing}; --end names the ends that have one")
        agents = [link.agents[end] for end in ends]
        if not can_measure(agents):
            raise ObstacleError("no radio can sweep or probe, and not every radio reports its own choice")
        for agent in link.agents.values():
            if agent.fault:
                raise ObstacleError(f"{agent.end}: {agent.fault}")
        return agents

    async def _prepare(self, agents: list[AgentSession]) -> None:
        """Store new agents' codebooks, and give their newly released radios time to find their beams."""
        for agent in agents:
            if agent.own_codebook.beams:
                try:
                    self._folder.keep_codebook(agent.end, unpack_codebook(agent.own_codebook))
                except ValueError:
                    raise SurveyError(f"the agent of {agent.end} sent a malformed codebook") from None
        self._prepared = agents
        await asyncio.sleep(max(agent.release_s for agent in agents))

    async def _save(self, frames: Mapping[str, Frame], reading: Reading, started_s: float) -> None:
        if started_s > self._group_ends_s:
            self._group = f"from-{self._folder.next_name}"
            self._group_ends_s = started_s + self._plan.group_seconds
        headings_deg = headings_of(self._link.agents.values(), time.monotonic())
        saving = asyncio.ensure_future(
            asyncio.to_thread(self._store, frames, reading, time.time(), headings_deg)
        )
        try:
            await asyncio.shield(saving)
        finally:
            await saving  # Even after Ctrl-C, the capture is written whole.

    def _store(
        self, frames: Mapping[str, Frame], reading: Reading, time_s: float, headings_deg: Mapping[End, float]
    ) -> None:
        for name, frame in frames.items():
            if is_blank(frame):
                raise ObstacleError(f"camera {name} shows nothing; is its lens covered, or the room dark?")
        self._folder.add(frames, reading, self._group, time_s, headings_deg)
