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

from beamvis.errors import SurveyError
from beamvis.files import MAX_TEXT_BYTES, TextFile, replacing
from beamvis.memory import within_memory
from beamvis.survey.columns import DECIMAL_COLUMNS
from beamvis.survey.journal import size_before_unfinished
from beamvis.survey.row import FORMULA, Cells, Row, RowBlock

MAX_NAMES = within_memory(5_000_000, bytes_each=10_000)  # `evaluate` keeps about 5 KB of each capture
DELIMITERS = ",;\t|"
MAX_TITLE_LINES, MAX_HEADER = 20, 100_000
BLOCK_CHARACTERS = 16_000  # few enough for their cells to stay in the processor's cache
SAMPLED_ROWS = 100  # enough to meet a number that is not whole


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

    def _find_header(self, lines: Iterable[str], required: Sequence[str]) -> tuple[list[str], str, list[str]]:
        """The lines above the header, its delimiter, and its cells."""
        top: list[str] = []
        for line in islice(lines, MAX_TITLE_LINES):
            for delimiter in DELIMITERS:
                cells = next(csv.reader([line[:MAX_HEADER]], delimiter=delimiter, skipinitialspace=True))
                if set(required) <= set(map(_column_name, cells)):
                    return top, delimiter, cells
            top.append(line.rstrip("\n"))
        found = next(filter(None, (line.strip(f"{DELIMITERS} ") for line in top)), "")[:100]
        raise SurveyError(f"{self.path}: expected a header with {', '.join(required)}, found {found!r}")

    def __iter__(self) -> Iterator[Row]:
        for block in self.blocks():
            yield from block

    def blocks(self) -> Iterator[RowBlock]:
        """All its rows, some at a time. Blank ones and repeated headers are passed over."""
        with self._file.open() as lines:
            for _ in range(self._header_line):
                lines.readline()
            line = self._header_line + 1
            while text := lines.read(BLOCK_CHARACTERS) + lines.readline():
                block = self._split(text, line) or self._parse(text, lines, line)
                line = block.next_line
                yield block

    def _split(self, text: str, first_line: int) -> RowBlock | None:
        """The quick way, for lines that have no quotes, a cell for each column, and no header among them."""
        count, width = text.count("\n"), len(self._names)
        cells = text.replace("\n", f"{self.delimiter}\n{self.delimiter}").split(self.delimiter)
        if cells.pop() or text[-1] != "\n" or '"' in text or cells[width :: width + 1] != ["\n"] * count:
            return None
        columns = [cells[at :: width + 1] for at in range(width)]
        if any(_column_name(cell) in ("", self._key) for cell in set(columns[self.columns[self._key]])):
            return None
        return RowBlock(self, range(first_line, first_line + count), columns, first_line + count)

    def _parse(self, text: str, more: Iterable[str], first_line: int) -> RowBlock:
        """A quoted cell may run on from the `text` into `more` lines."""
        own = io.StringIO(text).readlines()
        reader = csv.reader(chain(own, more), delimiter=self.delimiter, skipinitialspace=True, strict=False)
        width = len(self._names)
        lines, rows = [], []
        while reader.line_num < len(own):
            line = first_line + reader.line_num
            try:
                cells = next(reader)
            except csv.Error as failure:
                raise Row(self, line, []).error(f"{failure}; is a quote left open?") from None
            spans_lines = first_line + reader.line_num > line + 1
            if spans_lines and any(self._holds_a_row(cell) for cell in cells):
                raise Row(self, line, cells).error(
                    "a cell runs on into the rows below; is a quote left open?"
                )
            if len(cells) > width and "".join(cells[width:]).strip():
                raise Row(self, line, cells).error(
                    f"expected {width} values, found {len(cells)}; is a comma unquoted?"
                )
            if "".join(cells).strip() and not self._repeats_header(cells):
                lines.append(line)
                rows.append(cells + [""] * (width - len(cells)))
        columns = [[cells[at] for cells in rows] for at in range(width)]
        return RowBlock(self, lines, columns, first_line + reader.line_num)

    def _holds_a_row(self, cell: str) -> bool:
        _, _, later_lines = cell.partition("\n")
        return later_lines.count(self.delimiter) >= len(self._names) - 1

    def _repeats_header(self, cells: Sequence[str]) -> bool:
        """As where two tables were joined."""
        return all(_column_name(cell) == name for cell, name in zip(cells, self._names, strict=False))

    def new_row(self, values: Cells) -> Row:
        return Row(self, 0, []).changed(values)

    def spell(self, value: object) -> str:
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


def name_key(name: str) -> str:
    """The same for each way of writing a name: in any letter case, or as a spreadsheet's 7 for 007."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return key.lstrip("0") if key.isdecimal() else key


class Names(dict[str, str]):
    """`names[text]` is the spelling in which that name was first met."""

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
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(format_rows(chain([columns], rows)))


@lru_cache(maxsize=256)  # every row's first cell is held against the header
def _column_name(cell: str) -> str:
    """Makes "SNR (dB)" and "snr_db" the same."""
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))
