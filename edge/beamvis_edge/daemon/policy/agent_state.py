"""What the daemon knows of the agent at one end of a link."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from beamvis.prediction import End, Pair
from beamvis_edge.daemon.policy.readings import read_level
from beamvis_edge.messages import printable
from beamvis_edge.v1 import beam_service_pb2 as pb

SILENT_LEASES = 2  # An agent is silent after this many leases, in which it should have sent three reports.
CLOCK_REPORTS = 16  # The clock offset is the least over this many reports. Clocks hardly drift meanwhile.
HEADING_S = 0.3  # An agent reports each new heading at once, so a heading older than this is unknown.


@dataclass(eq=False)
class AgentState:
    """One agent's latest reports. All times are on the daemon's monotonic clock."""

    end: End
    capabilities: pb.Capabilities
    joined_s: float
    confirmed: str | None = None
    """The identity of the codebook that the agent last confirmed."""
    heard_s: float = -math.inf
    """When the agent's last report arrived."""
    applied_beam: int | None = None
    locked_s: float = field(init=False)
    """When the radio was last locked to a new beam. Before the first lock, it is when the agent joined."""
    changed_s: float = -math.inf
    """When the radio was last locked to a new beam, or released."""
    fault: str = ""
    signal_db: float | None = None
    signal_s: float = -math.inf
    """When the radio read `signal_db`."""
    heading_deg: float = 0.0
    heading_s: float = -math.inf
    """When the radio read `heading_deg`, if it reports headings."""
    _clock_offsets_s: deque[float] = field(default_factory=lambda: deque(maxlen=CLOCK_REPORTS))
    """Arrival time minus time stamp, for each recent report: the clock offset plus the network's delay."""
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
        """Convert the agent's time stamp to the daemon's clock. A missing stamp (0) is taken as now."""
        offset_s = min(self._clock_offsets_s, default=math.inf)
        return min(stamp_us / 1e6 + offset_s, now_s) if stamp_us else now_s

    def is_ready(self, codebook_id: str, lease_s: float, now_s: float) -> bool:
        """Whether the agent has confirmed this codebook, and is still sending reports."""
        return self.confirmed == codebook_id and self.heard_s > now_s - SILENT_LEASES * lease_s

    def may_lock(self, now_s: float) -> bool:
        """Whether the radio's rate limit allows a new beam."""
        return now_s >= self.locked_s + self.capabilities.min_interval_us / 1e6

    @property
    def release_s(self) -> float:
        """How long the radio takes to find its own beam after a release."""
        return self.capabilities.release_us / 1e6


def locks_of(agents: Collection[AgentState]) -> Pair:
    """The beams to which the tx and rx radios are locked, with `None` for a free or missing radio."""
    beams = {agent.end: agent.applied_beam for agent in agents}
    return beams.get("tx"), beams.get("rx")


def headings_of(agents: Collection[AgentState], now_s: float) -> dict[End, float]:
    """The radios' headings in degrees, leaving out any that are too old to store with a capture."""
    return {agent.end: agent.heading_deg for agent in agents if agent.heading_s > now_s - HEADING_S}


def can_measure(agents: Collection[AgentState]) -> bool:
    """Whether the free radios can report their best pair: one can sweep, or all report their own choice."""
    if any(agent.capabilities.measures_sweep for agent in agents):
        return True
    return bool(agents) and all(agent.capabilities.measures_choice for agent in agents)
