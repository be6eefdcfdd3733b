"""The agent: it dials the daemon, confirms the codebook, and passes leases on to one radio."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import grpc

from beamvis.codebook import Codebook
from beamvis.errors import BeamvisError
from beamvis.prediction import End
from beamvis_edge.agent.bare_array import BareArray, only_probes
from beamvis_edge.agent.dialling import expiry_of, keep_dialling, run_agents
from beamvis_edge.agent.guard import GuardedRadio
from beamvis_edge.agent.measuring import Measuring
from beamvis_edge.agent.steering import Steering
from beamvis_edge.client import Client
from beamvis_edge.config import Tls
from beamvis_edge.lifetime import background
from beamvis_edge.messages import END_CODES, microseconds, pack_codebook, pair_of, unpack_codebook
from beamvis_edge.radios import Radio
from beamvis_edge.v1 import beam_service_pb2 as pb

MIN_REPORT_INTERVAL_S = 0.005  # Whatever a daemon asks for, reports must leave time for the radio.

Soon = Callable[..., object]
"""A function that has the event loop call another, and may be used from any thread."""

log = logging.getLogger(__name__)


def objection(radio: Radio, offered: Codebook) -> str | None:
    """Why the offered beams are not this radio's, if they are not."""
    if radio.codebook and radio.codebook.identity != offered.identity:
        return f"expected the codebook {radio.codebook.identity[:16]}, found {offered.identity[:16]}"
    for beam, weights in offered.weights.items():
        if radio.beams is None and weights is None:
            return f"the radio is steered by weights, and beam {beam} has none"
        if radio.beams is not None and beam not in radio.beams:
            return f"the radio has no beam {beam}"
    return None


