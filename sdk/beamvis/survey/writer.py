"""The one writer of surveys, for recording, importing, labelling and splitting.

It replaces no picture, keeps each table as its user saved it, and loses nothing to a crash or a full disk.
"""

import math
import shutil
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from beamvis.codebook import Codebook
from beamvis.errors import SurveyError
from beamvis.files import MAX_TEXT_BYTES, contents, replacing
from beamvis.prediction import ENDS, End, Pair
from beamvis.survey.columns import BOX_COLUMNS, REQUIRED_COLUMNS
from beamvis.survey.journal import Version, append_to_all, undo_unfinished, version_of, write_durably
from beamvis.survey.new_rows import (
    Labels,
    NewCapture,
    Picture,
    capture_rows,
    frame_key,
    measured_columns,
    relabel,
)
from beamvis.survey.reader import Capture, Survey, codebook_path, is_unknown, open_table
from beamvis.survey.row import Row
from beamvis.survey.sweeps import MAX_CELLS, MAX_PAIRS, Sweeps, read_sweeps
from beamvis.survey.table import MAX_NAMES, Names, Table, name_key, write_table

LOCK = ".lock"
APPENDED = ("sweeps.csv", "captures.csv", "frames.csv")


class SurveyWriter:
    """Changes the survey in one folder. Each change takes a lock, so several processes may write at once."""

    def __init__(self, folder: Path, max_mb: float = math.inf) -> None:
        """`add` refuses whatever would take the whole folder past `max_mb`."""
        self.folder = folder
        self._max_mb = max_mb
        self._bytes: int | None = None
        self.lock = FileLock(folder / LOCK, mode=0o666)  # One user may record, and another label.
        """Hold this lock to read and then change the survey in one step."""
        self._tables: dict[tuple[str, ...], Table] = {}
        """The open tables by file name and columns. They are kept so that an append need not read them."""
        self._versions: dict[str, Version | None] = {}
        """The version of each table that this writer last saw, by file name."""
        self._pairs: set[Pair] | None = None
        self._swept = 0

    @classmethod
    @contextmanager
    def creating(cls, folder: Path) -> Iterator["SurveyWriter"]:
        """A writer for a new survey, which appears in `folder` only if the block ends without an error."""
        if folder.exists() and (not folder.is_dir() or contents(folder)):
            raise SurveyError(f"{folder} exists; choose a new folder")
        with replacing(folder) as draft:
            draft.mkdir()
            yield cls(draft)
            (draft / LOCK).unlink(missing_ok=True)

    def recover(self) -> None:
        """Take out a capture that a crash left unfinished."""
        with self.lock:
            undo_unfinished(self.folder)

    def count_on_from(self, sweeps: Sweeps) -> None:
        """Take the survey's size from its loaded sweeps, so that `add` need not read them to check limits."""
        self._pairs, self._swept = set(sweeps.pairs), len(sweeps.values) + len(sweeps.lost)
        self._versions["sweeps.csv"] = version_of(self.folder / "sweeps.csv")

    def add(self, captures: Sequence[NewCapture]) -> None:
        """Append these captures and write their pictures. After a failure, the tables have none of them."""
        pictures = {picture.path: picture for capture in captures for picture in capture.pictures.values()}
        with self.lock:
            undo_unfinished(self.folder)
            additions, totals = self._prepare(captures)
            self._take_room([*additions.values(), *(picture.content for picture in pictures.values())])
            for picture in pictures.values():
                self._write_picture(picture)
            # A spreadsheet takes no lock, so it may save a table at any moment.
            while not append_to_all(self.folder, additions, self._versions):
                additions, totals = self._prepare(captures)
            self._pairs, self._swept = totals

    def set_boxes(self, labels: Labels, devices: Collection[End] = ENDS) -> None:
        """Set these frames' boxes of these devices. All other rows stay, and so do further columns."""
        path = self.folder / "boxes.csv"
        with self.lock:
            if not path.exists():
                write_table(path, BOX_COLUMNS, [])
            table = open_table(path)
            table.rewrite(path, relabel(table, labels, devices))

    def unlabel(self, capture: str, camera: str) -> None:
        """Take one frame's rows out of `boxes.csv`, except those of a detector."""
        path = self.folder / "boxes.csv"
        frame = name_key(capture), name_key(camera)
        with self.lock:
            table = open_table(path)
            table.rewrite(path, [row for row in table if frame_key(row) != frame or is_unknown(row)])

    def set_codebook(self, end: End, codebook: Codebook) -> None:
        """Write one end's codebook, in place of any earlier one."""
        codebook.save(codebook_path(self.folder, end))

    def copy(self, survey: Survey, captures: Sequence[Capture]) -> None:
        """Fill a new folder with these captures alone: all their rows and columns, and their pictures."""
        by_key = {name_key(capture.name): capture for capture in captures}
        cameras = Names(survey.cameras)

        def with_copied_picture(table: Table, row: Row) -> Row:
            image = by_key[name_key(row.text("capture"))].images[cameras[row.text("camera")]]
            picture = picture_from(image, survey.folder, row.line)
            if not (self.folder / picture.path).exists():  # Two captures may share a picture.
                self._write_picture(picture)
            # A code page can hold an accented letter only in its composed form.
            return table.changed(row, {"image": unicodedata.normalize("NFC", picture.path)})

        self.folder.mkdir(exist_ok=True)
        for file in REQUIRED_COLUMNS:
            if (survey.folder / file).exists():
                table = open_table(survey.folder / file)
                rows = (row for row in table if name_key(row.text("capture")) in by_key)
                if file == "frames.csv":
                    rows = (with_copied_picture(table, row) for row in rows)
                table.rewrite(self.folder / file, rows)
        # The labelling page's notes tell a hidden radio from one that nobody has been asked about yet.
        for path in (*survey.folder.glob("?x_codebook.json"), *survey.folder.glob(".labelling.json")):
            shutil.copyfile(path, self.folder / path.name)

    def _prepare(self, captures: Sequence[NewCapture]) -> tuple[dict[str, bytes], tuple[set[Pair], int]]:
        """The bytes that add these captures to each table as it is now, and the survey's totals with them."""
        self._forget_what_others_saved()
        pairs, swept = self._totals_with(captures)
        self._check_beams(pairs - (self._pairs or set()))
        rows = {file: new for file, new in capture_rows(captures).items() if new}
        additions = {file: self._open(file, list(new[0])).appendix(new) for file, new in rows.items()}
        too_long = any((self.folder / f).stat().st_size + len(additions[f]) > MAX_TEXT_BYTES for f in rows)
        if too_long or swept > MAX_NAMES or len(pairs) * swept > MAX_CELLS:
            raise SurveyError(f"{self.folder} holds all the sweeps that one survey may; use a new folder")
        return additions, (pairs, swept)

    def _forget_what_others_saved(self) -> None:
        """Drop what is cached of each table that another program has changed, since its format may differ."""
        versions = {file: version_of(self.folder / file) for file in APPENDED}
        changed = {file for file in APPENDED if versions[file] != self._versions.get(file)}
        self._versions = versions
        self._tables = {key: table for key, table in self._tables.items() if key[0] not in changed}
        if "sweeps.csv" in changed:
            self._pairs, self._swept = None, 0

    def _totals_with(self, captures: Sequence[NewCapture]) -> tuple[set[Pair], int]:
        """The survey's beam pairs and the number of its swept captures, once it has these too."""
        path = self.folder / "sweeps.csv"
        if self._pairs is None and path.exists():
            self.count_on_from(read_sweeps(path, {}, Names()))
        pairs = set(self._pairs or ())
        measurements = [capture.measured for capture in captures if capture.measured]
        for measured in measurements:
            pairs.update(measured if isinstance(measured, Mapping) else [measured])
        if len(pairs) > MAX_PAIRS:
            raise SurveyError(
                f"{self.folder}: expected at most {MAX_PAIRS:,} beam pairs, and the radios have measured "
                f"{len(pairs):,}; have them sweep fewer beams"
            )
        return pairs, self._swept + len(measurements)

    def _check_beams(self, new_pairs: Collection[Pair]) -> None:
        """Refuse a beam that its codebook lacks, since that would make the whole survey unreadable."""
        for at, end in enumerate(ENDS):
            path = codebook_path(self.folder, end)
            beams = {beam for pair in new_pairs if (beam := pair[at]) is not None}
            if beams and path.exists() and (unknown := beams - Codebook.load(path).weights.keys()):
                raise SurveyError(f"the radios measured {end} beam {min(unknown)}, which {path} lacks")

    def _take_room(self, additions: Sequence[bytes | Path]) -> None:
        """Count these additions towards the folder's size, or refuse them if they would pass its limit."""
        if self._max_mb == math.inf:
            return
        if self._bytes is None:
            self._bytes = sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())
        size = sum(len(one) if isinstance(one, bytes) else one.stat().st_size for one in additions)
        if self._bytes + size > self._max_mb * 1e6:
            raise SurveyError(f"{self.folder} has reached its limit of {self._max_mb:g} MB")
        self._bytes += size

    def _open(self, file: str, columns: Sequence[str]) -> Table:
        """The table, with at least these columns. It is written again only if it lacks one."""
        key = (file, *columns)
        if key in self._tables:
            return self._tables[key]
        path = self.folder / file
        table = open_table(path) if path.exists() else None
        if table is None or (file == "sweeps.csv" and not _has_rows_like(table, columns)):
            write_table(path, columns, [])
            table = self._reopen(file)
        elif missing := [column for column in columns if column not in table.columns]:
            table.rewrite(path, table, missing)
            table = self._reopen(file)
        self._tables[key] = table
        return table

    def _reopen(self, file: str) -> Table:
        """Open a table that this writer has just rewritten, and drop what was cached of it."""
        self._versions[file] = version_of(self.folder / file)
        self._tables = {key: table for key, table in self._tables.items() if key[0] != file}
        return open_table(self.folder / file)

    def _write_picture(self, picture: Picture) -> None:
        path = self.folder / picture.path
        content = picture.content if isinstance(picture.content, bytes) else picture.content.read_bytes()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(path, content, "xb")
        except FileExistsError:
            raise
        except OSError:
            path.unlink(missing_ok=True)  # This call created the file, and could not finish it.
            raise


def picture_from(image: Path, folder: Path, number: int) -> Picture:
    """A picture to copy, which keeps its path from `folder`. If it is outside, `number` makes it unique."""
    is_inside = image.is_relative_to(folder) and ".." not in image.relative_to(folder).parts
    path = image.relative_to(folder) if is_inside else Path("outside", f"{number}-{image.name}")
    return Picture(path.as_posix(), image)


def _has_rows_like(sweeps: Table, columns: Sequence[str]) -> bool:
    """Whether the table has rows. It raises `SurveyError` if they use other columns than new rows would."""
    present = measured_columns(sweeps)
    if present and present != list(columns[1:]):
        raise SurveyError(
            f"{sweeps.path} has {present}, and these radios give {list(columns[1:])}; "
            "record into a new folder"
        )
    return bool(present)
