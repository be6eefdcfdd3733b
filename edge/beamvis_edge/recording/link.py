"""A link that is being recorded: it has no bundle, and steers nothing."""

import time
from collections.abc import Mapping, Sequence

from beamvis.prediction import ENDS, End
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.link import Link, NoBundleError
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.messages import microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb


class RecordingLink(Link):
    def __init__(self, name: str, settings: LinkSettings, cameras: Mapping[str, Camera]) -> None:
        decision = pb.Decision(link=name, sequence=1, reason=pb.REASON_NO_FRAME, control=pb.CONTROL_RECORDING)
        super().__init__(name, settings, cameras, decision)

    @property
    def offers(self) -> Mapping[End, pb.Codebook]:
        """Either end may have an agent, which confirms an empty codebook."""
        return dict.fromkeys(ENDS, pb.Codebook())

    def beams_of(self, end: End) -> Sequence[int]:
        return self.agents[end].own_beams if end in self.agents else ()

    def info(self) -> pb.LinkInfo:
        return pb.LinkInfo(name=self.name, lease_us=microseconds(self.shortest_lease_s))

    def stamped(self, agent: AgentSession | None) -> pb.Decision:
        return self.decision

    def predict(self, request: pb.PredictRequest) -> pb.Decision:
        raise NoBundleError("the daemon is recording a survey")

    def hear(self, agent: AgentSession, report: pb.Report) -> None:
        agent.hear(report, time.monotonic())

    def has_agent(self, end: End) -> bool:
        return end in self.agents and self.agents[end].is_ready("", self.shortest_lease_s, time.monotonic())
