"""A caller's frame in any pixel format, of which only the pixels that are read get converted to BGR.

A format is a set of planes. Each plane is sampled by itself, and the few samples are then converted.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, cast, get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.errors import BeamvisError, FrameError
from beamvis.images import GREEN, Frame, Size

Color = Literal["bgr", "rgb", "grey", "nv12", "i420", "yuyv"]

MAX_SQUEEZE = 1.5
"""How far a frame's aspect ratio may be from its survey's. A 16:9 view in 704 x 576 pixels is 1.45."""

SHAPES: dict[Color, str] = {
    "bgr": "(height, width, 3)",
    "rgb": "(height, width, 3)",
    "grey": "(height, width)",
    "nv12": "(height * 3 / 2, width) with an even width",
    "i420": "(height * 3 / 2, width) with an even width",
    "yuyv": "(height, width, 2) with an even width",
}

BLACK_LUMA, NO_CHROMA = 16, 128
YUV_GAINS = np.array([(1.164, 2.018, 0), (1.164, -0.391, -0.813), (1.164, 0, 1.596)])
"""Blue, green and red from Y, U and V, by ITU-R BT.601 in its limited range, as in OpenCV's `cvtColor`."""
YUV_TO_BGR = np.column_stack([YUV_GAINS, -YUV_GAINS @ (BLACK_LUMA, NO_CHROMA, NO_CHROMA)])


class Plane(NamedTuple):
    """One of a format's grids of samples. Each covers the whole frame."""

    samples: Frame
    """(rows, columns) or (rows, columns, channels)."""
    across: int = 1
    """How many of the frame's pixels share a sample, side by side."""
    down: int = 1
    black: tuple[int, ...] = (0,)
    """Each channel's level in a black picture."""


class CameraFrame:
    """A frame that can be read as BGR, whatever its pixel format. It copies none of the caller's array."""

    def __init__(self, array: Frame, color: Color = "bgr") -> None:
        self._color = color
        self._planes = _split_into_planes(array, color)
        height, width = self._planes[0].samples.shape[:2]
        self.size: Size = width, height

    @cached_property
    def block_px(self) -> int:
        """A part of the frame can be cut from all its planes if its sides lie at multiples of this."""
        return max(plane.across for plane in self._planes)

    def read(self, sample: Callable[[Plane], Frame]) -> Frame:
        """A BGR picture, (rows, columns, 3), from the samples that `sample` takes of each plane."""
        return _merge_to_bgr([sample(plane) for plane in self._planes], self._color)

    def green_at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Frame:
        """The green level of some pixels. The rows and columns are 2-D arrays, whose shape the result has."""
        if self._color in ("bgr", "rgb"):  # Their green needs no other channel, which halves the time.
            return cast(Frame, self._planes[0].samples[rows, columns, GREEN])
        return self.read(lambda plane: plane.samples[rows // plane.down, columns // plane.across])[..., GREEN]

    def shrunk(self, size: Size) -> Frame:
        """All of it in BGR at `size`. Each pixel is the mean of four bilinear samples."""
        return self.read(lambda plane: resize(plane.samples, size, supersampling=2))


def resize(samples: Frame, size: Size, supersampling: int) -> Frame:
    """Each new pixel is the mean of `supersampling` bilinear samples across and as many down."""
    fine = cast(Frame, cv2.resize(samples, (size[0] * supersampling, size[1] * supersampling)))
    return average_down(fine, size)


def average_down(samples: Frame, size: Size) -> Frame:
    """Each new pixel is the mean of the area that it covers."""
    if samples.shape[1::-1] == size:
        return samples
    return cast(Frame, cv2.resize(samples, size, interpolation=cv2.INTER_AREA))


def check_color(color: Color) -> Color:
    if color not in get_args(Color):
        raise BeamvisError(f"expected one of {get_args(Color)} for color, found {color!r}")
    return color


def check_frame(array: object, camera: str, surveyed: Size, color: Color = "bgr") -> CameraFrame:
    """The frame, if it has that format and could be the surveyed view. Otherwise it raises `FrameError`."""
    if not isinstance(array, np.ndarray):
        found = "None; did the camera's read fail?" if array is None else type(array).__name__
    elif array.dtype != np.uint8 or not _has_shape_of(array, color):
        found = f"{array.dtype} of shape {array.shape}{_suggest_color(array)}"
    else:
        frame = CameraFrame(array, color)
        _check_aspect_ratio(frame.size, camera, surveyed)
        return frame
    raise FrameError(f"camera {camera!r}: expected a uint8 array of shape {SHAPES[color]}, found {found}")


def _check_aspect_ratio(size: Size, camera: str, surveyed: Size) -> None:
    squeeze = size[0] * surveyed[1] / (size[1] * surveyed[0])
    if max(squeeze, 1 / squeeze) >= MAX_SQUEEZE:
        raise FrameError(
            f"camera {camera!r}: expected about the aspect ratio of {surveyed[0]} x {surveyed[1]}, "
            f"found {size[0]} x {size[1]}; use the camera mode of the survey"
        )


def _has_shape_of(array: Frame, color: Color) -> bool:
    if array.ndim < 2 or not array.size:
        return False
    rows, columns, *channels = array.shape
    if color in ("bgr", "rgb"):
        return channels in ([3], [4])
    if color == "yuyv":
        return channels == [2] and columns % 2 == 0
    has_one_channel = channels in ([], [1])
    return has_one_channel and (color == "grey" or (rows % 3 == 0 and columns % 2 == 0))


def _suggest_color(array: Frame) -> str:
    fitting = [f"color={color!r}" for color in get_args(Color) if _has_shape_of(array, color)]
    if array.dtype != np.uint8 or not fitting:
        return ""
    return f". For such frames, give the selector {' or '.join(fitting)}"


def _split_into_planes(array: Frame, color: Color) -> list[Plane]:
    """The format's planes, as views of the array. The first has the frame's full size."""
    rows, width = array.shape[:2]
    if color in ("bgr", "rgb", "grey"):
        return [Plane(array)]
    if color == "yuyv":
        # Y has the first channel of each pixel. U and V have the second and fourth of each pair of pixels.
        black = BLACK_LUMA, NO_CHROMA
        pairs = array.reshape(rows, width // 2, 4)
        return [Plane(array, black=black), Plane(pairs, across=2, black=2 * black)]
    height = rows * 2 // 3
    luma, chroma = Plane(array[:height], black=(BLACK_LUMA,)), array[height:]
    if color == "nv12":
        return [luma, Plane(chroma.reshape(height // 2, width // 2, 2), 2, 2, (NO_CHROMA, NO_CHROMA))]
    return [luma, *(Plane(one, 2, 2, (NO_CHROMA,)) for one in chroma.reshape(2, height // 2, width // 2))]


def _merge_to_bgr(planes: Sequence[Frame], color: Color) -> Frame:
    """Convert planes that have been sampled to one size into a BGR picture."""
    if color == "bgr":
        has_alpha = planes[0].shape[2] == 4
        return cast(Frame, cv2.cvtColor(planes[0], cv2.COLOR_BGRA2BGR)) if has_alpha else planes[0]
    if color == "rgb":
        return cast(Frame, cv2.cvtColor(planes[0], cv2.COLOR_RGB2BGR))
    if color == "grey":
        return cast(Frame, cv2.cvtColor(planes[0], cv2.COLOR_GRAY2BGR))
    channels = [channel for plane in planes for channel in cv2.split(plane)]
    if color == "yuyv":
        y, _, _, u, _, v = channels
        channels = [y, u, v]
    return cast(Frame, cv2.transform(cv2.merge(channels), YUV_TO_BGR))
