"""One agent's stream, as the daemon sees it: what to send it, and the answers that are awaited."""

import asyncio
import itertools
from collections.abc import Collection

from beamvis.prediction import End
from beamvis_edge.daemon.policy.agent_state import AgentState
from beamvis_edge.daemon.policy.readings import Reading, read_choices, read_sweep
from beamvis_edge.messages import microseconds, printable
from beamvis_edge.v1 import beam_service_pb2 as pb

ANSWER_TIMEOUT_S = 10.0
_QUESTION_IDS = itertools.count(1)


class AgentSession(AgentState):
    def __init__(self, end: End, hello: pb.Hello, joined_s: float) -> None:
        super().__init__(end, hello.capabilities, joined_s)
        self.name = printable(hello.name)
        self.own_codebook = hello.codebook
        self.offered: str | None = None
        """The identity of the codebook that was last offered."""
        self.question: pb.Measure | None = None
        """Waiting to be sent."""
        self.wake = asyncio.Event()
        """Set when there is something to send."""
        self._stamp_us = 0
        self._answers: dict[int, asyncio.Future[pb.Measurement]] = {}

    def hear(self, report: pb.Report, now_s: float) -> None:
        super().hear(report, now_s)
        self._stamp_us = report.stamp_us

    def lease(self, expiry_s: float) -> pb.Lease:
        """The stamp was taken before it arrived, so for the agent this ends no later than `expiry_s`."""
        return pb.Lease(stamp_us=self._stamp_us, valid_for_us=microseconds(expiry_s - self.heard_s))

    async def ask(self, kind: pb.MeasurementKind) -> pb.Measurement:
        """An empty measurement if the agent does not answer in time."""
        question_id = next(_QUESTION_IDS)
        answer = self._answers[question_id] = asyncio.Future()
        self.question = pb.Measure(id=question_id, kind=kind)
        self.wake.set()
        try:
            await asyncio.wait([answer], timeout=ANSWER_TIMEOUT_S)
            return answer.result() if answer.done() else pb.Measurement()
        finally:
            del self._answers[question_id]

    def answer(self, measurement: pb.Measurement) -> None:
        answer = self._answers.get(measurement.id)
        if answer and not answer.done():
            answer.set_result(measurement)

    def leave(self) -> None:
        for question_id in self._answers:
            self.answer(pb.Measurement(id=question_id))


async def measure(agents: Collection[AgentSession]) -> Reading | None:
    """What the radios find now, which must be free; `None` if they find nothing usable."""
    for agent in agents:
        if agent.capabilities.measures_sweep:
            return read_sweep(await agent.ask(pb.MEASUREMENT_KIND_SWEEP))
    ends = [agent.end for agent in agents]
    answers = await asyncio.gather(*(agent.ask(pb.MEASUREMENT_KIND_CHOICE) for agent in agents))
    return read_choices(dict(zip(ends, answers, strict=True)))
