"""Reading a survey from its folder."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from beamvis.codebook import Codebook
from beamvis.errors import SurveyError
from beamvis.prediction import ENDS, Box, End
from beamvis.survey.columns import BOX_COLUMNS, CORNERS, REQUIRED_COLUMNS, UNKNOWN
from beamvis.survey.row import THOUSANDS, Row
from beamvis.survey.sweeps import Sweeps, read_sweeps
from beamvis.survey.table import Names, Table
from beamvis.survey.times import on_one_clock

if TYPE_CHECKING:
    from beamvis.images import Frame

BOX_OVERHANG = 0.02  # of the frame; labelling tools and detectors overshoot its edge a little

BoxesByFrame = dict[str, dict[str, dict[End, Box]]]
"""By capture, camera and radio."""


@dataclass(frozen=True)
class Capture:
    """One moment. A camera in `boxes` is fully labelled: a device that it lacks is hidden from it."""

    name: str
    group: str
    time_s: float | None = None
    """On one clock for the whole survey, even if the table's starts again in each pass."""
    images: dict[str, Path] = field(default_factory=dict)
    boxes: dict[str, dict[End, Box]] = field(default_factory=dict)
    unknown: dict[str, list[Box]] = field(default_factory=dict)
    """By camera: what a detector found. Any of them may be the station, and they do not label the frame."""


@dataclass(frozen=True)
class Survey:
    folder: Path
    captures: list[Capture]
    sweeps: Sweeps
    codebooks: dict[End, Codebook]
    """One for each end that steers; only beam numbers where the folder has no file for it."""

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Survey":
        folder = Path(folder)
        if not any((folder / f"{name}.csv").is_file() for name in ("frames", "boxes", "sweeps")):
            found = "none of them" if folder.is_dir() else "no such folder"
            raise SurveyError(
                f"{folder}: expected a folder with frames.csv, boxes.csv or sweeps.csv, found {found}"
            )
        files = {end: codebook_path(folder, end) for end in ENDS}
        given = {end: Codebook.load(path) for end, path in files.items() if path.exists()}
        names, cameras = Names(), Names()
        images = _read_frames(folder, names, cameras)
        boxes, unknown = read_boxes(folder / "boxes.csv", names, cameras)
        path = folder / "sweeps.csv"
        sweeps = read_sweeps(path, given, names) if path.exists() else Sweeps([], {}, has_snr=False)
        codebooks = {
            end: given.get(end) or Codebook.of_numbers(beams)
            for at, end in enumerate(ENDS)
            if (beams := [beam for pair in sweeps.pairs if (beam := pair[at]) is not None])
        }
        moments = _read_captures(folder, names)
        captures = [
            Capture(
                name,
                *moments.get(name, (name, None)),
                images.get(name, {}),
                boxes.get(name, {}),
                unknown.get(name, {}),
            )
            for name in sorted({*images, *boxes, *unknown, *sweeps.values, *sweeps.lost})
        ]
        return cls(folder, captures, sweeps, codebooks)

    @property
    def cameras(self) -> list[str]:
        return sorted({camera for one in self.captures for camera in (*one.images, *one.boxes, *one.unknown)})

    def saved_boxes(self) -> BoxesByFrame:
        """What `boxes.csv` holds now, by capture and camera. It may have changed since `load`."""
        names = Names(capture.name for capture in self.captures)
        return read_boxes(self.folder / "boxes.csv", names, Names(self.cameras))[0]

    def frame(self, capture: Capture, camera: str) -> "Frame":
        """One frame as BGR, checked against its boxes."""
        from beamvis.images import read_image  # an access point replays sweeps without OpenCV

        frame = read_image(capture.images[camera])
        height, width = frame.shape[:2]
        for device, (x0, y0, x1, y1) in capture.boxes.get(camera, {}).items():
            if is_outside((x0, y0, x1, y1), width, height):
                raise SurveyError(
                    f"{self.folder / 'boxes.csv'}: the {device} box of capture {capture.name}, camera "
                    f"{camera}, is ({x0:g}, {y0:g}, {x1:g}, {y1:g}), outside its {width} x {height} frame"
                )
        return frame

    def frames(self, capture: Capture, cameras: Iterable[str]) -> dict[str, "Frame"]:
        """A capture's frames from those of `cameras` that took one."""
        return {camera: self.frame(capture, camera) for camera in cameras if camera in capture.images}


