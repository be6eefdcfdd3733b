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

BOX_OVERHANG = 0.02  # A box may pass the frame's edge by this share of its size, as those of some tools do.

BoxesByFrame = dict[str, dict[str, dict[End, Box]]]
"""Boxes in pixels, as `boxes[capture][camera][end]`."""


@dataclass(frozen=True)
class Capture:
    """One moment of a survey: what the cameras saw. What the radios measured is in `Survey.sweeps`."""

    name: str
    """The name that joins its rows in the survey's tables."""
    group: str
    """The pass that it belongs to, or else its own name. A split keeps each group on one side."""
    time_s: float | None = None
    """Its time in seconds, or `None`. Passes whose clocks overlap are laid end to end."""
    images: dict[str, Path] = field(default_factory=dict)
    """The path of each camera's frame, by the camera's name."""
    boxes: dict[str, dict[End, Box]] = field(default_factory=dict)
    """The radios' boxes by camera and end, each as (x0, y0, x1, y1) in pixels.

    A camera that is listed here is fully labelled, so a radio without a box is hidden from it.
    """
    unknown: dict[str, list[Box]] = field(default_factory=dict)
    """The boxes that a detector found, by camera. Any may be the station. They do not label the frame."""


@dataclass(frozen=True)
class Survey:
    """The frames, boxes and sweeps that were recorded at one site. Open one with `Survey.load`."""

    folder: Path
    """The folder that it was read from."""
    captures: list[Capture]
    """Every capture that has a frame, a box or a sweep, sorted by name."""
    sweeps: Sweeps
    """What the radios measured.

    `sweeps.pairs` lists the (tx, rx) beam pairs, and `sweeps.values[name]` is a capture's array of shape
    (pairs,). If `sweeps.has_snr`, it holds each pair's mean SNR in dB, or NaN if the pair was not measured.
    Otherwise it counts how often the radios chose each pair.
    """
    codebooks: dict[End, Codebook]
    """The codebook of each end that steers. Without a file for that end, it has only the swept numbers."""

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Survey":
        """Read a survey's tables and codebooks. Its images must exist, but are not yet decoded.

        Raises:
            BeamvisError: The folder is no survey, or a file is not valid. The message says where.
        """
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
        """The sorted names of the cameras that have a frame or a box in any capture."""
        return sorted({camera for one in self.captures for camera in (*one.images, *one.boxes, *one.unknown)})

    def saved_boxes(self) -> BoxesByFrame:
        """What `boxes.csv` holds now, by capture and camera. It may have changed since `load`."""
        names = Names(capture.name for capture in self.captures)
        return read_boxes(self.folder / "boxes.csv", names, Names(self.cameras))[0]

    def frame(self, capture: Capture, camera: str) -> "Frame":
        """Decode one camera's frame of a capture, as uint8 BGR of shape (height, width, 3).

        Raises:
            KeyError: The capture has no frame from that camera.
            BeamvisError: The image cannot be decoded, or one of its boxes lies outside it.
        """
        from beamvis.images import read_image  # This is late because replaying sweeps must not need OpenCV.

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
        """What `frame` gives for each of `cameras`, by name. A camera that took no frame is left out."""
        return {camera: self.frame(capture, camera) for camera in cameras if camera in capture.images}


def is_outside(box: Box, width: int, height: int) -> bool:
    """Whether a box passes the edge of a frame of this size by more than `BOX_OVERHANG`."""
    x0, y0, x1, y1 = box
    return max(-x0 / width, -y0 / height, x1 / width - 1, y1 / height - 1) > BOX_OVERHANG


def thousands_hint(row: Row) -> str:
    """The likely cause of an impossible box, if a corner is written as 1,206 or 1.206."""
    for text in map(row.text, CORNERS):
        if THOUSANDS.fullmatch(text.replace(".", ",")):
            return f"; if {text} has a thousands separator, leave that out"
    return ""


def codebook_path(folder: Path, end: End) -> Path:
    """Where the survey in `folder` keeps one end's codebook."""
    return folder / f"{end}_codebook.json"


def open_table(path: Path) -> Table:
    """Open one of a survey's tables. Its file name says which columns it must have."""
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
    """Read the radios' boxes and the `unknown` ones, each by capture and camera. The file may be absent."""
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
    for column, corner in zip(CORNERS, box, strict=True):
        if math.isnan(corner):
            raise row.error(f"{column} has no value. For a hidden radio, leave device and all corners empty")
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
    """Whether a row of `boxes.csv` holds a detector's box, which is not known to be a radio."""
    return row.text("device").lower() == UNKNOWN


def _read_captures(folder: Path, names: Names) -> dict[str, tuple[str, float | None]]:
    """Each capture's group and its time in seconds, by the capture's name."""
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
