"""What the daemon knows of the agent at one end of a link."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from beamvis.prediction import End, Pair
from beamvis_edge.daemon.policy.readings import read_level
from beamvis_edge.messages import printable
from beamvis_edge.v1 import beam_service_pb2 as pb

SILENT_LEASES = 2  # an agent reports three times in as long
CLOCK_REPORTS = 16  # over which the quickest shows how the clocks relate. They hardly drift in that time
HEADING_S = 0.3  # An agent reports a change of its heading at once, so an older one means that it has none.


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
    changed_s: float = -math.inf
    """When its radio was last locked to a new beam, or released."""
    fault: str = ""
    signal_db: float | None = None
    signal_s: float = -math.inf
    """When its latest signal was read."""
    heading_deg: float = 0.0
    heading_s: float = -math.inf
    """When its latest heading was read, if it reports any."""
    _clock_offsets_s: deque[float] = field(default_factory=lambda: deque(maxlen=CLOCK_REPORTS))
    """From each recent report's stamp to its arrival."""
    _signal_stamp_us: int = 0

    def __post_init__(self) -> None:
        self.locked_s = self.joined_s

    def hear(self, report: pb.Report, now_s: float) -> None:
        self._clock_offsets_s.append(now_s - report.stamp_us / 1e6)
        self.heard_s = now_s
        self.fault = printable(report.fault)

        beam = report.applied_beam if report.HasField("applied_beam") else None
        if beam != self.applied_beam:
            self.changed_s = now_s
        if beam not in (None, self.applied_beam):
            self.locked_s = now_s
        self.applied_beam = beam

        self.signal_db = read_level(report)
        is_repeated = 0 < report.signal_stamp_us == self._signal_stamp_us
        if self.signal_db is not None and not is_repeated:
            self.signal_s = self.time_of(report.signal_stamp_us, now_s)
            self._signal_stamp_us = report.signal_stamp_us

        if report.HasField("heading_deg") and math.isfinite(report.heading_deg):
            self.heading_deg, self.heading_s = (
                report.heading_deg,
                self.time_of(report.heading_stamp_us, now_s),
            )

    def time_of(self, stamp_us: int, now_s: float) -> float:
        """When it took a reading that arrives now, on the daemon's clock."""
        offset_s = min(self._clock_offsets_s, default=math.inf)
        return min(stamp_us / 1e6 + offset_s, now_s) if stamp_us else now_s

    def is_ready(self, codebook_id: str, lease_s: float, now_s: float) -> bool:
        return self.confirmed == codebook_id and self.heard_s > now_s - SILENT_LEASES * lease_s

    def may_lock(self, now_s: float) -> bool:
        """Whether its radio's rate limit allows a new beam."""
        return now_s >= self.locked_s + self.capabilities.min_interval_us / 1e6

    @property
    def release_s(self) -> float:
        """How long its radio takes to find its own beam."""
        return self.capabilities.release_us / 1e6


def locks_of(agents: Collection[AgentState]) -> Pair:
    beams = {agent.end: agent.applied_beam for agent in agents}
    return beams.get("tx"), beams.get("rx")


def headings_of(agents: Collection[AgentState], now_s: float) -> dict[End, float]:
    """Those that are recent enough to go with a capture."""
    return {agent.end: agent.heading_deg for agent in agents if agent.heading_s > now_s - HEADING_S}


def can_measure(agents: Collection[AgentState]) -> bool:
    """One end can sweep, or every end can tell its own choice."""
    if any(agent.capabilities.measures_sweep for agent in agents):
        return True
    return bool(agents) and all(agent.capabilities.measures_choice for agent in agents)
