"""The standard gRPC health service, with a limit on its streams."""

import grpc
from grpc_health.v1 import health, health_pb2

# This allows two for each link that a daemon may have, and is an eighth of a port's calls.
MAX_HEALTH_WATCHERS = 128


class Health(health.aio.HealthServicer):  # type: ignore[misc]
    """Limits `Watch` streams, since each holds one of the open calls that `Check` and agents also need."""

    def __init__(self) -> None:
        super().__init__()
        self._open_streams = 0

    async def report(self, service: str, is_healthy: bool) -> None:
        states = health_pb2.HealthCheckResponse
        await self.set(service, states.SERVING if is_healthy else states.NOT_SERVING)

    async def Watch(self, request: health_pb2.HealthCheckRequest, context: grpc.aio.ServicerContext) -> None:
        if self._open_streams >= MAX_HEALTH_WATCHERS:
            message = f"{MAX_HEALTH_WATCHERS} streams are already open"
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        self._open_streams += 1
        try:
            await super().Watch(request, context)
        finally:
            self._open_streams -= 1
