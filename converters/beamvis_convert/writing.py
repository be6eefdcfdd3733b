"""Making and changing surveys, without losing what they hold."""

import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from filelock import FileLock

from beamvis.errors import SurveyError
from beamvis.files import contents, replacing
from beamvis.prediction import ENDS, Box, End
from beamvis.survey import BOX_COLUMNS, CORNERS, Capture, Survey
from beamvis.table import Names, Row, Table, name_key, write_table

BOXES_LOCK = ".boxes.lock"

Labels = Mapping[tuple[str, str], Mapping[End, Box]]
"""The boxes of whole frames, by capture and camera."""


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder that appears whole, where there was none or an empty one."""
    if folder.exists() and (not folder.is_dir() or contents(folder)):
        raise SurveyError(f"{folder} exists; choose a new folder")
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft


def save_boxes(folder: Path, labels: Labels, devices: Collection[End] = ENDS) -> None:
    """Set these frames' boxes of these devices. All other rows stay, and so do further columns."""
    path = folder / "boxes.csv"
    with FileLock(folder / BOXES_LOCK):  # or two commands that save at once would each drop the other's rows
        if not path.exists():
            write_table(path, BOX_COLUMNS, [])
        table = Table(path, BOX_COLUMNS)
        frames: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in table:
            frames[name_key(row.text("capture")), name_key(row.text("camera"))].append(row)
        for (capture, camera), boxes in labels.items():
            key = name_key(capture), name_key(camera)
            blank = table.new_row({"capture": capture, "camera": camera})
            frames[key] = _relabelled(frames[key], blank, boxes, devices)
        table.rewrite(path, chain.from_iterable(frames.values()))


def _relabelled(
    rows: Sequence[Row], blank: Row, boxes: Mapping[End, Box], devices: Collection[End]
) -> list[Row]:
    """One frame's rows with new boxes. A row with no device says that no radio is visible."""
    before = {row.optional("device").lower(): row for row in rows}
    after = [before[end] for end in ENDS if end in before and end not in devices]
    for end in (end for end in ENDS if end in devices and end in boxes):
        corners = {column: round(float(side), 1) for column, side in zip(CORNERS, boxes[end], strict=True)}
        after.append(before.get(end, before.get("", blank)).changed({"device": end, **corners}))
    return after or [next(iter(rows), blank).changed(dict.fromkeys(["device", *CORNERS]))]


def copy_captures(survey: Survey, captures: Sequence[Capture], folder: Path) -> None:
    """A survey of these captures alone, with all their samples and columns, and copies of their frames."""
    folder.mkdir()
    by_key = {name_key(capture.name): capture for capture in captures}
    cameras = Names(survey.cameras)

    def with_copied_image(row: Row) -> Row:
        image = by_key[name_key(row.text("capture"))].images[cameras[row.text("camera")]]
        path = copy_image(image, survey.folder, folder, row.line)
        return row.changed({"image": unicodedata.normalize("NFC", path)})  # as a code page spells accents

    for name in ("frames.csv", "boxes.csv", "sweeps.csv", "captures.csv"):
        if (survey.folder / name).exists():
            table = Table(survey.folder / name, ["capture"])
            rows = (row for row in table if name_key(row.text("capture")) in by_key)
            table.rewrite(folder / name, map(with_copied_image, rows) if name == "frames.csv" else rows)
    for codebook in survey.folder.glob("?x_codebook.json"):
        shutil.copyfile(codebook, folder / codebook.name)


def copy_image(image: Path, old: Path, new: Path, number: int) -> str:
    """Copy an image to the same place in another folder, and give its path there."""
    inside = image.is_relative_to(old) and ".." not in image.relative_to(old).parts
    path = image.relative_to(old) if inside else Path("outside", f"{number}-{image.name}")
    (new / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(image, new / path)
    return path.as_posix()
