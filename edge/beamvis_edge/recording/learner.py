"""Adding what a serving link's free radios measure, with its frames, to a survey."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

from beamvis.codebook import Codebook
from beamvis.images import Frame
from beamvis.prediction import End
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.views import ViewError

PAUSE_S = 0.9  # between captures, so that audits a second apart all count. Closer ones show the same place
MAX_GAP_S = 0.1  # between a frame's arrival and its reading, as `record` has by default
GROUP_S = 60.0

log = logging.getLogger(__name__)


@asynccontextmanager
async def learning(links: Iterable[ServingLink]) -> AsyncIterator[None]:
    """For those whose settings ask for it. A survey that cannot be continued is an error at once."""
    with ExitStack() as folders, ThreadPoolExecutor(1, "learn") as worker:
        for link in links:
            if learn := link.settings.learn:
                folder = folders.enter_context(RecordingFolder(learn.survey, learn.max_mb))
                link.reading_listeners.append(Learner(link, folder, worker).hear)
                log.info("link %s adds frames to %s, up to %g MB", link.name, learn.survey, learn.max_mb)
        yield
        await asyncio.to_thread(worker.shutdown)


class Learner:
    """Saving has a thread, so a slow disk holds up no link. Whatever goes wrong ends only the learning."""

    def __init__(self, link: ServingLink, folder: RecordingFolder, worker: Executor) -> None:
        self._link = link
        self._folder = folder
        self._worker = worker
        self._saving: Future[None] | None = None
        self._has_stopped = False
        self._next_s = self._group_ends_s = -math.inf
        self._group = ""
        self._keep_codebooks(link.model.selector.site.codebooks)

    def hear(self, reading: Reading) -> None:
        is_busy = self._saving and not self._saving.done()
        if self._has_stopped or is_busy or reading.taken_s < self._next_s or not self._is_instructive():
            return
        shots = {name: camera.shot for name, camera in self._link.cameras.items() if camera.shot}
        frames = {
            name: shot.pixels.copy()
            for name, shot in shots.items()
            if abs(reading.taken_s - shot.time_s) <= MAX_GAP_S
        }
        if frames:
            self._next_s = reading.taken_s + PAUSE_S
            codebooks = self._link.model.selector.site.codebooks
            self._saving = self._worker.submit(self._save, frames, reading, codebooks, time.time())

    def _is_instructive(self) -> bool:
        """Not with somebody in the way; nor among look-alikes, since a survey is of one station."""
        link = self._link
        if link.decider.blockage or not (prediction := link.decider.prediction):
            return False
        sightings = [(detection.camera, detection.device) for detection in prediction.detections]
        named = [sighting for sighting in sightings if sighting[1]]
        return len(set(named)) == len(named)

    def _save(
        self, frames: Mapping[str, Frame], reading: Reading, codebooks: Mapping[End, Codebook], time_s: float
    ) -> None:
        if time_s > self._group_ends_s:
            self._group, self._group_ends_s = f"from-{self._folder.next_name}", time_s + GROUP_S
        try:
            self._keep_codebooks(codebooks)  # a new bundle may have others
            self._folder.add(frames, reading, self._group, time_s)
        except ViewError:
            return
        except Exception as failure:  # nobody awaits this thread
            self._stop(str(failure))

    def _keep_codebooks(self, codebooks: Mapping[End, Codebook]) -> None:
        """One of bare numbers lists only the beams that the survey met, and a new place may bring another."""
        for end, codebook in codebooks.items():
            if any(beam.weights or beam.azimuth_deg is not None for beam in codebook.beams):
                self._folder.keep_codebook(end, codebook)

    def _stop(self, cause: str) -> None:
        self._has_stopped = True
        log.warning("link %s learns no more, and goes on serving: %s", self._link.name, cause)
