"""CSV tables, as people and spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text_file, replacing
from beamvis.survey.columns import DECIMAL_COLUMNS

DELIMITERS = ",;\t|"
MAX_TITLE_LINES, MAX_HEADER = 20, 100_000
NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
FORMULA = re.compile(r"[=@]|[-+](?![\d.,]+(e[-+]?\d+)?$|$)", re.IGNORECASE)
SAMPLED_ROWS = 100  # enough to meet a number that is not whole

Cells = Mapping[str, object]
"""A row to write: its values by column."""


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Its errors name the file and the line."""

    table: "Table"
    line: int
    cells: list[str]

    def error(self, message: str) -> SurveyError:
        return SurveyError(f"{self.table.path}, line {self.line}: {message}")

    def text(self, column: str) -> str:
        """The cell without its outer spaces; empty if the table has no such column."""
        return self.cell(self.table.columns.get(column))

    def cell(self, at: int | None) -> str:
        text = "" if at is None or at >= len(self.cells) else self.cells[at].strip()
        return text[1:] if text[:1] == "'" and FORMULA.match(text, 1) else text

    def changed(self, values: Cells) -> "Row":
        """This row with new values in some columns."""
        cells = self.cells + [""] * (len(self.table.header) - len(self.cells))
        for column, value in values.items():
            if column in self.table.columns:
                cells[self.table.columns[column]] = self.table.spell(value)
        return Row(self.table, self.line, cells)

    def optional(self, column: str) -> str:
        """The cell's text; empty if it says that it has none."""
        return "" if (text := self.text(column)).lower() in NO_VALUE else text

    def name(self, column: str) -> str:
        if name := self.text(column):
            return name
        raise self.error(f"{column} is empty")

    def number(self, column: str) -> float:
        """A finite number, or NaN where the cell says that it has none."""
        if not (text := self.optional(column)):
            return math.nan
        if self.table.delimiter == "," and THOUSANDS.fullmatch(text):
            raise self.error(f"the comma in {column} {text!r} could mark decimals or thousands; use a point")
        try:
            number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise self.error(f"expected a number for {column}, found {text!r}") from None
        if number == -math.inf:  # the logarithm of no power
            return math.nan
        if abs(number) > 1e15:
            raise self.error(f"expected a finite number for {column}, found {text!r}")
        return number

    def integer(self, column: str) -> int:
        number = self.number(column)
        if not number.is_integer():
            raise self.error(f"expected a whole number for {column}, found {self.text(column)!r}")
        return int(number)


class Table:
    """The rows under the first line that names all the `required` columns, in any order or letter case.

    Whatever is written back keeps the table's own encoding, delimiter, title and columns.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        text, self._encoding, self._byte_order_mark = read_text_file(path, SurveyError)
        self._line_end = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
        self._lines = io.StringIO(text, newline=None)
        self._titles, self.delimiter, self.header = self._find_header(required)
        self._header_line = len(self._titles) + 1
        self._body = self._lines.tell()
        self._names = names = [_column_name(cell) for cell in self.header]
        self.columns = {name: at for at, name in enumerate(names) if name}
        if twice := next((name for name in self.columns if names.count(name) > 1), None):
            raise SurveyError(f"{path}, line {self._header_line}: two columns are named {twice}")

    def _find_header(self, required: Sequence[str]) -> tuple[list[str], str, list[str]]:
        """The lines above the header, its delimiter, and its cells."""
        top: list[str] = []
        for line in islice(iter(self._lines.readline, ""), MAX_TITLE_LINES):
            for delimiter in DELIMITERS:
                cells = next(csv.reader([line[:MAX_HEADER]], delimiter=delimiter, skipinitialspace=True))
                if set(required) <= set(map(_column_name, cells)):
                    return top, delimiter, cells
            top.append(line.rstrip("\n"))
        found = next(filter(None, (line.strip(f"{DELIMITERS} ") for line in top)), "")[:100]
        raise SurveyError(f"{self.path}: expected a header with {', '.join(required)}, found {found!r}")

    def __iter__(self) -> Iterator[Row]:
        self._lines.seek(self._body)
        reader = csv.reader(self._lines, delimiter=self.delimiter, skipinitialspace=True, strict=False)
        width = len(self._names)
        next_line = self._header_line + 1
        try:
            for cells in reader:
                row = Row(self, next_line, cells)
                next_line = self._header_line + reader.line_num + 1
                spans_lines = next_line > row.line + 1
                if spans_lines and any(self._holds_a_row(cell) for cell in cells):
                    raise row.error("a cell runs on into the rows below; is a quote left open?")
                if len(cells) > width and "".join(cells[width:]).strip():
                    raise row.error(f"expected {width} values, found {len(cells)}; is a comma unquoted?")
                if "".join(cells).strip() and not self._repeats_header(cells):
                    yield row
        except csv.Error as failure:
            raise SurveyError(f"{self.path}, line {next_line}: {failure}; is a quote left open?") from None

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
        position = self._lines.tell()  # a caller may be half-way through the rows
        rows = list(islice(self, SAMPLED_ROWS))
        self._lines.seek(position)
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
            file.write(self._byte_order_mark)
            file.writelines(map(self._encode, chain(titles, self._format(chain([header], body)))))

    def _format(self, rows: Iterable[Iterable[object]]) -> Iterator[str]:
        return format_rows(rows, self.delimiter, self._line_end)

    def _encode(self, text: str) -> bytes:
        try:
            return text.encode(self._encoding)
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


def _column_name(cell: str) -> str:
    """Makes "SNR (dB)" and "snr_db" the same."""
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))
