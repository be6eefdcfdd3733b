"""The daemon: cameras, links and servers, put together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import cv2
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from beamvis.errors import BeamvisError
from beamvis_edge.audit import keep_auditing
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.config import SettingsError
from beamvis_edge.lifetime import background
from beamvis_edge.link import Link
from beamvis_edge.messages import MAX_MESSAGE_BYTES
from beamvis_edge.metrics import serve_metrics
from beamvis_edge.model import Model
from beamvis_edge.monitor import Trust
from beamvis_edge.served_link import ServedLink
from beamvis_edge.service import Service
from beamvis_edge.settings import DaemonSettings, LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb
from beamvis_edge.v1.beam_service_pb2_grpc import add_BeamServiceServicer_to_server

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["BeamService"].full_name
MAX_CALLS = 1024
HEALTH_INTERVAL_S = 0.1
SERVER_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second daemon would share the port, and half the agents
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 10_000),  # frees the streams of watchers that have vanished
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
]

log = logging.getLogger(__name__)


class Daemon:
    def __init__(
        self, settings: DaemonSettings, make_link: Callable[[str, LinkSettings, dict[str, Camera]], Link]
    ) -> None:
        """Opens nothing yet."""
        self.settings, self.address, self.view_url = settings, settings.listen, ""
        self.links: dict[str, Link] = {}
        self._cameras: dict[str, Camera] = {}
        self._reloading = asyncio.Lock()
        for name, link in settings.links.items():
            cameras = {
                label: self._cameras.setdefault(camera.key, Camera(f"{name}/{label}", camera))
                for label, camera in link.cameras.items()
            }
            self.links[name] = make_link(name, link, cameras)
        self._served = [link for link in self.links.values() if isinstance(link, ServedLink)]

    @classmethod
    def serving(cls, settings: DaemonSettings) -> "Daemon":
        """A daemon whose links have loaded their bundles."""
        return cls(
            settings, lambda name, link, cameras: ServedLink(name, link, Model.load(name, link), cameras)
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        cv2.setNumThreads(1)  # the windows are too small to share out
        server = grpc.aio.server(options=SERVER_OPTIONS, maximum_concurrent_rpcs=MAX_CALLS)
        add_BeamServiceServicer_to_server(Service(self.links, self.settings.tls is not None), server)
        health_pb2_grpc.add_HealthServicer_to_server(checks := health.aio.HealthServicer(), server)
        reflection.enable_server_reflection(
            [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        self.address = f"{self.address.rpartition(':')[0]}:{self._bind(server)}"
        async with AsyncExitStack() as stack:
            await server.start()
            stack.push_async_callback(server.stop, grace=None)
            if self.settings.metrics:
                stack.enter_context(serve_metrics(self.settings.metrics, self.settings.tls, self.links))
            if self.settings.view:
                from beamvis_edge.live import serve_view  # the web server is loaded only if it is wanted

                self.view_url = await stack.enter_async_context(serve_view(self.settings.view, self.links))
                log.info("the live view is at %s", self.view_url)
            jobs = [self._report_health(checks), *(camera.run() for camera in self._cameras.values())]
            await stack.enter_async_context(background(*jobs, *map(keep_auditing, self._served)))
            log.info("serving %s on %s", ", ".join(self.links), self.address)
            yield

    async def reload(self) -> None:
        """Read each link's bundle again. One that fails leaves the old one serving."""
        async with self._reloading:
            for link in self._served:
                try:
                    link.swap(await asyncio.to_thread(Model.load, link.name, link.settings))
                    log.info("link %s: serving bundle %s", link.name, link.model.identity[:16])
                except BeamvisError as error:
                    log.error("link %s keeps its old bundle: %s", link.name, error)

    def _bind(self, server: grpc.aio.Server) -> int:
        try:
            if not (tls := self.settings.tls):
                return int(server.add_insecure_port(self.address))
            identity = tls.key.read_bytes(), tls.certificate.read_bytes()
            credentials = grpc.ssl_server_credentials(
                [identity], tls.authority.read_bytes(), require_client_auth=True
            )
            return int(server.add_secure_port(self.address, credentials))
        except RuntimeError:
            raise SettingsError(f"cannot listen on {self.address}; is another daemon running?") from None

    async def _report_health(self, checks: health.aio.HealthServicer) -> None:
        states = health_pb2.HealthCheckResponse
        await checks.set(SERVICE_NAME, states.SERVING)
        reported: dict[str, bool] = {}
        while True:
            for link in self._served:
                healthy = (
                    link.frame_s is not None or not link.cameras
                ) and link.monitor.trust is not Trust.LOST
                if reported.get(link.name) != healthy:
                    reported[link.name] = healthy
                    await checks.set(link.name, states.SERVING if healthy else states.NOT_SERVING)
            await asyncio.sleep(HEALTH_INTERVAL_S)
