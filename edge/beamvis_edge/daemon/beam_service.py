"""`beamvis.v1.BeamService`: the calls, their limits, and who may make them."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version

import grpc
from grpc import StatusCode

from beamvis.errors import FrameError
from beamvis.prediction import PEER, End
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.link import Link, NoBundleError
from beamvis_edge.daemon.route_stream import serve_router
from beamvis_edge.daemon.station import Station
from beamvis_edge.daemon.streams import (
    SILENCE_S,
    Context,
    first_request,
    lacks_name,
    next_request,
    refuse,
    unless_silent,
)
from beamvis_edge.daemon.watchers import Watchers
from beamvis_edge.lifetime import idle_worker
from beamvis_edge.messages import END_CODES, microseconds, printable
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_WATCHERS = 256
MAX_PENDING_PREDICTIONS = 4
HEARTBEAT_S = 1.0
REPORTS_IN_A_LEASE = 1.5
MAX_REPORT_INTERVAL_S = SILENCE_S / 4

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self, links: Mapping[str, Link], stations: Mapping[str, Station], check_certificates: bool
    ) -> None:
        self._links, self._stations, self._check_certificates = links, stations, check_certificates
        self._predictor = idle_worker("predict")
        self._pending = self.watchers = 0

    async def GetInfo(self, request: pb.GetInfoRequest, context: Context) -> pb.GetInfoResponse:
        links, stations = map(_describe, self._links.values()), map(Station.info, self._stations.values())
        return pb.GetInfoResponse(version=version("beamvis"), links=links, stations=stations)

    async def GetCodebook(self, request: pb.GetCodebookRequest, context: Context) -> pb.GetCodebookResponse:
        link = await self._link(request.link, context)
        end = await _steering_end(link, request.end, context)
        return pb.GetCodebookResponse(codebook=link.offers[end])

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        link = await self._link(request.link, context)
        if self._pending >= MAX_PENDING_PREDICTIONS:
            await refuse(
                context, StatusCode.RESOURCE_EXHAUSTED, f"{self._pending} calls are pending; try again"
            )
        self._pending += 1
        try:
            work = asyncio.get_running_loop().run_in_executor(self._predictor, link.predict, request)
            return pb.PredictResponse(decision=await work)
        except NoBundleError as error:
            await refuse(context, StatusCode.FAILED_PRECONDITION, str(error))
        except FrameError as error:
            await refuse(context, StatusCode.INVALID_ARGUMENT, printable(str(error)))
        finally:
            self._pending -= 1

    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:
        link = await self._link(request.link, context)
        await self._watch(link.watchers, lambda: pb.WatchResponse(decision=link.stamped(None)), context)

    async def WatchStation(self, request: pb.WatchStationRequest, context: Context) -> None:
        station = await self._station(request.station, context)
        await self._watch(station.watchers, lambda: pb.WatchStationResponse(choice=station.choice()), context)

    async def Route(self, requests: object, context: Context) -> None:
        first = await first_request(context) or pb.RouteRequest()
        station = await self._station(first.station, context)
        if self._check_certificates and (message := lacks_name(context, f"beamvis://{station.name}/route")):
            await refuse(context, StatusCode.PERMISSION_DENIED, message)
        await serve_router(station, first, context)

    async def _watch(self, watchers: Watchers, response: Callable[[], object], context: Context) -> None:
        if self.watchers >= MAX_WATCHERS:
            await refuse(context, StatusCode.RESOURCE_EXHAUSTED, f"{MAX_WATCHERS} streams are already open")
        self.watchers += 1
        try:
            with watchers.watching() as changed:
                while True:
                    changed.clear()
                    heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_S, changed.set)
                    await context.write(response())
                    await changed.wait()
                    heartbeat.cancel()
        finally:
            self.watchers -= 1

    async def Steer(self, requests: object, context: Context) -> None:
        first = await first_request(context)
        if not (first and first.HasField("hello")):
            await refuse(context, StatusCode.INVALID_ARGUMENT, "expected Hello first")
        link = await self._link(first.hello.link, context)
        end = await _steering_end(link, first.hello.end, context)
        if self._check_certificates and (message := lacks_name(context, f"beamvis://{link.name}/{end}")):
            if end not in link.agents:
                link.refusals[end] = message
            await refuse(context, StatusCode.PERMISSION_DENIED, message)
        if end in link.agents:
            await refuse(
                context, StatusCode.ALREADY_EXISTS, f"{link.name}/{end} has the agent {link.agents[end].name}"
            )
        link.agents[end] = agent = AgentSession(end, first.hello, time.monotonic())
        log.info("link %s: agent %s took %s", link.name, agent.name, end)
        sending = asyncio.create_task(_speak_to_agent(link, agent, context))
        try:
            await unless_silent(_hear_agent(link, agent, context), lambda: agent.spoke_s, context)
        finally:
            sending.cancel()
            link.leave(agent)
            log.info("link %s: agent %s left %s", link.name, agent.name, end)

    async def _link(self, name: str, context: Context) -> Link:
        if name not in self._links:
            message = f"expected a link among {list(self._links)}, found {printable(name)!r}"
            await refuse(context, StatusCode.NOT_FOUND, message)
        return self._links[name]

    async def _station(self, name: str, context: Context) -> Station:
        if name not in self._stations:
            message = f"expected a station among {list(self._stations)}, found {printable(name)!r}"
            await refuse(context, StatusCode.NOT_FOUND, message)
        return self._stations[name]


async def _steering_end(link: Link, code: pb.End, context: Context) -> End:
    ends = list(link.offers)
    if not (end := next((end for end in ends if END_CODES[end] == code), None)):
        await refuse(context, StatusCode.INVALID_ARGUMENT, f"expected an end that steers, among {ends}")
    return end


async def _hear_agent(link: Link, agent: AgentSession, context: Context) -> None:
    """Handle the agent's messages until it closes its stream."""
    while request := await next_request(context):
        agent.spoke_s = time.monotonic()
        kind = request.WhichOneof("kind")
        await _steering_end(link, END_CODES[agent.end], context)  # A new bundle may no longer steer this end.
        if kind == "confirm":
            if request.confirm.codebook_id != agent.offered:
                message = (
                    f"{link.name}/{agent.end} has the codebook {agent.offered}, and the agent has another"
                )
                log.warning("%s", message)
                link.refusals[agent.end] = message
                await refuse(context, StatusCode.FAILED_PRECONDITION, message)
            link.refusals.pop(agent.end, None)
            agent.confirmed = agent.offered
            agent.has_news = True
            agent.wake.set()
        elif kind == "report" and agent.confirmed is not None:
            if request.report.fault and not agent.fault:
                log.warning("link %s: %s reports: %s", link.name, agent.end, printable(request.report.fault))
            link.hear(agent, request.report)
        elif kind == "measurement":
            agent.answer(request.measurement)
        elif kind:
            await refuse(context, StatusCode.INVALID_ARGUMENT, f"{kind} is out of order")


