"""Adding captures to a survey. No picture is replaced, and no crash or full disk loses a finished one."""

import fcntl
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from beamvis.codebook import Codebook
from beamvis.errors import SurveyError
from beamvis.files import MAX_TEXT_BYTES, SCRATCH_PREFIX
from beamvis.images import Frame, as_jpeg
from beamvis.prediction import End, Pair
from beamvis.survey import Survey
from beamvis.sweeps import MAX_CELLS, MAX_PAIRS
from beamvis.table import Cells, Table, write_table
from beamvis_edge.journal import append_to_all, undo_unfinished, write_durably

JPEG_QUALITY = 92
OWN_NAME = re.compile(r"\bc(\d{1,9})\b", re.IGNORECASE)
"""As in the capture c00012, its group from-c00012 and its picture c00012-0.jpg."""
OWN_FILE = re.compile(r"(sweeps|captures|frames)\.csv|.x_codebook\.json|\.unfinished|c\d+-\d+\.jpg")
BEAM_COLUMNS = ("tx_beam", "rx_beam")

Measured = Mapping[Pair, float | None] | Pair
"""A sweep in dB, or the one pair that the radios chose."""


class SurveyWriter:
    """Use in a `with` block, which keeps other writers out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        """The captures that have both a frame and a measurement."""
        self._number = 0
        self._swept = 0
        self._pairs: set[Pair] = set()
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._tables: dict[tuple[str, ...], Table] = {}

    def __enter__(self) -> "SurveyWriter":
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            undo_unfinished(self.folder)
            self._remove_abandoned_drafts()
            self._number = self._first_unused_number()
            if any((self.folder / name).exists() for name in ("frames.csv", "boxes.csv", "sweeps.csv")):
                self._resume(Survey.load(self.folder))
        except BaseException as failure:
            os.close(self._lock)
            if isinstance(failure, BlockingIOError):
                raise SurveyError(f"{self.folder} is being recorded by another process") from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    @property
    def next_name(self) -> str:
        return f"c{self._number:05d}"

    def keep_codebook(self, end: End, codebook: Codebook) -> None:
        if not (path := self.folder / f"{end}_codebook.json").exists():
            codebook.save(path)
        elif Codebook.load(path).identity != codebook.identity:
            raise SurveyError(f"{path} is not the codebook of the {end} radio; record into a new folder")

    def add(self, frames: Mapping[str, Frame], measured: Measured, group: str, time_s: float) -> None:
        name = self.next_name
        pairs = self._pairs | (set(measured) if isinstance(measured, Mapping) else {measured})
        self._check_room(pairs)
        self._check_sizes(frames)
        images = {
            camera: f"{re.sub(r'[^A-Za-z0-9_-]', '_', camera)}/{name}-{number}.jpg"
            for number, camera in enumerate(frames)
        }
        rows: dict[str, Sequence[Cells]] = {
            "sweeps.csv": _sweep_rows(name, measured),
            "captures.csv": [{"capture": name, "group": group, "time_s": round(time_s, 3)}],
            "frames.csv": [{"capture": name, "camera": c, "image": image} for c, image in images.items()],
        }
        additions = {file: self._open(file, list(new[0])).appendix(new) for file, new in rows.items()}
        if (self.folder / "sweeps.csv").stat().st_size + len(additions["sweeps.csv"]) > MAX_TEXT_BYTES:
            raise self._full()

        for camera, image in images.items():
            _write_picture(self.folder / image, frames[camera])
        append_to_all(self.folder, additions)
        self._pairs = pairs
        self._number += 1
        self._swept += 1
        self.count += 1

    def _remove_abandoned_drafts(self) -> None:
        """Those of a recorder that was killed. Labelling or training may be at work on any others."""
        for scratch in [*self.folder.glob(f"{SCRATCH_PREFIX}*"), *self.folder.glob(f"*/{SCRATCH_PREFIX}*")]:
            drafts = [draft.name for draft in scratch.glob("*/*")]
            if all(map(OWN_FILE.fullmatch, drafts)):
                shutil.rmtree(scratch, ignore_errors=True)

    def _first_unused_number(self) -> int:
        """Past all that a file or a row still bears, whatever else the user has renamed or deleted."""
        names = [picture.name for picture in self.folder.glob("*/*.jpg")]
        if (path := self.folder / "captures.csv").exists():
            names += [row.text(column) for row in Table(path, ["capture"]) for column in ("capture", "group")]
        return _number_after(names)

    def _resume(self, survey: Survey) -> None:
        self._number = max(self._number, _number_after([capture.name for capture in survey.captures]))
        self._pairs = set(survey.sweeps.pairs)
        self._swept = len(survey.sweeps.values) + len(survey.sweeps.lost)
        self.count = sum(bool(c.images) and c.name in survey.sweeps.values for c in survey.captures)
        for capture in survey.captures:
            for camera in capture.images.keys() - self._shapes.keys():
                self._shapes[camera] = survey.frame(capture, camera).shape

    def _check_room(self, pairs: set[Pair]) -> None:
        if len(pairs) > MAX_PAIRS:
            raise SurveyError(
                f"{self.folder}: expected at most {MAX_PAIRS:,} beam pairs, and the radios have measured "
                f"{len(pairs):,}; have them sweep fewer beams"
            )
        if len(pairs) * (self._swept + 1) > MAX_CELLS:
            raise self._full()

    def _full(self) -> SurveyError:
        return SurveyError(
            f"{self.folder} holds all the sweeps that one survey may; record into a new folder"
        )

    def _check_sizes(self, frames: Mapping[str, Frame]) -> None:
        for camera, frame in frames.items():
            if (shape := self._shapes.setdefault(camera, frame.shape)) != frame.shape:
                raise SurveyError(
                    f"camera {camera}: expected {shape[1]} x {shape[0]} like the survey's other frames, "
                    f"found {frame.shape[1]} x {frame.shape[0]}"
                )

    def _open(self, file: str, columns: Sequence[str]) -> Table:
        """The table, with at least these columns. It is written again only if it lacks one."""
        key = (file, *columns)
        if table := self._tables.get(key):
            return table
        path = self.folder / file
        if not path.exists():
            write_table(path, columns, [])
        table = Table(path, ["capture"])
        if file == "sweeps.csv":
            table = _sweeps_for(table, columns)
        if missing := [column for column in columns if column not in table.columns]:
            table.rewrite(path, table, missing)
            table = Table(path, ["capture"])
        self._tables[key] = table
        return table


def _number_after(names: Sequence[str]) -> int:
    return max((int(number) + 1 for name in names for number in OWN_NAME.findall(name)), default=0)


def _sweep_rows(capture: str, measured: Measured) -> list[Cells]:
    def row(pair: Pair) -> dict[str, object]:
        beams = {column: beam for column, beam in zip(BEAM_COLUMNS, pair, strict=True) if beam is not None}
        return {"capture": capture, **beams}

    if not isinstance(measured, Mapping):
        return [row(measured)]
    return [row(pair) | {"snr_db": None if snr is None else round(snr, 2)} for pair, snr in measured.items()]


def _sweeps_for(table: Table, columns: Sequence[str]) -> Table:
    """A table for rows with these columns, which must be of the same kind as any that it has."""
    if not (row := next(iter(table), None)):
        write_table(table.path, columns, [])
        return Table(table.path, ["capture"])
    held = [column for column in BEAM_COLUMNS if row.optional(column)]
    held += ["snr_db"] if "snr_db" in table.columns else []
    if held != list(columns[1:]):
        raise SurveyError(
            f"{table.path} has {held}, and these radios give {list(columns[1:])}; record into a new folder"
        )
    return table


def _write_picture(path: Path, frame: Frame) -> None:
    path.parent.mkdir(exist_ok=True)
    try:
        write_durably(path, as_jpeg(frame, frame.shape[1], JPEG_QUALITY), "xb")
    except FileExistsError:
        raise
    except OSError:
        path.unlink(missing_ok=True)  # it is ours, and cut short
        raise
