"""The daemon that serves bundles: its links, their audits and health, and reloading."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from beamvis.errors import BeamvisError
from beamvis_edge.daemon.metrics import ServingCollector
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.trust import Trust
from beamvis_edge.daemon.server import Server, share_cameras
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background

HEALTH_INTERVAL_S = 0.1

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, settings: DaemonSettings) -> None:
        """Loads the bundles, and opens nothing yet."""
        cameras = share_cameras(settings.links)
        self.links = {
            name: ServingLink(name, link, Model.load(name, link), cameras[name])
            for name, link in settings.links.items()
        }
        self.server = Server(settings, self.links)
        self._reloading = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.server.settings.metrics:
            self.server.collectors.append(ServingCollector(self.links))
        audits = (link.keep_auditing() for link in self.links.values())
        async with self.server.running(), background(self._report_health(), *audits):
            yield

    async def reload(self) -> None:
        """Read each link's bundle again. One that fails leaves the old one serving."""
        async with self._reloading:
            for link in self.links.values():
                try:
                    link.change_model(await asyncio.to_thread(Model.load, link.name, link.settings))
                    log.info("link %s: serving bundle %s", link.name, link.model.identity[:16])
                except BeamvisError as error:
                    log.error("link %s keeps its old bundle: %s", link.name, error)

    async def _report_health(self) -> None:
        reported: dict[str, bool] = {}
        while True:
            for name, link in self.links.items():
                has_frames = link.decider.frame_s is not None or not link.cameras
                healthy = has_frames and link.controller.monitor.trust is not Trust.LOST
                if reported.get(name) != healthy:
                    reported[name] = healthy
                    await self.server.set_health(name, healthy)
            await asyncio.sleep(HEALTH_INTERVAL_S)
