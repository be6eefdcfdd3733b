"""Adding what a serving link's free radios measure, with its frames, to a survey."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from beamvis.codebook import Codebook
from beamvis.errors import BeamvisError, SurveyError
from beamvis.images import Frame
from beamvis.prediction import End
from beamvis.selector import Selector
from beamvis_edge.daemon.policy.agent_state import headings_of
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import LearnSettings
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.identity import (
    Follower,
    TrackScore,
    agrees_with_model,
    has_look_alikes,
    shows_one_station,
)
from beamvis_edge.recording.views import ViewError

PAUSE_S = 0.9  # The least time between captures. Audits 1 s apart all count, and closer ones add little.
MAX_GAP_S = 0.1  # A frame and its reading may be this far apart, as in `record` by default.
GROUP_S = 60.0

log = logging.getLogger(__name__)


@asynccontextmanager
async def learning(links: Iterable[ServingLink]) -> AsyncIterator[None]:
    """Learn during the block, on the links that ask for it. One whose survey fails is still served."""
    async with AsyncExitStack() as stack:
        for link in links:
            if not (learn := link.settings.learn):
                continue
            try:
                await stack.enter_async_context(_learning(link, learn))
            except Exception as failure:
                log.error("link %s learns nothing, and is served all the same: %s", link.name, failure)
            else:
                log.info("link %s adds frames to %s, up to %g MB", link.name, learn.survey, learn.max_mb)
        yield


@asynccontextmanager
async def _learning(link: ServingLink, settings: LearnSettings) -> AsyncIterator[None]:
    with (
        RecordingFolder(settings.survey, settings.max_mb) as folder,
        ThreadPoolExecutor(1, "learn") as worker,
    ):
        learner = Learner(link, folder, worker, settings.check_station)
        link.frame_listeners.append(learner.see)
        link.reading_listeners.append(learner.hear)
        yield
        await asyncio.to_thread(worker.shutdown)


def check_surveys(links: Iterable[ServingLink]) -> None:
    """Raises `SurveyError` if a link's survey could not be continued. It changes nothing."""
    for link in links:
        if learn := link.settings.learn:
            try:
                RecordingFolder(learn.survey).check(_binding_codebooks(link.model.selector))
            except (BeamvisError, OSError) as failure:
                raise SurveyError(f"link {link.name} would be served, but learn nothing: {failure}") from None


class Learner:
    """Saves one link's readings with their frames. An error ends the learning, and not the serving.

    Captures are saved on a thread, so that a slow disk holds up no link.
    """

    def __init__(
        self, link: ServingLink, folder: RecordingFolder, worker: Executor, check_station: bool = True
    ) -> None:
        self._link = link
        self._folder = folder
        self._worker = worker
        self._checks_station = check_station
        self._follower = Follower()
        self._saving: Future[None] | None = None
        self._has_stopped = False
        self._next_s = self._group_ends_s = -math.inf
        self._group = ""
        self._keep_codebooks(link.model.selector)

    def see(self) -> None:
        """Call it after each frame's decision."""
        if prediction := self._link.decider.prediction:
            self._follower.see(prediction.detections)

    def hear(self, reading: Reading) -> None:
        is_busy = self._saving and not self._saving.done()
        if self._has_stopped or is_busy or reading.taken_s < self._next_s or not self._is_instructive():
            return
        shots = {name: camera.shot for name, camera in self._link.cameras.items() if camera.shot}
        frames = {
            name: shot.pixels.copy()
            for name, shot in shots.items()
            if abs(reading.taken_s - shot.time_s) <= MAX_GAP_S and name not in self._link.lease.misfits
        }
        if frames:
            self._next_s = reading.taken_s + PAUSE_S
            selector, score = self._link.model.for_callers, self._follower.score
            headings_deg = headings_of(self._link.agents.values(), time.monotonic())
            learn = partial(self._learn, frames, reading, selector, score, time.time(), headings_deg)
            self._saving = self._worker.submit(learn)

    def _is_instructive(self) -> bool:
        """Whether a capture now would be useful: nobody nears the path, and no look-alike is in view."""
        prediction = self._link.decider.prediction
        if self._link.decider.blockage or not prediction:
            return False
        return not has_look_alikes(prediction.detections)

    def _learn(
        self,
        frames: Mapping[str, Frame],
        reading: Reading,
        selector: Selector,
        score: TrackScore,
        time_s: float,
        headings_deg: Mapping[End, float],
    ) -> None:
        """Saves the capture if its frames show the station that was measured. It runs on the worker."""
        try:
            observation = selector.observe(frames)
            if not shows_one_station(selector, observation):
                return
            if self._checks_station:
                agrees = agrees_with_model(selector, observation, reading)
                if agrees is not None:
                    score.add(agrees)
                if agrees is False or not score.is_confirmed:
                    return
            self._keep_codebooks(selector)  # A reloaded bundle may have other codebooks.
            usable = {camera: frames[camera] for camera in observation.cameras}
            self._folder.add(usable, reading, self._group_at(time_s), time_s, headings_deg)
        except ViewError:
            return
        except Exception as failure:  # Nothing awaits this thread, so its errors must be logged here.
            self._has_stopped = True
            log.warning("link %s learns no more, and goes on serving: %s", self._link.name, failure)

    def _group_at(self, time_s: float) -> str:
        if time_s > self._group_ends_s:
            self._group, self._group_ends_s = f"from-{self._folder.next_name}", time_s + GROUP_S
        return self._group

    def _keep_codebooks(self, selector: Selector) -> None:
        for end, codebook in _binding_codebooks(selector).items():
            self._folder.keep_codebook(end, codebook)


def _binding_codebooks(selector: Selector) -> dict[End, Codebook]:
    """The bundle's codebooks that the survey must share: those with weights or angles.

    A codebook of bare numbers lists only the beams that training met, and a new place may bring another.
    """
    return {
        end: codebook
        for end, codebook in selector.site.codebooks.items()
        if any(beam.weights or beam.azimuth_deg is not None for beam in codebook.beams)
    }