async def _speak_to_agent(link: Link, agent: AgentSession, context: Context) -> None:
    """Offer the agent its codebook and, once it has confirmed that, send it decisions and questions."""
    with suppress(grpc.aio.BaseError):  # The task that reads the stream gets the same error.
        while (codebook := link.offers.get(agent.end)) is not None:
            agent.wake.clear()
            if agent.offered != codebook.id:
                agent.offered = codebook.id
                interval_us = microseconds(
                    min(link.shortest_lease_s / REPORTS_IN_A_LEASE, MAX_REPORT_INTERVAL_S)
                )
                peer_beams = link.beams_of(PEER[agent.end])
                offer = pb.Offer(codebook=codebook, report_interval_us=interval_us, peer_beams=peer_beams)
                await context.write(pb.SteerResponse(offer=offer))
            elif agent.confirmed == codebook.id:
                if agent.has_news:
                    agent.has_news = False
                    await context.write(pb.SteerResponse(decision=link.stamped(agent)))
                while question := agent.next_question():
                    await context.write(question)
            await agent.wake.wait()


def _describe(link: Link) -> pb.LinkInfo:
    info = link.info()
    for name, camera in link.cameras.items():
        width, height = camera.size if camera.shot else (0, 0)
        info.cameras.add(name=name, live=camera.shot is not None, width=width, height=height)
    for end, codebook in link.offers.items():
        agent = link.agents.get(end)
        agent_name, beam = (agent.name, agent.applied_beam) if agent else (None, None)
        info.ends.add(end=END_CODES[end], codebook_id=codebook.id, agent=agent_name, applied_beam=beam)
    return info
