"""Choose 60 GHz beams from a camera frame instead of sweeping.

`BeamSelector` answers for one frame. `BeamTracker` follows one link over time, and checks its answers against
the radio's readings. `Handover` chooses among a station's links. Bad input, files or settings raise a
`BeamvisError` that says what was expected and what came.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from beamvis.errors import BeamvisError
from beamvis.prediction import Blockage, Candidate, Condition, Detection, Offset, Prediction, Reason

if TYPE_CHECKING:
    from beamvis.handover import Handover
    from beamvis.selector import BeamSelector
    from beamvis.tracker import BeamTracker

__all__ = [
    "BeamSelector",
    "BeamTracker",
    "BeamvisError",
    "Blockage",
    "Candidate",
    "Condition",
    "Detection",
    "Handover",
    "Offset",
    "Prediction",
    "Reason",
]

_LAZY = {"BeamSelector": "beamvis.selector", "BeamTracker": "beamvis.tracker", "Handover": "beamvis.handover"}


def __getattr__(name: str) -> Any:
    # These are imported on first use, since an access point needs only codebooks and has no OpenCV.
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'beamvis' has no attribute {name!r}")
