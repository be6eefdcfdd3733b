"""Reading, writing and decoding pictures."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.errors import FrameError
from beamvis.files import replacing
from beamvis.memory import within_memory

Frame = NDArray[np.uint8]
Size = tuple[int, int]
"""Width and height in pixels."""

GREEN = 1  # Green has the same index in BGR and RGB, and is the least noisy channel.
# Decoding takes up to 9 bytes a pixel, while the frame before is still in memory.
MAX_PIXELS = within_memory(120_000_000, bytes_each=16)
REDUCTIONS = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4}


def read_image(path: Path) -> Frame:
    try:
        return decode_image(path.read_bytes())
    except OSError as failure:
        raise FrameError(f"{path}: {failure.strerror}") from None
    except FrameError as failure:
        raise FrameError(f"{path}: {failure}") from None


def write_image(path: Path, frame: Frame) -> None:
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise FrameError(f"{path}: expected a name that ends in .png or .jpg")
    with replacing(path) as draft:
        draft.write_bytes(cv2.imencode(path.suffix, frame)[1].tobytes())


def at_most(frame: Frame, max_width: int) -> Frame:
    zoom = min(max_width / frame.shape[1], 1)
    return cast(Frame, cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))


def as_jpeg(frame: Frame, max_width: int, quality: int = 80) -> bytes:
    return cv2.imencode(".jpg", at_most(frame, max_width), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_image(data: bytes, max_pixels: int = MAX_PIXELS, reduction: int = 1) -> Frame:
    """A picture as BGR, turned upright by its EXIF tag. Its size is checked before it is decoded.

    Its sides are divided by `reduction`, one of `REDUCTIONS`. For a JPEG, that spares much of the work.
    """
    from PIL import Image  # Pillow is slow to import, and `predict` decodes nothing.

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            width, height = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "BMP", "TIFF", "WEBP"]).size
    except Image.DecompressionBombError:
        raise FrameError(f"expected at most {max_pixels:,} pixels, found far more") from None
    except (OSError, ValueError):
        raise FrameError("expected a JPEG, PNG, BMP, TIFF or WebP picture") from None
    if width * height > max_pixels:
        raise FrameError(f"expected at most {max_pixels:,} pixels, found {width} x {height}")
    with suppress(cv2.error, MemoryError):
        if (frame := cv2.imdecode(np.frombuffer(data, np.uint8), REDUCTIONS[reduction])) is not None:
            return cast(Frame, frame)
    raise FrameError(f"the picture of {width} x {height} is damaged, or too large for OpenCV to decode")
