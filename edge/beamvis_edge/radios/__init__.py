"""The interface between an agent and its radio. docs/own-radio.md is the guide to writing a driver.

Drivers are found in the entry points `beamvis.radios`, or by a name such as "module:Class".
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal

from beamvis.codebook import Codebook, Weights
from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, End, Pair
from beamvis_edge.config import Settings

Measure = Literal["signal", "choice", "sweep", "probe", "heading"]
"""The names of the optional methods of a `Radio`."""


class RadioError(BeamvisError):
    """A call that the radio refused. Its text is logged and sent to the daemon, so keep passwords out."""


class LockLostError(RadioError):
    """A reading found that the radio has left the locked beam, or must not stay on it.

    The agent then releases the radio, reports the text as its fault, and does not steer it for a second.
    """


def safe_text(failure: BaseException) -> str:
    """What may be shown of a driver's error. Any other library's may quote a password."""
    return str(failure) if isinstance(failure, RadioError) else type(failure).__name__


class Radio(ABC):
    """The base class of a driver: one end's radio, toward one peer.

    A driver writes `steer` and `release`, and sets those attributes whose defaults do not fit, on its class
    or in `__init__`. It may also write `signal`, `choice`, `sweep`, `probe` and `heading`, and names those in
    `measures`. A `Pair` is `(tx_beam, rx_beam)`, with `None` for an end that does not steer.

    Its methods may block, and are called from several threads: `release` may come while any is stuck. A
    driver must reach its radio without the link that it steers. It reports a failure as `RadioError`, whose
    text is logged and sent to the daemon. Of any other exception, only the type is shown.

    The guard makes a second instance while the first is in use, so `__init__` must not reset the radio.

    Args:
        options: An instance of the driver's `Options`, from the agent's `[radio]` table.
        end: Which end of the link this is: "tx" or "rx".
    """

    Options: ClassVar[type[Settings]] = Settings
    """A subclass of `beamvis_edge.config.Settings`, with a field for each key of `[radio]` but `driver`."""

    beams: Collection[int] | None = None
    """The beam numbers that it can select, which may have gaps; `None` if it is steered by weights."""
    codebook: Codebook | None = None
    """Its beams' numbers, with any directions and weights. `codebook` in the agent's settings replaces it.

    `record` stores it in the survey, and the agent refuses a bundle that has another. A radio that is
    steered by weights needs it to record.
    """
    measures: Collection[Measure] = ()
    """Which of the optional methods it has, such as `("signal", "probe")`. No others are called."""
    min_interval_s = 0.0
    """The least time in seconds between calls of `steer`, and from the agent's start to the first."""
    release_s = 0.0
    """The time in seconds from the start of `release` until the radio has found its own beam again."""
    poll_s = 0.05
    """The pause in seconds between readings of `signal` and `heading`, and of a free bare array's level."""
    sweeps_by_itself = True
    """Whether it finds its own beam once it is released. If not, it is a bare array, and must have `probe`.

    The agent then finds a beam by probing, and calls `steer` without a lease.
    """
    offered: Codebook | None = None
    """The bundle's codebook for this end. The agent sets it once it has accepted it."""
    locks_receive_beam = False
    """Whether a lock changes its own `signal`. A lock on a transmit beam changes only its peer's."""
    prefers_shadow = False
    """Whether its link only predicts and compares, and locks nothing, unless the daemon's `mode` is set."""

    def __init__(self, options: Any = None, end: End = "tx") -> None:
        self.options = options
        """The instance of `Options` that it was made with."""
        self.end = end
        """Which end of the link this is: "tx" or "rx"."""

    @abstractmethod
    def steer(self, beam: int, weights: Weights | None) -> None:
        """Lock the radio to a beam until the next `steer` or `release`.

        Args:
            beam: The radio's own number for the beam, as in the codebook.
            weights: The codebook's weights for that beam: read-only complex64 of shape (elements,); or `None`
                if the codebook has none.

        Raises:
            RadioError: The radio refused, or did not answer. The agent then releases it, and tries again
                later.
        """

    @abstractmethod
    def release(self) -> None:
        """Hand the radio back to its own sweep.

        It may be free already, or have been locked by another instance in another process.

        Raises:
            RadioError: The radio may still be locked. The agent tries again until it succeeds.
        """

    def weights_of(self, pair: Pair) -> Weights | None:
        """Look up the weights for this end's beam of a pair, for use in `probe`.

        Args:
            pair: `(tx_beam, rx_beam)`.

        Returns:
            What `steer` would be given: read-only complex64 of shape (elements,); or `None` if there are
            none.
        """
        codebook, beam = self.offered or self.codebook, pair[ENDS.index(self.end)]
        return codebook.weights.get(beam) if codebook and beam is not None else None

    def heading(self) -> float | None:
        """Read which way the radio faces. The agent calls it every `poll_s`, if it is in `measures`.

        Returns:
            Degrees anticlockwise as seen from above, from any fixed zero; or `None` if there is no reading.

        Raises:
            RadioError: The reading failed. That costs one reading.
        """
        raise NotImplementedError

    def signal(self) -> float | None:
        """Read the level on the beams in use. The agent calls it every `poll_s`, if it is in `measures`.

        Returns:
            The SNR in dB or the power in dBm, always on the same scale; or `None` if there is no reading.

        Raises:
            LockLostError: The radio has left the locked beam, or must not stay on it.
            RadioError: The reading failed. That costs one reading.
        """
        raise NotImplementedError

    def choice(self) -> int | None:
        """Read which beam the radio is on, which is its own choice while it is free.

        Returns:
            The beam's number; or `None` if it has no link.

        Raises:
            RadioError: The reading failed. That costs one reading.
        """
        raise NotImplementedError

    def sweep(self) -> Mapping[Pair, float]:
        """Measure all beam pairs, or some, now. It is called only while the radio is free.

        Returns:
            `{(tx_beam, rx_beam): SNR in dB}`, with NaN for a lost sample.

        Raises:
            RadioError: The sweep failed. That costs one measurement.
        """
        raise NotImplementedError

    def probe(self, pairs: Sequence[Pair]) -> Mapping[Pair, float]:
        """Measure a few chosen beam pairs now.

        The driver brings the peer to its beam of each pair. Afterwards the radio must be on the beam of the
        latest `steer`, even one that came meanwhile from another thread, unless it has been released.

        Args:
            pairs: Each `(tx_beam, rx_beam)` to measure.

        Returns:
            `{pair: SNR in dB}` for each of them, on the survey's scale, with NaN for a lost sample.

        Raises:
            RadioError: The probe failed. That costs one measurement.
        """
        raise NotImplementedError
