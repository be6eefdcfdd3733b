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
    ("grpc.use_local_subchannel_pool", 1),  # so that a new client is a new connection
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
]


class DaemonError(BeamvisError):
    """A call that the daemon refused or did not answer. `code` is its gRPC status."""

    def __init__(self, address: str, failure: grpc.aio.AioRpcError) -> None:
        self.code: grpc.StatusCode = failure.code()
        place = f"no daemon answers at {address}" if self.code is grpc.StatusCode.UNAVAILABLE else address
        super().__init__(f"{place}: {self.code.name}: {failure.details()}")


class Client:
    """Use as `async with Client(address) as client`. Decisions are the protocol's own messages."""

    def __init__(self, address: str = DEFAULT_ADDRESS, tls: Tls | None = None) -> None:
        self.address = address
        if tls:
            files = (path.read_bytes() for path in (tls.authority, tls.key, tls.certificate))
            self._channel = grpc.aio.secure_channel(
                address, grpc.ssl_channel_credentials(*files), CHANNEL_OPTIONS
            )
        else:
            self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
        self.stub: Any = BeamServiceStub(self._channel)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns gRPC's errors into `DaemonError`."""
        try:
            yield
        except grpc.aio.AioRpcError as failure:
            raise DaemonError(self.address, failure) from None

    async def info(self) -> pb.GetInfoResponse:
        with self.explained():
            info: pb.GetInfoResponse = await self.stub.GetInfo(pb.GetInfoRequest(), timeout=TIMEOUT_S)
            return info

    async def codebook(self, link: str, end: End) -> Codebook:
        with self.explained():
            request = pb.GetCodebookRequest(link=link, end=END_CODES[end])
            return unpack_codebook((await self.stub.GetCodebook(request, timeout=TIMEOUT_S)).codebook)

    async def predict(self, link: str, images: Mapping[str, bytes]) -> pb.Decision:
        """A decision for the contents of image files, by camera name."""
        with self.explained():
            frames = [pb.Frame(camera=camera, image=image) for camera, image in images.items()]
            response: pb.PredictResponse = await self.stub.Predict(
                pb.PredictRequest(link=link, frames=frames), timeout=TIMEOUT_S
            )
            return response.decision

    async def watch_station(self, station: str) -> AsyncIterator[pb.Choice]:
        """The present choice of its way, then changes and heartbeats."""
        with self.explained():
            async for response in self.stub.WatchStation(pb.WatchStationRequest(station=station)):
                yield response.choice

    async def watch(self, link: str) -> AsyncIterator[pb.Decision]:
        """The present decision, then changes and heartbeats."""
        with self.explained():
            async for response in self.stub.Watch(pb.WatchRequest(link=link)):
                yield response.decision
