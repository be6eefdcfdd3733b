"""Making and changing surveys, without losing what they hold."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import replacing
from beamvis.prediction import Box, End
from beamvis.survey import BOX_COLUMNS, FRAME_COLUMNS, Capture, Survey
from beamvis.table import Table, name_key, write_table

Labels = Mapping[tuple[str, str], Mapping[End, Box]]
"""The boxes of whole frames, by capture and camera."""


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder that appears whole, where there was none or an empty one."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SurveyError(f"{folder} exists; choose a new folder")
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft


def save_boxes(folder: Path, labels: Labels) -> None:
    """Set these frames' boxes. Other frames' rows stay, with any further columns."""
    rows: list[Sequence[object]] = []
    for frame, boxes in labels.items():
        seen = [(*frame, end, *(round(side, 1) for side in box)) for end, box in boxes.items()]
        rows += seen or [(*frame, *[""] * 5)]
    if not (path := folder / "boxes.csv").exists():
        write_table(path, BOX_COLUMNS, rows)
        return
    table, replaced = Table(path, BOX_COLUMNS), {tuple(map(name_key, frame)) for frame in labels}
    kept = (r for r in table if (name_key(r.text("capture")), name_key(r.text("camera"))) not in replaced)
    table.rewrite(path, kept, BOX_COLUMNS, rows)


def copy_captures(survey: Survey, captures: Sequence[Capture], folder: Path) -> None:
    """A survey of these captures alone, with all their samples and columns, and copies of their frames."""
    folder.mkdir()
    names, frames = {name_key(capture.name) for capture in captures}, list[tuple[str, str, str]]()
    for name in ("boxes.csv", "sweeps.csv", "captures.csv"):
        if (survey.folder / name).exists():
            table = Table(survey.folder / name, ["capture"])
            table.rewrite(folder / name, (row for row in table if name_key(row.text("capture")) in names))
    for codebook in survey.folder.glob("?x_codebook.json"):
        shutil.copyfile(codebook, folder / codebook.name)
    for capture in captures:
        for camera, image in capture.images.items():
            frames.append((capture.name, camera, copy_image(image, survey.folder, folder, len(frames))))
    if frames:
        write_table(folder / "frames.csv", FRAME_COLUMNS, frames)


def copy_image(image: Path, old: Path, new: Path, number: int) -> str:
    """Copy an image to the same place in another folder, and give its path there."""
    inside = image.is_relative_to(old) and ".." not in image.relative_to(old).parts
    path = image.relative_to(old) if inside else Path("outside", f"{number}-{image.name}")
    (new / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(image, new / path)
    return path.as_posix()
