"""CSV tables, as people and spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from beamvis.errors import SurveyError
from beamvis.files import MAX_TEXT_BYTES, TextFile, replacing
from beamvis.memory import within_memory
from beamvis.survey.columns import DECIMAL_COLUMNS
from beamvis.survey.journal import size_before_unfinished
from beamvis.survey.row import FORMULA, Cells, Layout, Row, RowBlock

if TYPE_CHECKING:
    from _csv import Reader

MAX_NAMES = within_memory(5_000_000, bytes_each=10_000)  # `evaluate` keeps about 5 KB for each capture.
DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 20  # The header is looked for in so many lines.
MAX_HEADER_CHARACTERS = 100_000  # This is below the `csv` module's limit for one cell.
CHUNK_CHARACTERS = 16_000
BLOCK_ROWS = 256  # The cells of so many rows stay in the processor's cache.
SAMPLED_ROWS = 100  # So many rows are searched for a decimal comma.


class Table:
    """The rows under the first line that names all the `required` columns, in any order or letter case.

    Whatever is written back keeps the table's own encoding, delimiter, title and columns. An append that
    a crash left unfinished is not read.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self._file = TextFile.at(path, SurveyError, MAX_TEXT_BYTES, size_before_unfinished(path))
        self._key = required[0]
        with self._file.open() as lines:
            self._titles, self.delimiter, self.header = self._find_header(lines, required)
            line_ends = lines.newlines if isinstance(lines.newlines, tuple) else (lines.newlines,)
        self._line_end = next((end for end in ("\r\n", "\n", "\r") if end in line_ends), "\n")
        self._header_line = len(self._titles) + 1
        self._names = names = [_column_name(cell) for cell in self.header]
        self.columns = {name: at for at, name in enumerate(names) if name}
        if twice := next((name for name in self.columns if names.count(name) > 1), None):
            raise SurveyError(f"{path}, line {self._header_line}: two columns are named {twice}")
        self._layout = Layout(path, self.delimiter, self.columns, len(names))

    def _find_header(self, lines: Iterable[str], required: Sequence[str]) -> tuple[list[str], str, list[str]]:
        """The lines above the header, its delimiter, and its cells."""
        top: list[str] = []
        for line in islice(lines, MAX_TITLE_LINES):
            for delimiter in DELIMITERS:
                cells = next(_csv_reader([line[:MAX_HEADER_CHARACTERS]], delimiter))
                if set(required) <= set(map(_column_name, cells)):
                    return top, delimiter, cells
            top.append(line.rstrip("\n"))
        found = next(filter(None, (line.strip(f"{DELIMITERS} ") for line in top)), "")[:100]
        raise SurveyError(f"{self.path}: expected a header with {', '.join(required)}, found {found!r}")

    def __iter__(self) -> Iterator[Row]:
        for block in self.blocks():
            yield from block

    def blocks(self) -> Iterator[RowBlock]:
        """All the rows, in blocks. Blank rows and repeated headers are left out."""
        with self._file.open() as text:
            reader = _csv_reader(islice(_lines_of(text), self._header_line, None), self.delimiter)
            while True:
                first_line = self._header_line + reader.line_num + 1
                records: list[list[str]] = []
                try:
                    records.extend(islice(reader, BLOCK_ROWS))
                except csv.Error as failure:
                    line = first_line + sum(map(_count_lines, records))
                    raise Row(self._layout, line, []).error(f"{failure}; is a quote left open?") from None
                if not records:
                    return
                next_line = self._header_line + reader.line_num + 1
                block = RowBlock(self._layout, range(first_line, next_line), _flatten(records))
                yield block if self._is_tidy(block, records) else self._tidy(records, first_line)

    def _is_tidy(self, block: RowBlock, records: Sequence[list[str]]) -> bool:
        """Whether each record is one line with a cell for each column, and is neither blank nor a header."""
        if len(block.lines) != len(records) or set(map(len, records)) != {self._layout.width}:
            return False
        return all(_column_name(cell) not in ("", self._key) for cell in set(block.cells(self._key)))

    def _tidy(self, records: Sequence[list[str]], first_line: int) -> RowBlock:
        """Pad short records, leave out blank ones and headers, and refuse those that are broken."""
        width = self._layout.width
        lines, rows = [], []
        line = first_line
        for cells in records:
            row = Row(self._layout, line, cells)
            if any(map(self._holds_a_row, cells)):
                raise row.error("a cell runs on into the rows below; is a quote left open?")
            if "".join(cells[width:]).strip():
                raise row.error(f"expected {width} values, found {len(cells)}; is a comma unquoted?")
            if "".join(cells).strip() and not self._repeats_header(cells):
                lines.append(line)
                rows.append((cells + [""] * width)[:width])
            line += _count_lines(cells)
        return RowBlock(self._layout, lines, _flatten(rows))

    def _holds_a_row(self, cell: str) -> bool:
        _, _, later_lines = cell.partition("\n")
        return bool(later_lines) and later_lines.count(self.delimiter) >= len(self._names) - 1

    def _repeats_header(self, cells: Sequence[str]) -> bool:
        """Whether a record is the header again, as happens when two tables are pasted together."""
        return all(_column_name(cell) == name for cell, name in zip(cells, self._names, strict=False))

    def new_row(self, values: Cells) -> Row:
        """A row for this table that has these values, and is empty in the other columns."""
        return self.changed(Row(self._layout, 0, []), values)

    def changed(self, row: Row, values: Cells) -> Row:
        """A copy of one of this table's rows, with new values in some columns."""
        cells = row.cells + [""] * (len(self.header) - len(row.cells))
        for column, value in values.items():
            if column in self.columns:
                cells[self.columns[column]] = self._spell(value)
        return Row(self._layout, row.line, cells)

    def _spell(self, value: object) -> str:
        """A value as this table writes it."""
        if isinstance(value, float) and self._has_decimal_commas:
            return str(value).replace(".", ",")
        return "" if value is None else str(value)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        if self.delimiter == ",":
            return False
        rows = islice(self, SAMPLED_ROWS)
        return any("," in row.text(column) for row in rows for column in DECIMAL_COLUMNS)

    def appendix(self, rows: Iterable[Cells]) -> bytes:
        """The bytes that add these rows to the table's file as it is now."""
        lines = "".join(self._format(self.new_row(values).cells for values in rows))
        line_ends = self._encode("\n"), self._encode("\r")
        with self.path.open("rb") as file:
            file.seek(-len(line_ends[0]), os.SEEK_END)
            ends_open = file.read() not in line_ends
        return self._encode(self._line_end + lines if ends_open else lines)

    def rewrite(self, path: Path, rows: Iterable[Row], more_columns: Sequence[str] = ()) -> None:
        """Write the table with these rows in place of its own, and any empty columns after its last."""
        header = [*self.header, *more_columns]
        # Cells are not stripped: what looks like a space may be a letter of another code page.
        body = ((row.cells + [""] * len(header))[: len(header)] for row in rows)
        titles = (title + self._line_end for title in self._titles)
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(self._file.byte_order_mark)
            file.writelines(map(self._encode, chain(titles, self._format(chain([header], body)))))

    def _format(self, rows: Iterable[Iterable[object]]) -> Iterator[str]:
        return format_rows(rows, self.delimiter, self._line_end)

    def _encode(self, text: str) -> bytes:
        try:
            return text.encode(self._file.encoding)
        except UnicodeEncodeError as failure:
            letters = text[failure.start : failure.end]
            raise SurveyError(f"{self.path}: its encoding lacks {letters!r}; save it as UTF-8") from None


