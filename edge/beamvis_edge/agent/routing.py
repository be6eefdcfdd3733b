"""The agent that moves a station's traffic. It keeps its leases, and is guarded, as a radio's agent is."""

import asyncio
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc

from beamvis.codebook import Weights
from beamvis_edge.agent.dialling import expiry_of, keep_dialling, run_agents
from beamvis_edge.agent.guard import GuardedRadio
from beamvis_edge.agent.steering import Steering
from beamvis_edge.client import Client
from beamvis_edge.config import Tls
from beamvis_edge.lifetime import background
from beamvis_edge.messages import microseconds
from beamvis_edge.radios import Radio
from beamvis_edge.switches import Switch
from beamvis_edge.v1 import beam_service_pb2 as pb

REPORT_S = 0.1


class SwitchAsRadio(Radio):
    """Wraps a switch as a radio, whose beam numbers are the indices of the switch's ways."""

    def __init__(self, open_switch: Callable[[], Switch]) -> None:
        super().__init__()
        self.switch = open_switch()

    def steer(self, beam: int, weights: Weights | None) -> None:
        self.switch.use(self.switch.ways[beam])

    def release(self) -> None:
        self.switch.release()


class RouteAgent:
    """Moves a station's traffic as the daemon chooses, for as long as each lease lasts."""

    def __init__(
        self, open_switch: Callable[[], Switch], station: str, address: str, tls: Tls | None = None
    ) -> None:
        """The guard's process calls `open_switch` too, so it must be picklable."""
        radio, self._guarded = SwitchAsRadio(open_switch), GuardedRadio(partial(SwitchAsRadio, open_switch))
        self._steering = Steering(radio, on_deadline=self._guarded.hear_deadline, failures_are_final=True)
        self._ways = list(radio.switch.ways)
        self._station, self._address, self._tls = station, address, tls

    async def run(self) -> None:
        """Runs until it is cancelled, and releases the traffic on every way out."""
        consequence = f"{self._station} is left to its own failover"
        dialling = keep_dialling(self._serve, self._steering, consequence)
        await run_agents([self._steering], [self._guarded], [dialling])

    async def _serve(self) -> None:
        async with Client(self._address, self._tls) as client:
            call = client.stub.Route()
            async with background(self._keep_reporting(call)):
                with client.explained():
                    while (response := await call.read()) is not grpc.aio.EOF:
                        self._follow(response.choice)

    def _follow(self, choice: pb.Choice) -> None:
        expiry_s = expiry_of(choice.lease)
        if choice.way in self._ways and expiry_s is not None:
            self._steering.want(self._ways.index(choice.way), expiry_s)
        else:
            self._steering.want(None)

    async def _keep_reporting(self, call: Any) -> None:
        """Report to the daemon at intervals. A write that fails ends this, and the reader learns why."""
        request = pb.RouteRequest(station=self._station, name=socket.gethostname(), ways=self._ways)
        try:
            while True:
                applied, request.fault = self._steering.state()
                request.applied_way = "" if applied is None else self._ways[applied]
                request.stamp_us = microseconds(time.monotonic())
                await call.write(request)
                await asyncio.sleep(REPORT_S)
        except (asyncio.InvalidStateError, grpc.RpcError):
            return
