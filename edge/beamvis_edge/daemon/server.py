"""What serving and recording share: the gRPC server, metrics, the live view and the cameras' processes."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import cv2
import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client.registry import Collector

from beamvis_edge.cameras.camera import Camera
from beamvis_edge.config import SettingsError, Tls
from beamvis_edge.daemon.beam_service import Service
from beamvis_edge.daemon.health import Health
from beamvis_edge.daemon.live.link_view import LinkView
from beamvis_edge.daemon.live.server import serve_view
from beamvis_edge.daemon.metrics import LinkCollector, serve_metrics
from beamvis_edge.daemon.settings import DaemonSettings, LinkSettings
from beamvis_edge.daemon.station import Station
from beamvis_edge.lifetime import background
from beamvis_edge.messages import MAX_MESSAGE_BYTES
from beamvis_edge.v1 import beam_service_pb2 as pb
from beamvis_edge.v1.beam_service_pb2_grpc import add_BeamServiceServicer_to_server

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["BeamService"].full_name
MAX_CALLS = 1024
SERVER_OPTIONS = [
    ("grpc.so_reuseport", 0),  # Otherwise a second daemon could share the port, and take half the agents.
    ("grpc.max_concurrent_streams", MAX_CALLS // 2),  # One connection must leave room for others.
    ("grpc.keepalive_time_ms", 10_000),  # Pings free the streams of watchers that have vanished.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
]
MAX_HEALTH_MESSAGE_BYTES = 1024

log = logging.getLogger(__name__)


def share_cameras(links: Mapping[str, LinkSettings]) -> dict[str, dict[str, Camera]]:
    """Each link's cameras by their names. Links that have the same source get the same `Camera`."""
    by_source: dict[str, Camera] = {}
    return {
        link: {
            name: by_source.setdefault(camera.key, Camera(f"{link}/{name}", camera))
            for name, camera in settings.cameras.items()
        }
        for link, settings in links.items()
    }


class Server:
    def __init__(self, settings: DaemonSettings, views: Sequence[LinkView]) -> None:
        """Prepare to serve the links of these views. Nothing is opened until `running`."""
        self.settings = settings
        self.address = settings.listen
        """The gRPC address. Once the server runs, a port of 0 is replaced by the real one."""
        self.view_url = ""
        self._views = views
        self._links = {view.link.name: view.link for view in views}
        self.stations: Mapping[str, Station] = {}
        self.collectors: list[Collector] = [LinkCollector(self._links)]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        settings = self.settings
        cv2.setNumThreads(1)  # The images are too small to gain from OpenCV's threads.
        server = _make_server(MAX_MESSAGE_BYTES)
        self.health = Health()
        add_BeamServiceServicer_to_server(
            Service(self._links, self.stations, check_certificates=bool(settings.tls)), server
        )
        health_pb2_grpc.add_HealthServicer_to_server(self.health, server)
        reflection.enable_server_reflection(
            [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        host, _, _ = self.address.rpartition(":")
        self.address = f"{host}:{_bind(server, self.address, settings.tls)}"
        async with AsyncExitStack() as stack:
            await server.start()
            stack.push_async_callback(server.stop, grace=None)
            await self.health.report(SERVICE_NAME, True)
            if settings.health:
                await stack.enter_async_context(self._serving_health_alone(settings.health))
            if settings.metrics:
                stack.enter_context(serve_metrics(settings.metrics, settings.tls, self.collectors))
            if settings.view:
                self.view_url = await stack.enter_async_context(serve_view(settings.view, self._views))
                log.info("the live view is at %s", self.view_url)
            cameras = {camera for link in self._links.values() for camera in link.cameras.values()}
            await stack.enter_async_context(background(*(camera.run() for camera in cameras)))
            log.info("serving %s on %s", ", ".join(self._links), self.address)
            yield

    @asynccontextmanager
    async def _serving_health_alone(self, address: str) -> AsyncIterator[None]:
        server = _make_server(MAX_HEALTH_MESSAGE_BYTES)
        health_pb2_grpc.add_HealthServicer_to_server(self.health, server)
        _bind(server, address, tls=None)
        await server.start()
        try:
            yield
        finally:
            await server.stop(grace=None)


def _make_server(max_message_bytes: int) -> grpc.aio.Server:
    options = [*SERVER_OPTIONS, ("grpc.max_receive_message_length", max_message_bytes)]
    return grpc.aio.server(options=options, maximum_concurrent_rpcs=MAX_CALLS)


def _bind(server: grpc.aio.Server, address: str, tls: Tls | None) -> int:
    """Listen on `address`, and return the port that was bound."""
    try:
        if not tls:
            return int(server.add_insecure_port(address))
        identity = tls.key.read_bytes(), tls.certificate.read_bytes()
        credentials = grpc.ssl_server_credentials(
            [identity], tls.authority.read_bytes(), require_client_auth=True
        )
        return int(server.add_secure_port(address, credentials))
    except RuntimeError:
        raise SettingsError(f"cannot listen on {address}; is another daemon running?") from None
