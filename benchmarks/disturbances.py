"""What happens to a camera in service. Each takes a frame and gives another of the same size."""

from collections.abc import Callable
from functools import partial
from typing import cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis.vision.camera_frame import Color
from beamvis_convert.training.augment import blur, compress

Disturbance = Callable[[Frame], Frame]

FLICKER_HZ = 1.3  # The bands drift at the beat between the mains and the frame rate.


def move(frame: Frame, right: float = 0, down: float = 0, degrees: float = 0, zoom: float = 1) -> Frame:
    """Shift, turn and zoom a frame. `right` and `down` are shares of its width."""
    height, width = frame.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix[:, 2] += np.array([right, down]) * width
    return cast(Frame, cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REFLECT))


def carry(frame: Frame, share: float = 0.03) -> Frame:
    """Parallax: the bottom of the picture is near, and moves by `share` of the width. The top stays."""
    height, width = frame.shape[:2]
    shear = np.array([[1, share * width / height, 0], [0, 1, 0]])
    return cast(Frame, cv2.warpAffine(frame, shear, (width, height), borderMode=cv2.BORDER_REFLECT))


def dim(frame: Frame, gain: float) -> Frame:
    return cast(Frame, cv2.convertScaleAbs(frame, alpha=gain))


def flicker(frame: Frame, time_s: float, bands: float = 3, depth: float = 0.15) -> Frame:
    """Mains light through a rolling shutter: level bands that drift down, `depth` darker and brighter."""
    phases = 2 * np.pi * (bands * np.linspace(0, 1, len(frame)) - FLICKER_HZ * time_s)
    gains = (1 + depth * np.sin(phases)).astype(np.float32)
    return np.asarray(np.minimum(frame * gains[:, None, None], 255), np.uint8)


def add_noise(frame: Frame, sigma: float) -> Frame:
    noise = np.random.default_rng(0).normal(0, sigma, frame.shape)
    return np.clip(frame + noise, 0, 255).astype(np.uint8)


def add_marker(frame: Frame, donor: Frame, box: Box) -> Frame:
    """A second radio: the `box` of another frame, at the same place in this one."""
    x0, y0, x1, y1 = (max(round(side), 0) for side in box)
    frame = frame.copy()
    frame[y0:y1, x0:x1] = dim(donor[y0:y1, x0:x1], frame[::8, ::8].mean() / donor[::8, ::8].mean())
    return frame


def colour_blocks(frame: Frame) -> Frame:
    blocks = np.random.default_rng(int(frame[::16, ::16].sum())).integers(
        256, size=(30, 40, 3), dtype=np.uint8
    )
    return cast(Frame, cv2.resize(blocks, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST))


WAYS = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1), "aslant": (0.707, -0.707)}

NUDGED: dict[str, Disturbance] = {
    **{
        f"{share:.2%} {way}": partial(move, right=share * x, down=share * y)
        for share in (0.0025, 0.005, 0.02, 0.05)
        for way, (x, y) in WAYS.items()
    },
    **{f"turned {degrees}": partial(move, degrees=degrees) for degrees in (3, -3)},
    **{f"zoomed {zoom}": partial(move, zoom=zoom) for zoom in (1.05, 0.95)},
    "all at once": partial(move, right=-0.05, down=0.03, degrees=3, zoom=1.05),
}
"""Under these disturbances, the selector must follow the camera."""

MOVED: dict[str, Disturbance] = {
    **{f"15% {way}": partial(move, right=0.15 * x, down=0.15 * y) for way, (x, y) in WAYS.items()},
    "turned 15": partial(move, degrees=15),
    "zoomed 1.3": partial(move, zoom=1.3),
    "carried": carry,
}
"""Under these disturbances, the selector must be right or decline."""

HARMLESS: dict[str, Disturbance] = {
    "0.1% aslant": partial(move, right=0.0007, down=0.0007),
    "light x 0.6": partial(dim, gain=0.6),
    "light x 1.4": partial(dim, gain=1.4),
    "blur 1 px": partial(blur, sigma_px=1),
    "blur 2 px": partial(blur, sigma_px=2),
    "JPEG quality 15": partial(compress, quality=15),
    "noise 6 levels": partial(add_noise, sigma=6),
}
"""Under these disturbances, the selector must go on answering."""

FOREIGN: dict[str, Disturbance] = {
    "black": np.zeros_like,
    "white": lambda frame: np.full_like(frame, 255),
    "flat red": lambda frame: np.full_like(frame, (20, 20, 200)),
    "noise": lambda frame: np.random.default_rng(int(frame.sum())).integers(
        256, size=frame.shape, dtype=np.uint8
    ),
    "colour blocks": colour_blocks,
    "mirrored": lambda frame: frame[:, ::-1],
    "upside down": lambda frame: frame[::-1, ::-1],
}
"""The selector must never answer for these pictures."""


def in_format(frame: Frame, color: Color) -> Frame:
    """A BGR frame with even sides, as a camera would deliver it in that pixel format."""
    if color == "bgr":
        return frame
    if color in ("rgb", "grey"):
        return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB if color == "rgb" else cv2.COLOR_BGR2GRAY))
    height, width = frame.shape[:2]
    planar = cast(Frame, cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420))
    if color == "i420":
        return planar
    interleaved = np.dstack(list(planar[height:].reshape(2, height // 2, width // 2))).reshape(-1, width)
    if color == "nv12":
        return np.vstack([planar[:height], interleaved])
    return np.dstack([planar[:height], interleaved.repeat(2, axis=0)])
