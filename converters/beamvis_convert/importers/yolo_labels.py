"""One YOLO label file. Each line is a class, then a box, a polygon or a pose, in fractions of the frame."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size
from beamvis.prediction import Box
from beamvis.survey.reader import BOX_OVERHANG

BOX_VALUES = 4  # A box is its centre's x and y, its width and its height.
VISIBILITIES = {0, 1, 2}  # A keypoint's third value says that it is not labelled, hidden or visible.
KEYPOINT_MARGIN = 1.5  # A pose's box is enlarged so many times, since a keypoint may lie a little outside it.
MALFORMED = "expected a class, then x, y, width and height from 0 to 1"


class LineError(ValueError):
    """A line is malformed. The message says what was expected of it."""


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
            if not (kind.is_integer() and _is_in_the_frame(box) and x0 < x1 and y0 < y1):
                raise LineError(MALFORMED)
        except ValueError as failure:
            expected = failure if isinstance(failure, LineError) else MALFORMED
            raise SurveyError(f"{path}, line {number}: {expected}, found {line[:80]!r}") from None
        labels.append((int(kind), (x0 * width, y0 * height, x1 * width, y1 * height)))
    return labels


def refuse_undeclared_poses(paths: Iterable[Path]) -> None:
    """Refuse an export whose polygons mostly look like poses. One line alone cannot tell the two apart."""
    polygons = []
    for path in paths:
        lines = [list(map(float, line.split()))[1:] for line in read_text(path, SurveyError).splitlines()]
        polygons += [(path, values) for values in lines if _could_be_a_polygon(values)]
    poses = [path for path, values in polygons if _is_like_a_pose(values)]
    if len(poses) > len(polygons) / 2:
        raise SurveyError(
            f"{poses[0]}: its lines could be polygons, but look like poses with keypoints. For poses, "
            "data.yaml needs kpt_shape; for polygons, export boxes instead"
        )


def _box(values: Sequence[float], is_pose: bool) -> Box:
    """The box of one line's values, in fractions of the frame.

    A pose is a box followed by keypoints. A box alone may be followed by a detector's confidence.
    """
    if not is_pose and _could_be_a_polygon(values):
        xs, ys = values[::2], values[1::2]
        return min(xs), min(ys), max(xs), max(ys)
    rest = values[BOX_VALUES:]
    has_visibilities = len(rest) % 3 == 0 and set(rest[2::3]) <= VISIBILITIES
    if is_pose or len(rest) <= 1 or has_visibilities or _is_like_a_pose(values):
        return _leading_box(values)
    raise LineError("expected a box, a polygon or a pose")


def _could_be_a_polygon(values: Sequence[float]) -> bool:
    return len(values) > BOX_VALUES and len(values) % 2 == 0 and max(values) <= 1 + BOX_OVERHANG


def _is_like_a_pose(values: Sequence[float]) -> bool:
    """Whether the values read as a box with keypoints near it.

    Read as a polygon, a pose would have its second corner at (width, height), far from the other corners.
    """
    rest = values[BOX_VALUES:]
    surroundings = _leading_box(values, KEYPOINT_MARGIN)
    if not _is_in_the_frame(_leading_box(values)) or _holds(surroundings, values[2], values[3]):
        return False
    for step in (2, 3):  # A keypoint is x and y, with or without a third value.
        keypoints = [point for point in zip(rest[::step], rest[1::step], strict=False) if point != (0, 0)]
        if len(rest) % step == 0 and all(_holds(surroundings, x, y) for x, y in keypoints):
            return True
    return False


def _leading_box(values: Sequence[float], scale: float = 1) -> Box:
    x, y, width, height = values[:BOX_VALUES]
    half_width, half_height = scale * width / 2, scale * height / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def _is_in_the_frame(box: Box) -> bool:
    return all(-BOX_OVERHANG <= side <= 1 + BOX_OVERHANG for side in box)


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
