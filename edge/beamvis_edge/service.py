"""`beamvis.v1.BeamService`: the calls, their limits, and who may make them."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NoReturn, TypeAlias

import grpc
from grpc import StatusCode

from beamvis.errors import FrameError
from beamvis.images import decode_image
from beamvis.prediction import Candidate, End
from beamvis_edge.lifetime import idle_worker
from beamvis_edge.link import Link
from beamvis_edge.messages import END_CODES, microseconds, pair_of
from beamvis_edge.model import Model
from beamvis_edge.pace import SHORTEST_LEASE_S
from beamvis_edge.seat import Seat, printable
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_WATCHERS = 256
MAX_PENDING_PREDICTIONS = 4
MAX_PIXELS = 24_000_000
HEARTBEAT_S = 1.0
SILENCE_S = 3.0

Context: TypeAlias = grpc.aio.ServicerContext
log = logging.getLogger(__name__)


class Service:
    def __init__(self, links: Mapping[str, Link], check_certificates: bool) -> None:
        self._links, self._check_certificates = links, check_certificates
        self._predictor = idle_worker("predict")
        self._pending = self.watchers = 0

    async def GetInfo(self, request: pb.GetInfoRequest, context: Context) -> pb.GetInfoResponse:
        return pb.GetInfoResponse(version=version("beamvis"), links=map(_describe, self._links.values()))

    async def GetCodebook(self, request: pb.GetCodebookRequest, context: Context) -> pb.GetCodebookResponse:
        link = await self._link(request.link, context)
        end = await _steering_end(link, request.end, context)
        return pb.GetCodebookResponse(codebook=link.offers[end])

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        link = await self._link(request.link, context)
        if not link.model:
            await _refuse(context, StatusCode.FAILED_PRECONDITION, "the daemon is recording a survey")
        if self._pending >= MAX_PENDING_PREDICTIONS:
            await _refuse(
                context, StatusCode.RESOURCE_EXHAUSTED, f"{self._pending} calls are pending; try again"
            )
        self._pending += 1
        try:
            work = asyncio.get_running_loop().run_in_executor(self._predictor, _predict, link.model, request)
            return pb.PredictResponse(decision=await work)
        except FrameError as error:
            await _refuse(context, StatusCode.INVALID_ARGUMENT, printable(str(error)))
        finally:
            self._pending -= 1

    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:
        link = await self._link(request.link, context)
        if self.watchers >= MAX_WATCHERS:
            await _refuse(context, StatusCode.RESOURCE_EXHAUSTED, f"{MAX_WATCHERS} streams are already open")
        self.watchers += 1
        try:
            with link.watching() as changed:
                while True:
                    changed.clear()
                    heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, changed.set)
                    await context.write(pb.WatchResponse(decision=link.stamped(None)))
                    await changed.wait()
                    heartbeat.cancel()
        finally:
            self.watchers -= 1

    async def Steer(self, requests: object, context: Context) -> None:
        first = await _next_request(context)
        if not (first and first.HasField("hello")):
            await _refuse(context, StatusCode.INVALID_ARGUMENT, "expected Hello first")
        link = await self._link(first.hello.link, context)
        end = await _steering_end(link, first.hello.end, context)
        needed = f"beamvis://{link.name}/{end}"
        if self._check_certificates and needed.encode() not in (context.peer_identities() or ()):
            await _refuse(
                context, StatusCode.PERMISSION_DENIED, f"the certificate lacks the URI name {needed}"
            )
        if end in link.seats:
            await _refuse(
                context, StatusCode.ALREADY_EXISTS, f"{link.name}/{end} has the agent {link.seats[end].name}"
            )
        link.seats[end] = seat = Seat(end, printable(first.hello.name), first.hello, time.monotonic())
        log.info("link %s: agent %s took %s", link.name, seat.name, end)
        sending = asyncio.create_task(_speak_to_agent(link, seat, context))
        try:
            await _hear_agent(link, seat, context)
        finally:
            sending.cancel()
            seat.leave()
            del link.seats[end]
            link.review()
            log.info("link %s: agent %s left %s", link.name, seat.name, end)

    async def _link(self, name: str, context: Context) -> Link:
        if name not in self._links:
            message = f"expected a link among {list(self._links)}, found {printable(name)!r}"
            await _refuse(context, StatusCode.NOT_FOUND, message)
        return self._links[name]


async def _refuse(context: Context, code: StatusCode, message: str) -> NoReturn:
    await context.abort(code, message)
    raise AssertionError("abort raises")


async def _steering_end(link: Link, code: pb.End, context: Context) -> End:
    ends = list(link.offers)
    if not (end := next((end for end in ends if END_CODES[end] == code), None)):
        await _refuse(context, StatusCode.INVALID_ARGUMENT, f"expected an end that steers, among {ends}")
    return end


async def _next_request(context: Context) -> Any:
    """The agent's next message, or `None` once it has closed its side."""
    try:
        request = await asyncio.wait_for(context.read(), SILENCE_S)
    except asyncio.TimeoutError:
        await _refuse(context, StatusCode.DEADLINE_EXCEEDED, f"nothing came for {SILENCE_S:g} s")
    return None if request is grpc.aio.EOF else request


