"""Choose 60 GHz beams from a camera frame instead of sweeping."""

from typing import TYPE_CHECKING, Any

from beamvis.errors import BeamvisError
from beamvis.prediction import Candidate, Detection, Offset, Prediction, Reason

if TYPE_CHECKING:
    from beamvis.selector import BeamSelector

__all__ = ["BeamSelector", "BeamvisError", "Candidate", "Detection", "Offset", "Prediction", "Reason"]


def __getattr__(name: str) -> Any:
    # An access point imports this package for its codebooks, and has no OpenCV.
    if name == "BeamSelector":
        from beamvis.selector import BeamSelector

        return BeamSelector
    raise AttributeError(f"module 'beamvis' has no attribute {name!r}")
