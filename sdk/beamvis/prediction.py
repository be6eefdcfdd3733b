"""What the selector answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from beamvis.codebook import Weights

End = Literal["tx", "rx"]
ENDS: tuple[End, End] = ("tx", "rx")
PEER: dict[End, End] = {"tx": "rx", "rx": "tx"}

Pair = tuple[int | None, int | None]
"""The tx and rx beam numbers; `None` for an end that does not steer."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels, from the frame's top left corner."""

NEAR_TIE = 0.5
"""A pair with this share of the best pair's probability is as good a choice."""


class Reason(str, Enum):
    """Why the selector declined. The set may grow; the remedy is always to let the radio sweep."""

    NOT_SEEN = "NOT_SEEN"
    """No camera sees one of the radios."""
    AMBIGUOUS = "AMBIGUOUS"
    """Two things could be the same radio."""
    OUTSIDE_SURVEY = "OUTSIDE_SURVEY"
    """The radios stand far from any surveyed position."""
    VIEW_CHANGED = "VIEW_CHANGED"
    """The camera no longer shows the surveyed view."""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Candidate:
    """A beam pair, in the radios' own beam numbers, and how likely it is to be the best.

    Weights are read-only complex64, one per antenna element, exactly as in the codebook.
    """

    tx_beam: int | None
    rx_beam: int | None
    probability: float
    tx_weights: Weights | None = field(default=None, repr=False, compare=False)
    rx_weights: Weights | None = field(default=None, repr=False, compare=False)

    @property
    def pair(self) -> Pair:
        return self.tx_beam, self.rx_beam


@dataclass(frozen=True, slots=True)
class Detection:
    """A radio in one camera's frame: its centre and box in the caller's pixels, and a score from 0 to 1."""

    camera: str
    device: End | None
    score: float
    x: float
    y: float
    box: Box


@dataclass(frozen=True, slots=True)
class Prediction:
    """Beam pairs, best first; or none, and the reason."""

    candidates: tuple[Candidate, ...]
    reason: Reason | None
    detections: tuple[Detection, ...]
    timing_ms: Mapping[str, float] = field(compare=False)

    @property
    def best(self) -> Candidate | None:
        return self.candidates[0] if self.candidates else None

    def as_dict(self) -> dict[str, Any]:
        """The prediction in JSON's types, without the weights."""
        return {
            "candidates": [
                {"tx_beam": c.tx_beam, "rx_beam": c.rx_beam, "probability": c.probability}
                for c in self.candidates
            ],
            "reason": self.reason and self.reason.name,
            "detections": [
                {"camera": d.camera, "device": d.device, "score": d.score, "x": d.x, "y": d.y, "box": d.box}
                for d in self.detections
            ],
            "timing_ms": dict(self.timing_ms),
        }


def describe(pair: Pair) -> str:
    """A pair as people read it: "tx 12, rx 4"."""
    return ", ".join(f"{end} {beam}" for end, beam in zip(ENDS, pair, strict=True) if beam is not None)
