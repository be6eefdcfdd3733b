"""Choose 60 GHz beams from a camera frame instead of sweeping."""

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

_LATE = {"BeamSelector": "beamvis.selector", "BeamTracker": "beamvis.tracker", "Handover": "beamvis.handover"}


def __getattr__(name: str) -> Any:
    # An access point imports this package for its codebooks, and has no OpenCV.
    if name in _LATE:
        return getattr(import_module(_LATE[name]), name)
    raise AttributeError(f"module 'beamvis' has no attribute {name!r}")
