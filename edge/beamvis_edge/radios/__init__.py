"""The interface between an agent and its radio. Drivers are found in the entry points `beamvis.radios`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal

from beamvis.codebook import Codebook, Weights
from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, End, Pair
from beamvis_edge.config import Settings

Measure = Literal["signal", "choice", "sweep", "probe", "heading"]


class RadioError(BeamvisError):
    """A call that the radio refused. Its text is logged and sent to the daemon, so keep passwords out."""


def safe_text(failure: BaseException) -> str:
    """What may be shown of a driver's error. Any other library's may quote a password."""
    return str(failure) if isinstance(failure, RadioError) else type(failure).__name__


class Radio(ABC):
    """One end's radio, toward one peer.

    Its methods may block, and are called from several threads: `release` may come while any is stuck.
    A driver must reach its radio without the link that it steers.
    """

    Options: ClassVar[type[Settings]] = Settings
    """The driver's part of the agent's `[radio]` table."""

    beams: Collection[int] | None = None
    """The beam numbers that it can select; `None` for a radio that is steered by weights."""
    codebook: Codebook | None = None
    """Its own codebook, if it knows it. The daemon's must then be the same."""
    measures: Collection[Measure] = ()
    """Which of the methods of those names it has."""
    min_interval_s = 0.0
    """The least time from one call of `steer` to the next."""
    release_s = 0.0
    """How long after the start of `release` it has found its own beam."""
    poll_s = 0.05
    """How often to read `signal` and `heading`."""
    sweeps_by_itself = True
    """Whether it finds its own beam once it is released. If not, its agent does that for it, by probing."""
    offered: Codebook | None = None
    """The daemon's codebook, once the agent has confirmed it."""
    locks_receive_beam = False
    """Whether a lock changes its own signal. A lock on a transmit beam changes only its peer's."""
    prefers_shadow = False
    """Whether its link only predicts and compares, unless the daemon's settings say otherwise."""

    def __init__(self, options: Any = None, end: End = "tx") -> None:
        self.options, self.end = options, end

    @abstractmethod
    def steer(self, beam: int, weights: Weights | None) -> None:
        """Lock the radio to a beam."""

    @abstractmethod
    def release(self) -> None:
        """Hand the radio back to its own sweep. It may be free already."""

    def weights_of(self, pair: Pair) -> Weights | None:
        """Those that `steer` would be given for this end's beam of a pair, for use in `probe`."""
        codebook, beam = self.offered or self.codebook, pair[ENDS.index(self.end)]
        return codebook.weights.get(beam) if codebook and beam is not None else None

    def heading(self) -> float | None:
        """Which way it faces, in degrees anticlockwise as seen from above; `None` if there is no reading."""
        raise NotImplementedError

    def signal(self) -> float | None:
        """The present SNR in dB or power in dBm; `None` if there is no reading."""
        raise NotImplementedError

    def choice(self) -> int | None:
        """The beam that it has chosen by itself; `None` without a link."""
        raise NotImplementedError

    def sweep(self) -> Mapping[Pair, float]:
        """The SNR in dB of all beam pairs or of some, measured now; NaN where it was lost."""
        raise NotImplementedError

    def probe(self, pairs: Sequence[Pair]) -> Mapping[Pair, float]:
        """The SNR in dB of these few pairs, as for `sweep`. A lock stays, and the peer is brought along."""
        raise NotImplementedError
