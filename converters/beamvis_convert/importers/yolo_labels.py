"""One YOLO label file. Each line is a class, then a box, a polygon or a pose, in shares of the frame."""

from collections.abc import Sequence
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size
from beamvis.prediction import Box
from beamvis.survey import BOX_OVERHANG

BOX_VALUES = 4  # its centre's x and y, its width and its height
VISIBILITIES = {0, 1, 2}  # a keypoint's third value: not labelled, hidden, or visible
MALFORMED = "expected a class, then x, y, width and height from 0 to 1"


class LineError(ValueError):
    """Says what was expected of a line."""


def read_labels(path: Path, size: Size, is_pose: bool = False) -> list[tuple[int, Box]]:
    """Each line's class, and its box in the pixels of a frame of `size`."""
    width, height = size
    labels = []
    for number, line in enumerate(read_text(path, SurveyError).splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            x0, y0, x1, y1 = box = _box(values, is_pose)
            inside = all(-BOX_OVERHANG <= side <= 1 + BOX_OVERHANG for side in box)
            if not (kind.is_integer() and inside and x0 < x1 and y0 < y1):
                raise LineError(MALFORMED)
        except ValueError as failure:
            expected = failure if isinstance(failure, LineError) else MALFORMED
            raise SurveyError(f"{path}, line {number}: {expected}, found {line[:80]!r}") from None
        labels.append((int(kind), (x0 * width, y0 * height, x1 * width, y1 * height)))
    return labels


def _box(values: Sequence[float], is_pose: bool) -> Box:
    """A pose is a box followed by keypoints. A box alone may be followed by a detector's confidence."""
    x, y, width, height = values[:BOX_VALUES]
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    rest = values[BOX_VALUES:]
    in_triples = len(rest) % 3 == 0 and set(rest[2::3]) <= VISIBILITIES
    could_be_a_polygon = len(rest) % 2 == 0 and max(rest, default=0) <= 1 + BOX_OVERHANG
    if is_pose or len(rest) <= 1 or (in_triples and not could_be_a_polygon):
        return box
    # Read as a polygon, a pose has a corner at its (width, height), far from all the others.
    step = 3 if in_triples else 2
    keypoints = [point for point in zip(rest[::step], rest[1::step], strict=False) if point != (0, 0)]
    like_a_pose = all(_holds(box, *point) for point in keypoints) and not _holds(box, width, height)
    if len(rest) % 2 or like_a_pose:
        raise LineError("expected a box or a polygon; for a pose with keypoints, data.yaml needs kpt_shape")
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
