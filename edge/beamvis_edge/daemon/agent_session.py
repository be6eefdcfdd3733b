"""One agent's stream, as the daemon sees it: what to send it, and the answers that are awaited."""

import asyncio
import itertools
import time
from collections.abc import Callable, Collection, Sequence

from beamvis.prediction import PEER, End, Pair
from beamvis_edge.daemon.policy.agent_state import AgentState
from beamvis_edge.daemon.policy.readings import ProbeReading, Reading, read_choices, read_samples, read_sweep
from beamvis_edge.messages import microseconds, pack_pair, printable
from beamvis_edge.v1 import beam_service_pb2 as pb

ANSWER_TIMEOUT_S = 10.0
_QUESTION_IDS = itertools.count(1)

ProbeListener = Callable[[ProbeReading], None]


class AgentSession(AgentState):
    def __init__(self, end: End, hello: pb.Hello, joined_s: float) -> None:
        super().__init__(end, hello.capabilities, joined_s)
        self.name = printable(hello.name)
        self.own_codebook = hello.codebook
        self.own_beams = list(hello.beams)
        self.offered: str | None = None
        """The identity of the codebook that was last offered."""
        self.spoke_s = joined_s
        """When the agent's last message of any kind arrived."""
        self.has_news = True
        """Whether the link's decision is waiting to be sent to the agent."""
        self._questions: dict[str, pb.SteerResponse] = {}
        """The newest unsent question of each kind: "measure" or "probe"."""
        self.wake = asyncio.Event()
        """Set when there is something to send."""
        self._probed_s = 0.0
        self._stamp_us = 0
        self._probe: tuple[int, ProbeListener] | None = None
        self._answers: dict[int, asyncio.Future[pb.Measurement]] = {}

    def hear(self, report: pb.Report, now_s: float) -> None:
        super().hear(report, now_s)
        self._stamp_us = report.stamp_us

    def lease(self, expiry_s: float) -> pb.Lease:
        """A lease that ends by `expiry_s`, counted from the time stamp of the agent's last report.

        The agent took that stamp before the report arrived, so the lease can only end early, never late.
        """
        return pb.Lease(stamp_us=self._stamp_us, valid_for_us=microseconds(expiry_s - self.heard_s))

    async def ask(self, question: pb.Measure) -> pb.Measurement:
        """Ask the radio to measure. The answer is empty if the agent does not reply in time."""
        question_id = question.id = next(_QUESTION_IDS)
        answer = self._answers[question_id] = asyncio.Future()
        self._questions["measure"] = pb.SteerResponse(measure=question)
        self.wake.set()
        try:
            await asyncio.wait([answer], timeout=ANSWER_TIMEOUT_S)
            return answer.result() if answer.done() else pb.Measurement()
        finally:
            del self._answers[question_id]

    def probe(self, pairs: Sequence[Pair], listener: ProbeListener) -> None:
        """Ask the radio to probe `pairs`, and give `listener` the answer. Earlier probes are abandoned."""
        probe = pb.Probe(id=next(_QUESTION_IDS), pairs=map(pack_pair, pairs))
        self._probe = probe.id, listener
        self._questions["probe"] = pb.SteerResponse(probe=probe)
        self.wake.set()

    def next_question(self) -> pb.SteerResponse | None:
        """Take an unsent question, if there is one. Send it at once, since a probe's timing starts here."""
        if not self._questions:
            return None
        kind, question = self._questions.popitem()
        if kind == "probe":
            self._probed_s = time.monotonic()
        return question

    def answer(self, measurement: pb.Measurement) -> None:
        if self._probe and self._probe[0] == measurement.id:
            (_, listener), self._probe = self._probe, None
            took_s = time.monotonic() - self._probed_s
            listener(ProbeReading(read_samples(measurement), self.taken_s(measurement), took_s))
        answer = self._answers.get(measurement.id)
        if answer and not answer.done():
            answer.set_result(measurement)

    def taken_s(self, measurement: pb.Measurement) -> float:
        """When the measurement was taken, on the daemon's clock. Call it as the measurement arrives."""
        return self.time_of(measurement.stamp_us, time.monotonic())

    def leave(self) -> None:
        """Give every open question an empty answer, since the agent has gone."""
        for question_id in self._answers:
            self.answer(pb.Measurement(id=question_id))


async def measure(
    agents: Collection[AgentSession], beams_of: Callable[[End], Sequence[int]], budget_s: float = 0.0
) -> Reading | None:
    """Have the free radios sweep, or else report their own choices; `None` if nothing usable comes.

    A radio that sweeps by probing goes on for `budget_s`. With no budget, it stops at the best pair.
    """
    if not agents:
        return None
    for agent in sorted(agents, key=lambda agent: agent.capabilities.sweeps_by_probing):
        if agent.capabilities.measures_sweep:
            question = pb.Measure(kind=pb.MEASUREMENT_KIND_SWEEP)
            if agent.capabilities.sweeps_by_probing:
                question.peer_beams.extend(beams_of(PEER[agent.end]))
                question.budget_us = microseconds(budget_s)
            answer = await agent.ask(question)
            return read_sweep(answer, agent.taken_s(answer))
    answers = await asyncio.gather(
        *(agent.ask(pb.Measure(kind=pb.MEASUREMENT_KIND_CHOICE)) for agent in agents)
    )
    answered = list(zip(agents, answers, strict=True))
    taken_s = min(agent.taken_s(answer) for agent, answer in answered)
    return read_choices({agent.end: answer for agent, answer in answered}, taken_s)