class Agent:
    """Steers one radio as the daemon decides, for as long as each lease lasts.

    It dials the daemon, checks that the bundle's codebook fits the radio, and answers requests for
    measurements. It releases the radio when it starts and stops, when a lease runs out, and when the stream
    ends, and then dials again. By itself it cannot release the radio once its process is killed or frozen, so
    prefer `Agent.guarded`.

    Args:
        radio: The driver. Its `end` says which end of the link this is.
        link: The link's name in the daemon's settings.
        address: The daemon's HOST:PORT.
        tls: The certificates for mutual TLS. Without them the connection is not encrypted.
    """

    def __init__(self, radio: Radio, link: str, address: str, tls: Tls | None = None) -> None:
        self._guarded: GuardedRadio | None = None
        self._driver, self._link, self._address, self._tls = radio, link, address, tls
        self._bare = BareArray(radio) if only_probes(radio) else None
        self._radio = self._bare or radio
        self._end: End = radio.end
        self._codebook: Codebook | None = None
        self._confirmed = False
        self._outbox: list[pb.SteerRequest] = []
        self._interval_s = 1.0
        self._report_is_due = False
        self._speak = asyncio.Event()

    @classmethod
    def guarded(
        cls, open_radio: Callable[[], Radio], link: str, address: str, tls: Tls | None = None
    ) -> "Agent":
        """Make an agent with a guard: a process that releases the radio if this one is killed or frozen.

        The guard imports the main module, as `multiprocessing` does, so start the program under
        `if __name__ == "__main__"`.

        Args:
            open_radio: A function that makes the driver. It is called now, and in the guard when that must
                release the radio. So it must be picklable, as a class or a `functools.partial` of one is.
            link: The link's name in the daemon's settings.
            address: The daemon's HOST:PORT.
            tls: The certificates for mutual TLS. Without them the connection is not encrypted.

        Returns:
            The agent, which does nothing until it is run. Any error of `open_radio` is passed on.
        """
        agent = cls(open_radio(), link, address, tls)
        agent._guarded = GuardedRadio(open_radio)
        return agent

    async def run(self) -> None:
        """Run until cancelled, and release the radio on every way out.

        A daemon that is absent or refuses the agent is logged, and dialled again. Stopping may take some
        seconds, or a minute if the radio refuses its release.

        Raises:
            RadioError: The radio could not be released at the end, and may still be locked.
        """
        await Agent.run_together([self])

    @staticmethod
    async def run_together(agents: Sequence["Agent"]) -> None:
        """Run several agents as `run` does, such as one for each peer of an access point.

        Args:
            agents: The agents. Those that are guarded share one guard.

        Raises:
            RadioError: A radio could not be released at the end, and may still be locked.
        """
        soon = asyncio.get_running_loop().call_soon_threadsafe
        steerings = [agent._make_steering(soon) for agent in agents]
        guarded = [agent._guarded for agent in agents if agent._guarded]
        jobs = [agent._steer(steering, soon) for agent, steering in zip(agents, steerings, strict=True)]
        await run_agents(steerings, guarded, jobs)

    def _make_steering(self, soon: Soon) -> Steering:
        on_deadline = self._guarded.hear_deadline if self._guarded else lambda *_: None
        return Steering(self._radio, partial(soon, self._report_now), on_deadline)

    async def _steer(self, steering: Steering, soon: Soon) -> None:
        def on_answer(answer: pb.Measurement) -> None:
            soon(self._post, pb.SteerRequest(measurement=answer))

        measuring = Measuring(self._radio, steering, on_answer, partial(soon, self._report_now))
        with measuring, self._bare or nullcontext():
            await keep_dialling(
                partial(self._serve, steering, measuring),
                steering,
                f"{self._link}/{self._end} is not steered",
                had_joined=lambda: self._confirmed,
            )

    async def _serve(self, steering: Steering, measuring: Measuring) -> None:
        """One stream, from Hello until it ends. It raises `BeamvisError` unless the daemon closed it."""
        refusal = None
        self._codebook = None
        self._confirmed = False
        self._outbox.clear()
        async with Client(self._address, self._tls) as client:
            call = client.stub.Steer()
            async with background(self._keep_speaking(call, steering, measuring)):
                try:
                    with client.explained():
                        while (response := await call.read()) is not grpc.aio.EOF:
                            if response.HasField("decision"):
                                self._follow(response.decision, steering)
                            elif response.HasField("probe"):
                                measuring.probe(response.probe)
                            elif response.HasField("measure"):
                                measuring.ask(response.measure)
                            elif response.HasField("offer"):
                                steering.want(None)
                                refusal = self._consider(response.offer)
                except BeamvisError as error:
                    raise BeamvisError(refusal or str(error)) from None
                finally:
                    steering.want(None)  # The release does not wait for the connection to close.

    def _consider(self, offer: pb.Offer) -> str | None:
        try:
            # No codebook is offered while the daemon is recording.
            offered = unpack_codebook(offer.codebook) if offer.codebook.id else None
        except ValueError:
            raise BeamvisError("the daemon offered a malformed codebook") from None
        refusal = objection(self._radio, offered) if offered else None
        self._confirmed = not refusal
        self._codebook = offered if self._confirmed else None
        self._driver.offered = self._codebook
        if self._bare:
            self._bare.peer_beams = list(offer.peer_beams)
        self._interval_s = max(offer.report_interval_us / 1e6, MIN_REPORT_INTERVAL_S)
        identity = self._codebook.identity if self._codebook else ""
        self._post(pb.SteerRequest(confirm=pb.Confirm(codebook_id=identity)))
        self._report_now()
        if not refusal:
            what = f"confirmed the codebook {offered.identity[:16]}" if offered else "is recording"
            log.info("%s/%s %s", self._link, self._end, what)
        return refusal

    def _follow(self, decision: pb.Decision, steering: Steering) -> None:
        codebook, lease = self._codebook, decision.lease
        beam = getattr(decision.candidates[0], self._end).index if decision.candidates else None
        codebook_id = getattr(decision, f"{self._end}_codebook_id")
        expiry_s = expiry_of(lease)
        if (
            codebook
            and codebook_id == codebook.identity
            and beam in codebook.weights
            and expiry_s is not None
        ):
            if self._bare:
                self._bare.decided = pair_of(decision.candidates[0])
                self._bare.pair = self._bare.decided if lease.valid_for_us else self._bare.pair
            steering.want(beam, expiry_s, codebook.weights[beam])
        else:
            steering.want(None)

    def _hello(self) -> pb.Hello:
        radio = self._radio
        capabilities = pb.Capabilities(
            min_interval_us=microseconds(radio.min_interval_s),
            release_us=microseconds(radio.release_s),
            measures_choice="choice" in radio.measures,
            measures_sweep="sweep" in radio.measures,
            measures_probe="probe" in radio.measures,
            sweeps_by_probing=self._bare is not None,
            prefers_shadow=radio.prefers_shadow,
            locks_receive_beam=radio.locks_receive_beam,
        )
        codebook = pack_codebook(radio.codebook) if radio.codebook else None
        end, name = END_CODES[self._end], socket.gethostname()
        beams = radio.codebook.weights if radio.codebook else radio.beams
        return pb.Hello(
            link=self._link, end=end, name=name, capabilities=capabilities, codebook=codebook, beams=beams
        )

    def _post(self, request: pb.SteerRequest) -> None:
        self._outbox.append(request)
        self._speak.set()

    def _report_now(self) -> None:
        self._report_is_due = True
        self._speak.set()

    async def _keep_speaking(self, call: Any, steering: Steering, measuring: Measuring) -> None:
        """The stream's only writer. A write that fails ends it; the reader learns why."""
        loop = asyncio.get_running_loop()
        timer = loop.call_later(self._interval_s, self._report_now)
        try:
            await call.write(pb.SteerRequest(hello=self._hello()))
            while True:
                await self._speak.wait()
                self._speak.clear()
                while self._outbox:
                    await call.write(self._outbox.pop(0))
                if self._confirmed and self._report_is_due:
                    self._report_is_due = False
                    timer.cancel()
                    timer = loop.call_later(self._interval_s, self._report_now)
                    await call.write(pb.SteerRequest(report=_report(steering, measuring)))
        except (asyncio.InvalidStateError, grpc.RpcError):
            return
        finally:
            timer.cancel()


def _report(steering: Steering, measuring: Measuring) -> pb.Report:
    beam, fault = steering.state()
    report = pb.Report(applied_beam=beam, fault=fault, stamp_us=microseconds(time.monotonic()))
    if signal := measuring.signal_on(beam):
        report.signal_db, report.signal_stamp_us = signal.db, microseconds(signal.read_s)
    if heading := measuring.heading:
        report.heading_deg, report.heading_stamp_us = heading.degrees, microseconds(heading.read_s)
    return report