def is_outside(box: Box, width: int, height: int) -> bool:
    """Of a frame, by more than a survey's box may be."""
    x0, y0, x1, y1 = box
    return max(-x0 / width, -y0 / height, x1 / width - 1, y1 / height - 1) > BOX_OVERHANG


def thousands_hint(row: Row) -> str:
    """The likely cause of an impossible box, if a corner is written as 1,206 or 1.206."""
    for text in map(row.text, CORNERS):
        if THOUSANDS.fullmatch(text.replace(".", ",")):
            return f"; if {text} has a thousands separator, leave that out"
    return ""


def codebook_path(folder: Path, end: End) -> Path:
    return folder / f"{end}_codebook.json"


def open_table(path: Path) -> Table:
    return Table(path, REQUIRED_COLUMNS[path.name])


def _rows(path: Path) -> Iterable[Row]:
    return open_table(path) if path.exists() else ()


def _read_frames(folder: Path, names: Names, cameras: Names) -> dict[str, dict[str, Path]]:
    images: dict[str, dict[str, Path]] = defaultdict(dict)
    for row in _rows(folder / "frames.csv"):
        capture, camera, image = names[row.name("capture")], cameras[row.name("camera")], row.name("image")
        # macOS and Windows store an accent differently, and copying between them keeps the difference.
        spellings = (folder / unicodedata.normalize(f, image.replace("\\", "/")) for f in ("NFC", "NFD"))
        if not (path := next(filter(os.path.isfile, spellings), None)):
            raise row.error(f"the image {image} is missing; paths are relative to {folder}")
        if images[capture].setdefault(camera, path) != path:
            raise row.error(f"capture {capture} already has another image from camera {camera}")
    return images


def read_boxes(
    path: Path, names: Names, cameras: Names
) -> tuple[BoxesByFrame, dict[str, dict[str, list[Box]]]]:
    """The radios' boxes, and the `unknown` ones."""
    boxes: BoxesByFrame = {}
    unknown: dict[str, dict[str, list[Box]]] = {}
    for row in Table(path, BOX_COLUMNS) if path.exists() else ():
        capture, camera = names[row.name("capture")], cameras[row.name("camera")]
        box = row.number("x0"), row.number("y0"), row.number("x1"), row.number("y1")
        if is_unknown(row):
            unknown.setdefault(capture, {}).setdefault(camera, []).append(_checked(box, row))
            continue
        labelled = boxes.setdefault(capture, {}).setdefault(camera, {})
        if not row.optional("device") and all(math.isnan(corner) or corner == 0 for corner in box):
            continue
        if not (device := next((end for end in ENDS if end == row.text("device").lower()), None)):
            raise row.error(f"expected tx, rx or {UNKNOWN} for device, found {row.text('device')!r}")
        if labelled.setdefault(device, _checked(box, row)) != box:
            raise row.error(f"this frame already has another {device} box")
    return boxes, unknown


def _checked(box: Box, row: Row) -> Box:
    x0, y0, x1, y1 = box
    if not (x0 < x1 and y0 < y1):
        found = f"({x0:g}, {y0:g}, {x1:g}, {y1:g}){thousands_hint(row)}"
        raise row.error(f"expected x0 < x1 and y0 < y1, found {found}")
    if x1 - x0 <= 1 and y1 - y0 <= 1:
        raise row.error(
            f"expected a box in pixels, found one of {x1 - x0:g} x {y1 - y0:g}{thousands_hint(row)}"
        )
    return box


def is_unknown(row: Row) -> bool:
    """Of a row of `boxes.csv`."""
    return row.text("device").lower() == UNKNOWN


def _read_captures(folder: Path, names: Names) -> dict[str, tuple[str, float | None]]:
    moments: dict[str, tuple[str, float | None]] = {}
    groups = Names()
    for row in _rows(folder / "captures.csv"):
        name, time_s = names[row.name("capture")], row.number("time_s")
        moment = groups[row.optional("group") or name], None if math.isnan(time_s) else time_s
        if moments.setdefault(name, moment) != moment:
            raise row.error(f"capture {name} already has another group or time")
    times_s = on_one_clock(
        {name: time for name, (_, time) in moments.items() if time is not None},
        {name: group for name, (group, _) in moments.items()},
    )
    return {name: (group, times_s.get(name)) for name, (group, _) in moments.items()}
