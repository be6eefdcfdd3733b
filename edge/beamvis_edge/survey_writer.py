"""Adding captures to a survey, so that a crash or a full disk loses none that was finished."""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from beamvis.codebook import Codebook
from beamvis.errors import SurveyError
from beamvis.files import MAX_TEXT_BYTES, replacing
from beamvis.images import Frame, as_jpeg
from beamvis.prediction import ENDS, End, Pair
from beamvis.survey import FRAME_COLUMNS, Survey
from beamvis.table import Table, format_rows, write_table

JOURNAL = ".unfinished"
"""While a capture is being added: each table's size before it, and the lines that it adds."""
JPEG_QUALITY = 92
FULL_BYTES = MAX_TEXT_BYTES - 2**20  # with room for one more sweep


class SurveyWriter:
    """Use in a `with` block, which keeps other writers out."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.count, self._number = folder, 0, 0
        self._prepared: dict[str, Sequence[str]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}

    def __enter__(self) -> "SurveyWriter":
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise SurveyError(f"{self.folder} is being recorded by another process") from None
        self._undo()
        if any(self.folder.glob("*.csv")):
            survey = Survey.load(self.folder)
            numbers = (int(match[1]) for c in survey.captures if (match := re.fullmatch(r"c(\d+)", c.name)))
            self.count, self._number = len(survey.captures), max(numbers, default=-1) + 1
            for capture in survey.captures:
                for camera in capture.images.keys() - self._shapes.keys():
                    self._shapes[camera] = survey.frame(capture, camera).shape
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

    def add(
        self,
        frames: Mapping[str, Frame],
        snrs_db: Mapping[Pair, float | None] | Pair,
        group: str,
        time_s: float,
    ) -> None:
        """`snrs_db` is a sweep, or the one pair that the radios chose."""
        name = self.next_name
        samples = (
            [(*pair, None if snr is None else round(snr, 2)) for pair, snr in snrs_db.items()]
            if isinstance(snrs_db, Mapping)
            else [snrs_db]
        )
        used = [at for at, value in enumerate(samples[0]) if value is not None or at == len(ENDS)]
        paths = {
            camera: f"{re.sub(r'[^A-Za-z0-9_-]', '_', camera)}/{name}-{n}.jpg"
            for n, camera in enumerate(frames)
        }
        tables: dict[str, tuple[Sequence[str], Iterable[Sequence[object]]]] = {
            "sweeps.csv": (
                ["capture", *(("tx_beam", "rx_beam", "snr_db")[at] for at in used)],
                ([name, *(sample[at] for at in used)] for sample in samples),
            ),
            "captures.csv": (["capture", "group", "time_s"], [(name, group, round(time_s, 3))]),
            "frames.csv": (FRAME_COLUMNS, ((name, *entry) for entry in paths.items())),
        }
        for table, (columns, _) in tables.items():
            self._prepare(table, columns)
        if (self.folder / "sweeps.csv").stat().st_size > FULL_BYTES:
            raise SurveyError(
                f"{self.folder} holds all the sweeps that one survey may; record into a new folder"
            )
        for camera, frame in frames.items():
            if (shape := self._shapes.setdefault(camera, frame.shape)) != frame.shape:
                raise SurveyError(
                    f"camera {camera}: expected {shape[1]} x {shape[0]} like the survey's other frames, "
                    f"found {frame.shape[1]} x {frame.shape[0]}"
                )
            with replacing(self.folder / paths[camera]) as draft:
                draft.write_bytes(as_jpeg(frame, frame.shape[1], JPEG_QUALITY))
        self._append({table: "".join(format_rows(rows)) for table, (_, rows) in tables.items()})
        self._number, self.count = self._number + 1, self.count + 1

    def _prepare(self, name: str, columns: Sequence[str]) -> None:
        """Write a table again with these columns first, in case a spreadsheet has saved it its own way."""
        if self._prepared.get(name) == columns:
            return
        path = self.folder / name
        table = Table(path, ["capture"]) if path.exists() else None
        if not (table and (row := next(iter(table), None))):
            write_table(path, columns, [])
        else:
            held = [c for c in ("tx_beam", "rx_beam") if row.optional(c)] + [
                *table.columns.keys() & {"snr_db"}
            ]
            if name == "sweeps.csv" and held != list(columns[1:]):
                raise SurveyError(
                    f"{path} has {held}, and these radios give {list(columns[1:])}; record into a new folder"
                )
            table.rewrite(path, table, columns)
        self._prepared[name] = columns

    def _append(self, lines: Mapping[str, str]) -> None:
        with replacing(self.folder / JOURNAL) as draft:
            draft.write_text(
                json.dumps(
                    {name: [(self.folder / name).stat().st_size, text] for name, text in lines.items()}
                )
            )
        try:
            for name, text in lines.items():
                with (self.folder / name).open("ab") as table:
                    table.write(text.encode())
                    table.flush()
                    os.fsync(table.fileno())
        except OSError:
            with suppress(OSError):
                self._undo()
            raise
        (self.folder / JOURNAL).unlink()
        os.fsync(self._lock)  # or a power cut could bring the journal back, and undo a finished capture

    def _undo(self) -> None:
        """Take an unfinished capture's lines out of each table that has not been edited since."""
        if not (journal := self.folder / JOURNAL).exists():
            return
        for name, (size, text) in json.loads(journal.read_text()).items():
            with (self.folder / Path(name).name).open("rb+") as table:
                table.seek(size)
                if (tail := table.read()) and text.encode().startswith(tail):
                    table.truncate(size)
        journal.unlink()
