"""The daemon's side of `Route`: one agent that moves a station's traffic."""

import asyncio
import logging
import time
from contextlib import suppress

import grpc
from grpc import StatusCode

from beamvis_edge.daemon.station import Router, Station
from beamvis_edge.daemon.streams import Context, next_request, refuse, unless_silent
from beamvis_edge.messages import printable
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_ROUTERS = 8

log = logging.getLogger(__name__)


async def serve_router(station: Station, first: pb.RouteRequest, context: Context) -> None:
    if unknown := [way for way in first.ways if way not in station.settings.ways]:
        message = f"expected ways among {station.settings.ways}, found {printable(unknown[0])!r}"
        await refuse(context, StatusCode.INVALID_ARGUMENT, message)
    if len(station.routers) >= MAX_ROUTERS:
        await refuse(
            context, StatusCode.RESOURCE_EXHAUSTED, f"{station.name} has {MAX_ROUTERS} agents already"
        )

    router = Router(pb.RouterInfo(name=printable(first.name)))
    _hear(router, first)
    station.routers.append(router)
    log.info("station %s: agent %s joined", station.name, router.info.name)
    with station.watchers.watching() as has_news:
        sending = asyncio.create_task(_keep_speaking(station, router, has_news, context))
        try:
            await unless_silent(_keep_hearing(router, has_news, context), lambda: router.heard_s, context)
        finally:
            sending.cancel()
            station.routers.remove(router)
            log.info("station %s: agent %s left", station.name, router.info.name)


def _hear(router: Router, request: pb.RouteRequest) -> None:
    router.stamp_us, router.heard_s = request.stamp_us, time.monotonic()
    router.info.applied_way, router.info.fault = printable(request.applied_way), printable(request.fault)


async def _keep_hearing(router: Router, has_news: asyncio.Event, context: Context) -> None:
    while request := await next_request(context):
        _hear(router, request)
        has_news.set()


async def _keep_speaking(station: Station, router: Router, has_news: asyncio.Event, context: Context) -> None:
    with suppress(grpc.aio.BaseError):  # The task that reads the stream gets the same error.
        while True:
            has_news.clear()
            await context.write(pb.RouteResponse(choice=station.choice(router)))
            await has_news.wait()
