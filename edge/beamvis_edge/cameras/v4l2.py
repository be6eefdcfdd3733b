"""Setting a USB camera's controls. Each is read back, since a driver takes the nearest value in silence."""

import math
from typing import NamedTuple

import cv2

from beamvis_edge.cameras.settings import CameraError, CameraSettings

MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL
EXPOSURE_UNIT_US = 100
TOLERANCE = 0.1  # Cameras round to their own steps, so 30 frames a second may be 29.97.
FOCUS_STEP = 5  # This is the coarsest step of focus in common lenses.
ADVICE = "`v4l2-ctl --all --list-formats-ext` lists what it takes"


class Control(NamedTuple):
    name: str
    code: int
    wanted: float | None
    """The value, in the setting's own unit. The driver counts in multiples of `unit`."""
    unit: float = 1
    step: float = 0


def configure(capture: cv2.VideoCapture, settings: CameraSettings) -> None:
    """Set the controls and read them back, except for the size, which every frame shows."""
    fps = Control("fps", cv2.CAP_PROP_FPS, settings.fps)
    exposure = Control(
        "exposure_us", cv2.CAP_PROP_EXPOSURE, settings.exposure_us, EXPOSURE_UNIT_US, EXPOSURE_UNIT_US
    )
    focus = Control("focus", cv2.CAP_PROP_FOCUS, settings.focus, step=FOCUS_STEP)
    fourcc = cv2.VideoWriter.fourcc(*settings.pixel_format) if settings.pixel_format else None
    if settings.focus is not None:
        # A lens with manual focus alone refuses this, which does no harm.
        capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
    for control in (  # The order matters, since the format limits the sizes, and the size the rates.
        Control("pixel_format", cv2.CAP_PROP_FOURCC, fourcc),
        Control("width", cv2.CAP_PROP_FRAME_WIDTH, settings.width),
        Control("height", cv2.CAP_PROP_FRAME_HEIGHT, settings.height),
        fps,
        Control("exposure_us", cv2.CAP_PROP_AUTO_EXPOSURE, MANUAL_EXPOSURE if settings.exposure_us else None),
        exposure,
        focus,
    ):
        if control.wanted is not None and not capture.set(control.code, control.wanted / control.unit):
            cause = ", as a fixed lens does" if control is focus else ""
            raise CameraError(f"it refused its {control.name}{cause}; {ADVICE}")

    if fourcc and (found := int(capture.get(cv2.CAP_PROP_FOURCC))) != fourcc:
        letters = (found % 2**32).to_bytes(4, "little").decode("ascii", "replace")
        raise CameraError(f"expected the pixel_format {settings.pixel_format}, found {letters}; {ADVICE}")
    for name, code, wanted, unit, step in (fps, exposure, focus):
        if wanted is None:
            continue
        actual = capture.get(code) * unit
        if not math.isclose(actual, wanted, rel_tol=TOLERANCE, abs_tol=step):
            raise CameraError(f"expected the {name} {wanted:g}, found {actual:g}; {ADVICE}")
