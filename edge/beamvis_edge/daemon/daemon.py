"""The daemon that serves bundles: its links and their searches, their health, and reloading."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from beamvis.vision.people.sharing import SharedWalkers
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.daemon.live.serving_view import ServingView
from beamvis_edge.daemon.metrics import ServingCollector, StationCollector
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.trust import Trust
from beamvis_edge.daemon.round_robin import RoundRobin
from beamvis_edge.daemon.search import FrameSearch
from beamvis_edge.daemon.server import Server, share_cameras
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings, LinkSettings
from beamvis_edge.daemon.station import Station
from beamvis_edge.lifetime import Job, background, restarting
from beamvis_edge.summaries import describe_tally
from beamvis_edge.v1 import beam_service_pb2 as pb

HEALTH_INTERVAL_S = 0.1
BUNDLE_INTERVAL_S = 1.0
SHADOW_REPORT_S = 60.0

log = logging.getLogger(__name__)


def share_searches(links: Mapping[str, LinkSettings]) -> dict[str, FrameSearch]:
    """Return each link's search. Links that would search the same frames in the same way share one."""
    cameras = share_cameras(links)
    groups: dict[object, list[str]] = defaultdict(list)
    for name, settings in links.items():
        groups[settings.search_key].append(name)
    searches: dict[str, FrameSearch] = {}
    for names in groups.values():
        first = names[0]
        search = FrameSearch(names, links[first], Model.load(first, links[first]), cameras[first])
        searches |= dict.fromkeys(names, search)
    return searches


def share_people(searches: Iterable[FrameSearch]) -> None:
    """Let the searches of one station's links share the people that they find.

    They are not shared between stations, since another station's search takes this station for a person.
    """
    by_camera: dict[Camera, SharedWalkers] = defaultdict(SharedWalkers)
    for search in searches:
        search.share_people({name: by_camera[camera] for name, camera in search.cameras.items()})


def file_state(path: Path | None) -> tuple[int, int, int] | None:
    """A fingerprint that changes when the file is written or replaced; `None` if there is no file.

    It follows symbolic links, since Kubernetes updates a ConfigMap by turning one.
    """
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status else None


class Daemon:
    def __init__(self, settings: DaemonSettings) -> None:
        """Load the bundles. Cameras and ports are not opened until `running`."""
        files = {name: file_state(link.bundle) for name, link in settings.links.items()}
        searches = share_searches(settings.links)
        self._files = {search: files[name] for name, search in searches.items()}
        """The state of each search's bundle, from just before it was read."""
        turns = RoundRobin(list(settings.links))
        self.links = {
            name: ServingLink(name, link, searches[name], turns) for name, link in settings.links.items()
        }
        self.stations = {name: Station(name, one, self.links) for name, one in settings.stations.items()}
        owners = {link: station for station in self.stations.values() for link in station.settings.links}
        views = [ServingView(link, owners.get(name)) for name, link in self.links.items()]
        self.server = Server(settings, views)
        self.server.stations = self.stations
        for station in settings.stations.values():
            share_people([searches[link] for link in station.links])
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.server.settings.metrics:
            self.server.collectors.extend([ServingCollector(self.links), StationCollector(self.stations)])
        async with self.server.running(), background(*self._jobs()):
            yield

    def _jobs(self) -> Iterator[Job]:
        yield restarting("watching the bundles", self._watch_bundles)
        yield from map(self._run_link_jobs, self.links.values())
        for name, station in self.stations.items():
            yield restarting(f"station {name}: choosing its way", station.keep_choosing)

    async def reload(self) -> None:
        """Read each bundle again."""
        for search in self._files:
            await self._reload(search)

    async def _watch_bundles(self) -> None:
        """Reload a changed bundle once it has stayed the same for an interval, so that its copy has ended."""
        before = dict(self._files)
        while True:
            await asyncio.sleep(BUNDLE_INTERVAL_S)
            for search in self._files:
                state = await asyncio.to_thread(file_state, search.settings.bundle)
                if state and state == before[search] != self._files[search]:
                    await self._reload(search)
                before[search] = state

    async def _reload(self, search: FrameSearch) -> None:
        """Load one search's bundle again. If that fails, the old bundle goes on serving."""
        async with self._reloading:
            self._files[search] = file_state(search.settings.bundle)
            try:
                model = await asyncio.to_thread(Model.load, search.links[0], search.settings)
            except Exception as error:
                log.error("link %s keeps its old bundle: %s", ", ".join(search.links), error)
                return
            search.change_model(model)
            for name in search.links:
                self.links[name].take_up_model()
                log.info("link %s: serving bundle %s", name, model.identity[:16])

    async def _run_link_jobs(self, link: ServingLink) -> None:
        """Run one link's background jobs. A job that fails is restarted, and disturbs no other."""
        await asyncio.gather(
            restarting(f"link {link.name}: measuring", link.keep_sweeping),
            restarting(f"link {link.name}: reporting its health", partial(self._report_health, link)),
            restarting(f"link {link.name}: reporting its gain", partial(_report_shadow, link)),
        )

    async def _report_health(self, link: ServingLink) -> None:
        reported = None
        while True:
            has_frames = link.lease.frame_s is not None or not link.cameras
            is_trusted = link.controller.monitor.trust is not Trust.LOST
            is_healthy = has_frames and is_trusted and not (link.failure or link.is_shed)
            if is_healthy != reported:
                reported = is_healthy
                await self.server.health.report(link.name, is_healthy)
            await asyncio.sleep(HEALTH_INTERVAL_S)


async def _report_shadow(link: ServingLink) -> None:
    while True:
        await asyncio.sleep(SHADOW_REPORT_S)
        if link.decision.control == pb.CONTROL_SHADOW:
            log.info("link %s: %s", link.name, " ".join(describe_tally(link.tally.message())))
