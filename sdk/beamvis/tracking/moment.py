"""What the radios said at one moment, over which the channel is taken to stand still."""

from dataclasses import dataclass, field
from typing import NamedTuple

from beamvis.prediction import Reason
from beamvis.ranking import Outlook

MAX_ROUNDS = 3


@dataclass
class Moment:
    started_s: float
    readings_db: dict[int, float] = field(default_factory=dict)
    """By pair. A lost sample is minus infinity."""
    rounds: int = 0
    swept: bool = False
    choice: int | None = None
    """The radios' own, if they swept and chose one of the site's pairs."""
    is_silent: bool = False
    """Whether a stock radio reported, and had no signal to give."""
    is_probed: bool = False
    """Whether the caller has asked what to measure. If not, nothing more can be learned."""

    @property
    def has_evidence(self) -> bool:
        return bool(self.readings_db) or self.swept

    @property
    def may_probe(self) -> bool:
        return self.is_probed and not self.swept and self.rounds < MAX_ROUNDS

    @property
    def leader(self) -> int | None:
        if self.swept:
            return self.choice
        return max(self.readings_db, key=self.readings_db.__getitem__, default=None)


class Advice(NamedTuple):
    outlook: Outlook
    pair: int | None
    """The one to use; or `None`, and the `reason`."""
    reason: Reason = Reason.UNCERTAIN
    probes: tuple[int, ...] = ()
    """Those worth measuring next."""
    is_detour: bool = False
    """Whether it rests on readings against the cameras, and so soon grows old."""
