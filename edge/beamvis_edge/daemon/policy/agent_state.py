"""What the daemon knows of the agent at one end of a link."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from beamvis.prediction import End
from beamvis_edge.messages import finite, printable
from beamvis_edge.v1 import beam_service_pb2 as pb

SILENT_LEASES = 2  # an agent reports three times in a lease, so one this quiet has missed several


@dataclass(eq=False)
class AgentState:
    end: End
    capabilities: pb.Capabilities
    joined_s: float
    confirmed: str | None = None
    """The identity of the codebook that it last confirmed."""
    heard_s: float = -math.inf
    """When its last report arrived."""
    applied_beam: int | None = None
    locked_s: float = field(init=False)
    """When its radio was last locked to a new beam, or else when it joined."""
    fault: str = ""
    signal_db: float | None = None
    """While it is locked."""

    def __post_init__(self) -> None:
        self.locked_s = self.joined_s

    def hear(self, report: pb.Report, now_s: float) -> None:
        beam = report.applied_beam if report.HasField("applied_beam") else None
        if beam not in (None, self.applied_beam):
            self.locked_s = now_s
        self.heard_s = now_s
        self.applied_beam = beam
        self.fault = printable(report.fault)
        self.signal_db = None if beam is None else finite(report, "signal_db")

    def is_ready(self, codebook_id: str, lease_s: float, now_s: float) -> bool:
        return self.confirmed == codebook_id and self.heard_s > now_s - SILENT_LEASES * lease_s

    def may_lock(self, now_s: float) -> bool:
        """Whether its radio's rate limit allows a new beam."""
        return now_s >= self.locked_s + self.capabilities.min_interval_us / 1e6

    @property
    def release_s(self) -> float:
        """How long its radio takes to find its own beam."""
        return self.capabilities.release_us / 1e6


def can_measure(agents: Collection[AgentState]) -> bool:
    """One end can sweep, or every end can tell its own choice."""
    if any(agent.capabilities.measures_sweep for agent in agents):
        return True
    return bool(agents) and all(agent.capabilities.measures_choice for agent in agents)
