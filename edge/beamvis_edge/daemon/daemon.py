"""The daemon that serves bundles: its links and their searches, their health, and reloading."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from beamvis_edge.daemon.live.serving_view import ServingView
from beamvis_edge.daemon.metrics import ServingCollector
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.trust import Trust
from beamvis_edge.daemon.search import Search
from beamvis_edge.daemon.server import Server, share_cameras
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings, LinkSettings
from beamvis_edge.lifetime import background, restarting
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
        async with self.server.running(), background(*map(self._tend, self.links.values())):
            yield

    async def reload(self) -> None:
        """Read each bundle again. One that fails leaves the old one serving."""
        async with self._reloading:
            for search in dict.fromkeys(link.search for link in self.links.values()):
                links = [self.links[name] for name in search.links]
                try:
                    model = await asyncio.to_thread(Model.load, links[0].name, search.settings)
                except Exception as error:  # the other links must be reloaded all the same
                    log.error("link %s keeps its old bundle: %s", ", ".join(search.links), error)
                    continue
                search.change_model(model)
                for link in links:
                    link.take_up_model()
                    log.info("link %s: serving bundle %s", link.name, model.identity[:16])

    async def _tend(self, link: ServingLink) -> None:
        """Runs one link's background jobs. None of them ends the daemon, or another, by failing."""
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
            is_healthy = has_frames and is_trusted and not link.failure
            if is_healthy != reported:
                reported = is_healthy
                await self.server.health.report(link.name, is_healthy)
            await asyncio.sleep(HEALTH_INTERVAL_S)


async def _report_shadow(link: ServingLink) -> None:
    while True:
        await asyncio.sleep(SHADOW_REPORT_S)
        if link.decision.control == pb.CONTROL_SHADOW:
            log.info("link %s: %s", link.name, " ".join(describe_tally(link.tally.message())))
