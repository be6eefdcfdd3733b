"""The daemon that serves bundles: its links and their searches, their health, and reloading."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from beamvis.errors import BeamvisError
from beamvis_edge.daemon.live.serving_view import ServingView
from beamvis_edge.daemon.metrics import ServingCollector
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.trust import Trust
from beamvis_edge.daemon.search import Search
from beamvis_edge.daemon.server import Server, share_cameras
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings, LinkSettings
from beamvis_edge.lifetime import background
from beamvis_edge.summaries import describe_tally
from beamvis_edge.v1 import beam_service_pb2 as pb

HEALTH_INTERVAL_S = 0.1
SHADOW_REPORT_S = 60.0

log = logging.getLogger(__name__)


def share_searches(links: Mapping[str, LinkSettings]) -> dict[str, Search]:
    """Each link's. Those that would search the same frames in the same way get the same one."""
    cameras = share_cameras(links)
    groups: dict[object, list[str]] = defaultdict(list)
    for name, settings in links.items():
        groups[settings.search_key].append(name)
    searches: dict[str, Search] = {}
    for names in groups.values():
        first = names[0]
        search = Search(names, links[first], Model.load(first, links[first]), cameras[first])
        searches |= dict.fromkeys(names, search)
    return searches


class Daemon:
    def __init__(self, settings: DaemonSettings) -> None:
        """Loads the bundles, and opens nothing yet."""
        searches = share_searches(settings.links)
        self.links = {name: ServingLink(name, link, searches[name]) for name, link in settings.links.items()}
        self.server = Server(settings, [ServingView(link) for link in self.links.values()])
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.server.settings.metrics:
            self.server.collectors.append(ServingCollector(self.links))
        sweeps = (link.keep_sweeping() for link in self.links.values())
        async with self.server.running(), background(self._report_health(), self._report_shadows(), *sweeps):
            yield

    async def reload(self) -> None:
        """Read each bundle again. One that fails leaves the old one serving."""
        async with self._reloading:
            for search in dict.fromkeys(link.search for link in self.links.values()):
                links = [self.links[name] for name in search.links]
                try:
                    model = await asyncio.to_thread(Model.load, links[0].name, search.settings)
                except BeamvisError as error:
                    log.error("link %s keeps its old bundle: %s", ", ".join(search.links), error)
                    continue
                search.change_model(model)
                for link in links:
                    link.take_up_model()
                    log.info("link %s: serving bundle %s", link.name, model.identity[:16])

    async def _report_health(self) -> None:
        reported: dict[str, bool] = {}
        while True:
            for name, link in self.links.items():
                has_frames = link.lease.frame_s is not None or not link.cameras
                healthy = has_frames and link.controller.monitor.trust is not Trust.LOST
                if reported.get(name) != healthy:
                    reported[name] = healthy
                    await self.server.set_health(name, healthy)
            await asyncio.sleep(HEALTH_INTERVAL_S)

    async def _report_shadows(self) -> None:
        while True:
            await asyncio.sleep(SHADOW_REPORT_S)
            for name, link in self.links.items():
                if link.decision.control == pb.CONTROL_SHADOW:
                    log.info("link %s: %s", name, " ".join(describe_tally(link.tally.message())))