async def _hear_agent(link: Link, seat: Seat, context: Context) -> None:
    while request := await _next_request(context):
        kind = request.WhichOneof("kind")
        await _steering_end(link, END_CODES[seat.end], context)  # a new bundle may not steer it
        if kind == "confirm":
            if request.confirm.codebook_id != seat.offered:
                message = f"{link.name}/{seat.end} has the codebook {seat.offered}, and the agent has another"
                log.warning("%s", message)
                await _refuse(context, StatusCode.FAILED_PRECONDITION, message)
            seat.confirmed = seat.offered
            seat.wake.set()
        elif kind == "report" and seat.confirmed is not None:
            if request.report.fault and not seat.fault:
                log.warning("link %s: %s reports: %s", link.name, seat.end, printable(request.report.fault))
            link.hear(seat, request.report)
        elif kind == "measurement":
            seat.answer(request.measurement)
        elif kind:
            await _refuse(context, StatusCode.INVALID_ARGUMENT, f"{kind} is out of order")


async def _speak_to_agent(link: Link, seat: Seat, context: Context) -> None:
    with suppress(grpc.aio.BaseError):  # the reader sees it too
        while (codebook := link.offers.get(seat.end)) is not None:
            seat.wake.clear()
            if seat.offered != codebook.id:
                seat.offered = codebook.id
                shortest_lease_s = link.set_lease_s or SHORTEST_LEASE_S
                interval_us = microseconds(min(shortest_lease_s / 3, SILENCE_S / 4))
                await context.write(
                    pb.SteerResponse(offer=pb.Offer(codebook=codebook, report_interval_us=interval_us))
                )
            elif seat.confirmed == codebook.id:
                await context.write(pb.SteerResponse(decision=link.stamped(seat)))
                if question := seat.question:
                    seat.question = None
                    await context.write(pb.SteerResponse(measure=question))
            await seat.wake.wait()


def _predict(model: Model, request: pb.PredictRequest) -> pb.Decision:
    selector = model.for_callers
    only = selector.cameras[0] if len(selector.cameras) == 1 else ""
    names = [frame.camera or only for frame in request.frames]
    if len(set(names)) < len(names) or not set(names) <= set(selector.cameras):
        raise FrameError(
            f"expected at most one frame from each of {list(selector.cameras)}, found {names[:9]}"
        )
    frames = {name: decode_image(f.image, MAX_PIXELS) for name, f in zip(names, request.frames, strict=True)}
    current = Candidate(*pair_of(request.current), 1) if request.HasField("current") else None
    return model.packer.pack(selector.predict(frames, current=current))


def _describe(link: Link) -> pb.LinkInfo:
    info = pb.LinkInfo(
        name=link.name,
        bundle_id=link.model.identity if link.model else "",
        lease_us=microseconds(link.lease_s),
    )
    for name, camera in link.cameras.items():
        height, width = camera.shot.pixels.shape[:2] if camera.shot else (0, 0)
        info.cameras.add(name=name, live=camera.shot is not None, width=width, height=height)
    for end, codebook in link.offers.items():
        agent, beam = (seat.name, seat.applied_beam) if (seat := link.seats.get(end)) else (None, None)
        info.ends.add(end=END_CODES[end], codebook_id=codebook.id, agent=agent, applied_beam=beam)
    return info
