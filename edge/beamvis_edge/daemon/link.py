"""One link as the protocol shows it: its agents, its present decision, and those who follow it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from beamvis.errors import BeamvisError
from beamvis.prediction import End
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.policy.lease_length import SHORTEST_LEASE_S
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.daemon.watchers import Watchers
from beamvis_edge.v1 import beam_service_pb2 as pb


class NoBundleError(BeamvisError):
    """A prediction was asked of a link that has no bundle."""


class Link(ABC):
    """The base of `ServingLink` and `RecordingLink`. Only the event loop may touch it."""

    def __init__(
        self, name: str, settings: LinkSettings, cameras: Mapping[str, Camera], decision: pb.Decision
    ) -> None:
        self.name = name
        self.settings = settings
        self.cameras = cameras
        self.decision = decision
        self.agents: dict[End, AgentSession] = {}
        self.refusals: dict[End, str] = {}
        """Why an end's last agent was turned away, until another is accepted."""
        self.shortest_lease_s = settings.set_lease_s or SHORTEST_LEASE_S
        self.watchers = Watchers()

    @property
    @abstractmethod
    def offers(self) -> Mapping[End, pb.Codebook]:
        """The ends that may have an agent, and the codebook that each must confirm."""

    @abstractmethod
    def beams_of(self, end: End) -> Sequence[int]:
        """The numbers of an end's beams. It is empty if the end does not steer, or they are unknown."""

    @abstractmethod
    def info(self) -> pb.LinkInfo:
        """Describe the link for `GetInfo`. The service adds its cameras and ends."""

    @abstractmethod
    def stamped(self, agent: AgentSession | None) -> pb.Decision:
        """The decision with its age and lease as of now, for `agent` or, if that is `None`, a watcher."""

    @abstractmethod
    def predict(self, request: pb.PredictRequest) -> pb.Decision:
        """Answer `Predict`. It runs on a thread, and may raise `FrameError` or `NoBundleError`."""

    @abstractmethod
    def hear(self, agent: AgentSession, report: pb.Report) -> None: ...

    def leave(self, agent: AgentSession) -> None:
        agent.leave()
        del self.agents[agent.end]

    def _publish(self, decision: pb.Decision, control: pb.Control, is_renewal: bool) -> None:
        """Make `decision` the present one, and wake the streams that need it.

        Agents get each frame's renewal of the lease and, between frames, only what changes their orders.
        """
        orders, news = _orders(self.decision), _news(self.decision)
        decision.sequence = self.decision.sequence + 1
        decision.control = control
        self.decision = decision
        has_new_orders = _orders(decision) != orders
        if is_renewal or has_new_orders:
            for agent in self.agents.values():  # Agents are woken before watchers, since they are urgent.
                agent.has_news = True
                agent.wake.set()
        if has_new_orders or _news(decision) != news:
            self.watchers.wake()


def _orders(decision: pb.Decision) -> object:
    """The parts of a decision that a radio must obey."""
    best = [(candidate.tx.index, candidate.rx.index) for candidate in decision.candidates[:1]]
    return best, decision.reason, decision.control


def _news(decision: pb.Decision) -> object:
    """The further parts of a decision whose change is sent to watchers at once."""
    return decision.HasField("blockage"), decision.audit.number