def _csv_reader(lines: Iterable[str], delimiter: str) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _lines_of(text: io.TextIOWrapper) -> Iterator[str]:
    """The lines of an open `TextFile`. Reading many at once is much faster than iterating over it."""
    chunks = iter(lambda: text.read(CHUNK_CHARACTERS) + text.readline(), "")
    return chain.from_iterable(map(io.StringIO, chunks))


def _count_lines(cells: Sequence[str]) -> int:
    """How many lines of the file a record takes. A quoted cell may hold line breaks."""
    return 1 + "".join(cells).count("\n")


def _flatten(records: Iterable[list[str]]) -> list[str]:
    cells: list[str] = []
    for record in records:
        cells += record
    return cells


def name_key(name: str) -> str:
    """A key that is the same for a name in any letter case, and for 007 and the 7 that Excel makes of it."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return key.lstrip("0") if key.isdecimal() else key


class Names(dict[str, str]):
    """Gives each name one spelling: `names[text]` is the first text that had the same `name_key`."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_key = {name_key(name): name for name in known}

    def __missing__(self, text: str) -> str:
        if len(self._by_key) >= MAX_NAMES and name_key(text) not in self._by_key:
            raise SurveyError(f"expected at most {MAX_NAMES:,} captures, groups or cameras in a survey")
        return self.setdefault(text, self._by_key.setdefault(name_key(text), text))


def format_rows(
    rows: Iterable[Iterable[object]], delimiter: str = ",", line_end: str = "\n"
) -> Iterator[str]:
    """Lines of CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which `Row` drops."""
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter, lineterminator=line_end)
    for row in rows:
        writer.writerow(f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row)
        yield line.getvalue()
        line.truncate(line.seek(0))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a new table as UTF-8 with commas. It replaces any earlier file, whole or not at all."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(format_rows(chain([columns], rows)))


@lru_cache(maxsize=256)  # Cells of the key column are compared with the header, and often repeat.
def _column_name(cell: str) -> str:
    """A header cell as a column's name, so that "SNR (dB)" becomes "snr_db"."""
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))
