"""Starting a Raspberry Pi camera module through Picamera2."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beamvis_edge.cameras.settings import CameraError, CameraSettings

DEFAULT_SIZE, DEFAULT_FPS = (1280, 720), 30  # These are the defaults of Picamera2's video configuration.
# A mode that covers this share of the widest one's area has the same view, but for rounding.
SAME_VIEW = 0.98
MANUAL_FOCUS = 0

Mode = dict[str, Any]
"""As in `sensor_modes`: its `size`, highest `fps`, and the x, y, width and height of its `crop_limits`."""


def start(settings: CameraSettings) -> Any:
    camera = _load()(int(settings.key.partition(":")[2]))
    size = (settings.width, settings.height) if settings.width and settings.height else DEFAULT_SIZE
    mode = choose_mode(camera.sensor_modes, size, settings)
    configuration = camera.create_video_configuration(
        main={"format": "RGB888", "size": size},  # Picamera2's RGB888 is BGR in memory.
        sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
        controls=_controls(camera.camera_controls, settings),
        queue=False,
    )
    camera.configure(configuration)
    camera.start()
    return camera


def choose_mode(modes: Sequence[Mode], size: tuple[int, int], settings: CameraSettings) -> Mode:
    """The sensor mode to use. Picamera2 would go by the output's size, and a small one shows only a crop."""
    modes = [mode for mode in modes if "size" in mode]  # Picamera2 gives a size only for raw modes.
    if not modes:
        raise CameraError(
            "it has no raw sensor modes, so it is probably a USB camera. Give its /dev/videoN as the source, "
            "or a camera module's number, as in picamera2:1"
        )
    listing = ", ".join(sorted({f"{_name(mode)} to {mode['fps']:.0f} fps" for mode in modes}))
    if settings.sensor_mode:
        allowed = [mode for mode in modes if _name(mode) == settings.sensor_mode]
    else:
        allowed = [mode for mode in modes if _area(mode) >= SAME_VIEW * max(map(_area, modes))]
    if not allowed:
        raise CameraError(f"expected a sensor_mode among {listing}")
    fastest = max(mode["fps"] for mode in allowed)
    if settings.fps and settings.fps > fastest:
        raise CameraError(
            f"it gives this view at {fastest:.0f} fps at most; choose a sensor_mode among {listing}"
        )
    quick = [mode for mode in allowed if mode["fps"] >= min(settings.fps or DEFAULT_FPS, fastest)]
    quick.sort(key=lambda mode: (mode["size"], -mode["bit_depth"]))
    return next((m for m in quick if m["size"][0] >= size[0] and m["size"][1] >= size[1]), quick[-1])


def _name(mode: Mode) -> str:
    return "{}x{}".format(*mode["size"])


def _area(mode: Mode) -> int:
    _, _, width, height = mode["crop_limits"]
    return int(width * height)


def _controls(offered: dict[str, Any], settings: CameraSettings) -> dict[str, Any]:
    controls: dict[str, Any] = {}
    if settings.fps:
        controls["FrameRate"] = settings.fps
    if settings.exposure_us:
        controls["ExposureTime"] = round(settings.exposure_us)
    if settings.focus is not None:
        if "LensPosition" not in offered:
            raise CameraError("its lens is fixed, so focus cannot be set")
        furthest, nearest, _ = offered["LensPosition"]
        if not furthest <= settings.focus <= nearest:
            raise CameraError(f"expected a focus from {furthest:g} to {nearest:g} dioptres")
        controls.update(AfMode=MANUAL_FOCUS, LensPosition=settings.focus)
    return controls


def _load() -> Any:
    try:
        from picamera2 import Picamera2
    except ModuleNotFoundError as missing:
        raise CameraError(
            f"{missing.name} is not installed. Run `sudo apt install python3-picamera2`, and make the "
            "environment with --system-site-packages"
        ) from None
    except (ImportError, ValueError) as failure:
        raise CameraError(
            f"Picamera2 does not load beside NumPy {np.__version__} ({failure}). It needs the system's own "
            "NumPy; install as docs/boards.md shows"
        ) from None
    return Picamera2
