"""The results that `BeamSelector` and `BeamTracker` return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from beamvis.codebook import Weights

End = Literal["tx", "rx"]
"""One end of a link: the transmitter or the receiver."""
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
    """No camera sees one of the radios. `Prediction.unseen` says which."""
    AMBIGUOUS = "AMBIGUOUS"
    """Two things could be the same radio."""
    OUTSIDE_SURVEY = "OUTSIDE_SURVEY"
    """The radios stand far from any surveyed position, or a fixed one has been moved."""
    VIEW_CHANGED = "VIEW_CHANGED"
    """The camera's frame cannot be aligned with the surveyed view."""
    UNCERTAIN = "UNCERTAIN"
    """The survey shows that the best guess may be far wrong near this position."""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Candidate:
    """A beam pair, in the radios' own beam numbers, and how likely it is to be the best."""

    tx_beam: int | None
    """The transmitter's beam number, or `None` if that end does not steer."""
    rx_beam: int | None
    """The receiver's beam number, or `None` if that end does not steer."""
    probability: float
    """The probability that this pair is the best, from 0 to 1."""
    tx_weights: Weights | None = field(default=None, repr=False, compare=False)
    """The codebook's weights for `tx_beam`, as read-only complex64 of shape (elements,), if it has any."""
    rx_weights: Weights | None = field(default=None, repr=False, compare=False)
    """The codebook's weights for `rx_beam`, as read-only complex64 of shape (elements,), if it has any."""
    snr_db: float | None = None
    """The SNR in dB to expect with nobody in the way, on the survey's scale, if the bundle learned that."""

    @property
    def pair(self) -> Pair:
        """The tuple (`tx_beam`, `rx_beam`)."""
        return self.tx_beam, self.rx_beam


@dataclass(frozen=True, slots=True)
class Detection:
    """A radio that was found in one camera's frame. Pixels are those of the frame that the caller gave."""

    camera: str
    """The camera's name."""
    device: End | None
    """Which radio it is, "tx" or "rx", or `None` if the detector does not tell them apart."""
    score: float
    """The detector's confidence, from 0 to 1."""
    x: float
    """The radio's centre, in pixels from the frame's left edge."""
    y: float
    """The radio's centre, in pixels from the frame's top edge."""
    box: Box
    """The radio's box as (x0, y0, x1, y1), in pixels from the frame's top left corner."""


@dataclass(frozen=True, slots=True)
class Offset:
    """How the middle of a camera's picture has moved since the survey, in the caller's pixels."""

    right_px: float
    """The shift to the right in pixels. A shift to the left is negative."""
    down_px: float
    """The shift downwards in pixels. A shift upwards is negative."""
    roll_deg: float
    """The picture's clockwise rotation in degrees."""
    zoom: float
    """The size of things in the picture, over their size in the survey. It is 1 if nothing has changed."""
    is_aligned: bool
    """Whether the frame could be used. If not, the camera was probably carried, and these are rough."""

    @property
    def is_in_place(self) -> bool:
        """Whether the frame is aligned, and is off by less than half a pixel, 0.05 degrees and 0.5%."""
        return self.is_aligned and not self._words()

    def scaled(self, across: float, down: float) -> Offset:
        """This offset in a frame that is `across` times as wide and `down` times as high."""
        return Offset(self.right_px * across, self.down_px * down, self.roll_deg, self.zoom, self.is_aligned)

    def __str__(self) -> str:
        return ", ".join(self._words()) or "in place"

    def _words(self) -> list[str]:
        parts = [
            (self.right_px, 0, "{:.0f} px right", "{:.0f} px left"),
            (self.down_px, 0, "{:.0f} px down", "{:.0f} px up"),
            (self.roll_deg, 1, "{:.1f} degrees clockwise", "{:.1f} degrees anticlockwise"),
            (100 * (self.zoom - 1), 0, "{:.0f}% larger", "{:.0f}% smaller"),
        ]
        return [
            (more if value > 0 else less).format(abs(value))
            for value, digits, more, less in parts
            if round(value, digits)
        ]


@dataclass(frozen=True, slots=True)
class Prediction:
    """The beam pairs that were chosen for one moment, or the reason why none was."""

    candidates: tuple[Candidate, ...]
    """The beam pairs, best first. If there are none, let the radio sweep."""
    reason: Reason | None
    """Why there are no candidates, or `None` if there are some."""
    detections: tuple[Detection, ...]
    """The radios that were found in the frames."""
    timing_ms: Mapping[str, float] = field(compare=False)
    """The time that each stage of `BeamSelector` took, in milliseconds, by the stage's name."""
    unseen: tuple[End, ...] = ()
    """The radios that no camera saw, unless the view has changed. There may be a beam if they are fixed."""
    offsets: Mapping[str, Offset | None] = field(default_factory=dict, hash=False)
    """How far each camera that gave a frame has moved, or `None` if too little of its view is recognised."""

    @property
    def best(self) -> Candidate | None:
        """The first of the candidates, or `None` if there are none."""
        return self.candidates[0] if self.candidates else None

    def remarks(self) -> list[str]:
        """A phrase for each radio that is not in sight, and for each camera that is not in place."""
        remarks = [f"{end} is not in sight" for end in self.unseen]
        for camera, offset in self.offsets.items():
            if not offset:
                remarks.append(f"{camera} is covered, or shows another view")
            elif not offset.is_in_place:
                remarks.append(
                    f"the picture from {camera} is {'' if offset.is_aligned else 'roughly '}{offset}"
                )
        return remarks

    def as_dict(self) -> dict[str, Any]:
        """The prediction in JSON's types, without the weights."""
        return {
            "candidates": [
                {"tx_beam": c.tx_beam, "rx_beam": c.rx_beam, "probability": c.probability, "snr_db": c.snr_db}
                for c in self.candidates
            ],
            "reason": self.reason and self.reason.name,
            "detections": [
                {"camera": d.camera, "device": d.device, "score": d.score, "x": d.x, "y": d.y, "box": d.box}
                for d in self.detections
            ],
            "unseen": list(self.unseen),
            "offsets": {camera: offset and asdict(offset) for camera, offset in self.offsets.items()},
            "timing_ms": dict(self.timing_ms),
        }


@dataclass(frozen=True, slots=True)
class Blockage:
    """A warning that somebody is about to be in the link's direct path, or is in it."""

    in_s: float
    """The seconds until the path is blocked. It is 0 while the blockage lasts."""
    probability: float
    """The probability of the blockage, from 0 to 1."""
    detour: Candidate | None
    """The best pair on another path, if the bundle knows of one."""


@dataclass(frozen=True, slots=True)
class Condition:
    """How fit a link is to carry traffic."""

    is_faded: bool = False
    """Whether the link's readings have fallen by 3 dB, or have stopped."""
    chance: float = 0.0
    """The probability of somebody in the direct path near the time asked about; 0 if no camera can tell."""
    snr_db: float | None = None
    """The SNR in dB that the bundle expects of the best pair with nobody in the way, or `None` if unknown."""


def describe(pair: Pair) -> str:
    """A pair as people read it: "tx 12, rx 4"."""
    return ", ".join(f"{end} {beam}" for end, beam in zip(ENDS, pair, strict=True) if beam is not None)
