"""The interface between an agent and its radio. Drivers are found in the entry points `beamvis.radios`."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

from beamvis.codebook import Codebook, Weights
from beamvis.errors import BeamvisError
from beamvis.prediction import End
from beamvis_edge.config import Settings


class RadioError(BeamvisError):
    """A call that the radio refused. Its text is logged and sent to the daemon, so keep passwords out."""


class Radio(ABC):
    """One end's radio, toward one peer.

    Its methods may block, and are called from several threads: `release` may come while `steer` is stuck.
    A driver must reach its radio without the link that it steers.
    """

    Options: ClassVar[type[Settings]] = Settings
    """The driver's part of the agent's `[radio]` table."""

    beams: Collection[int] | None = None
    """The beam numbers that it can select; `None` for a radio that is steered by weights."""
    codebook: Codebook | None = None
    """Its own codebook, if it knows it. The daemon's must then be the same."""

    def __init__(self, options: Any = None, end: End = "tx") -> None:
        self.options, self.end = options, end

    @abstractmethod
    def steer(self, beam: int, weights: Weights | None) -> None:
        """Lock the radio to a beam."""

    @abstractmethod
    def release(self) -> None:
        """Hand the radio back to its own sweep. It may be free already."""
