"""A client of the daemon. It needs neither OpenCV nor an interpreter."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc

from beamvis.codebook import Codebook
from beamvis.errors import BeamvisError
from beamvis.prediction import End
from beamvis_edge.address import DEFAULT_ADDRESS
from beamvis_edge.config import Tls
from beamvis_edge.messages import END_CODES, MAX_MESSAGE_BYTES, unpack_codebook
from beamvis_edge.v1 import beam_service_pb2 as pb
from beamvis_edge.v1.beam_service_pb2_grpc import BeamServiceStub

TIMEOUT_S = 10.0
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # Each client then has a connection of its own.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
]


class DaemonError(BeamvisError):
    """A call that the daemon refused or did not answer. `code` is its gRPC status."""

    def __init__(self, address: str, failure: grpc.aio.AioRpcError) -> None:
        self.code: grpc.StatusCode = failure.code()
        """The gRPC status code of the call that failed."""
        place = f"no daemon answers at {address}" if self.code is grpc.StatusCode.UNAVAILABLE else address
        super().__init__(f"{place}: {self.code.name}: {failure.details()}")


class Client:
    """An asyncio client of the daemon's gRPC service. Use it as `async with Client(address) as client`.

    Its results are the protocol's own messages, whose fields beam_service.proto describes. It connects at the
    first call, and ignores any proxy in the environment. A call that is not a stream times out after 10 s.

    Args:
        address: The daemon's HOST:PORT, with an IPv6 address in brackets.
        tls: The certificates for mutual TLS. Without them the connection is not encrypted.
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, tls: Tls | None = None) -> None:
        self.address = address
        """The daemon's HOST:PORT."""
        if tls:
            files = (path.read_bytes() for path in (tls.authority, tls.key, tls.certificate))
            self._channel = grpc.aio.secure_channel(
                address, grpc.ssl_channel_credentials(*files), CHANNEL_OPTIONS
            )
        else:
            self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        self.stub: Any = BeamServiceStub(self._channel)
        """The generated gRPC stub, for the calls that have no method here."""

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """A context manager for calls through `stub`, which gives their errors a readable message.

        Raises:
            DaemonError: A gRPC call in the block failed.
        """
        try:
            yield
        except grpc.aio.AioRpcError as failure:
            raise DaemonError(self.address, failure) from None

    async def info(self) -> pb.GetInfoResponse:
        """Ask the daemon what it serves.

        Returns:
            A description of its links and stations, with their present state.

        Raises:
            DaemonError: The daemon refused the call, or did not answer.
        """
        with self.explained():
            info: pb.GetInfoResponse = await self.stub.GetInfo(pb.GetInfoRequest(), timeout=TIMEOUT_S)
            return info

    async def codebook(self, link: str, end: End) -> Codebook:
        """Fetch the beams that a link's bundle has for one end.

        Args:
            link: The link's name in the daemon's settings.
            end: "tx" or "rx".

        Returns:
            The beams' numbers, with any directions in degrees and any weights.

        Raises:
            DaemonError: The daemon has no such link or codebook, refused the call, or did not answer.
        """
        with self.explained():
            request = pb.GetCodebookRequest(link=link, end=END_CODES[end])
            return unpack_codebook((await self.stub.GetCodebook(request, timeout=TIMEOUT_S)).codebook)

    async def predict(self, link: str, images: Mapping[str, bytes]) -> pb.Decision:
        """Have the daemon choose beams for pictures of your own. No radio is steered by the result.

        Args:
            link: The name of the link whose bundle is to answer.
            images: The contents of an image file, such as a JPEG or a PNG, by camera name. The whole request
                may have 16 MiB.

        Returns:
            A decision with its candidates, best first; or with none, and the `reason` why it declined.

        Raises:
            DaemonError: The link, a camera or a picture is not valid; or the daemon refused or did not
                answer.
        """
        with self.explained():
            frames = [pb.Frame(camera=camera, image=image) for camera, image in images.items()]
            response: pb.PredictResponse = await self.stub.Predict(
                pb.PredictRequest(link=link, frames=frames), timeout=TIMEOUT_S
            )
            return response.decision

    async def watch_station(self, station: str) -> AsyncIterator[pb.Choice]:
        """Follow the hand-over of a station, with `async for`.

        Args:
            station: The station's name in the daemon's settings.

        Yields:
            The present choice of the link or backup that carries its traffic, and then changes and
            heartbeats.

        Raises:
            DaemonError: The daemon has no such station or refused the call, or the connection failed.
        """
        with self.explained():
            async for response in self.stub.WatchStation(pb.WatchStationRequest(station=station)):
                yield response.choice

    async def watch(self, link: str) -> AsyncIterator[pb.Decision]:
        """Follow a link's decisions, with `async for`. Only an agent may steer a radio by them.

        Args:
            link: The link's name in the daemon's settings.

        Yields:
            The present decision, and then changes and heartbeats.

        Raises:
            DaemonError: The daemon has no such link or refused the call, or the connection failed.
        """
        with self.explained():
            async for response in self.stub.Watch(pb.WatchRequest(link=link)):
                yield response.decision
