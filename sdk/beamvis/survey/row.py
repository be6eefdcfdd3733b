"""Reading the values in a table's rows: one row at a time or, in a long table, a column of many."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from beamvis.errors import SurveyError

NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A spreadsheet runs a cell that starts with = or @, or with a sign that is not part of a number.
FORMULA = re.compile(r"[=@]|[-+](?![\d.,]+(e[-+]?\d+)?$|$)", re.IGNORECASE)
MAX_NUMBER = 1e15  # Up to here, a float holds every whole number exactly.

Cells = Mapping[str, object]
"""A row to write: its values by column."""


@dataclass(frozen=True, slots=True)
class Layout:
    """What the rows of one table share."""

    path: Path
    delimiter: str
    columns: Mapping[str, int]
    """The position of each named column."""
    width: int
    """The number of columns, with or without a name."""


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Its errors name the file and the line."""

    layout: Layout
    line: int
    cells: list[str]

    def error(self, message: str) -> SurveyError:
        """An error for the caller to raise, which has this row's file and line before the message."""
        return SurveyError(f"{self.layout.path}, line {self.line}: {message}")

    def text(self, column: str) -> str:
        """The cell without its outer spaces; empty if the table has no such column."""
        at = self.layout.columns.get(column)
        text = "" if at is None or at >= len(self.cells) else self.cells[at].strip()
        return text[1:] if text[:1] == "'" and FORMULA.match(text, 1) else text

    def optional(self, column: str) -> str:
        """The cell's text, which is empty if the cell marks a missing value, as "n/a" does."""
        return "" if (text := self.text(column)).lower() in NO_VALUE else text

    def name(self, column: str) -> str:
        """The text of a cell that must not be empty."""
        if name := self.text(column):
            return name
        raise self.error(f"{column} is empty")

    def number(self, column: str) -> float:
        """The cell as a finite number, or NaN if it is empty or marks a missing value."""
        if not (text := self.optional(column)):
            return math.nan
        if self.layout.delimiter == "," and THOUSANDS.fullmatch(text):
            raise self.error(f"the comma in {column} {text!r} could mark decimals or thousands; use a point")
        try:
            number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise self.error(f"expected a number for {column}, found {text!r}") from None
        if number == -math.inf:  # A lost sample has no power, which is minus infinity in dB.
            return math.nan
        if abs(number) > MAX_NUMBER:
            raise self.error(f"expected a finite number for {column}, found {text!r}")
        return number

    def integer(self, column: str) -> int:
        """The value of a cell that must hold a whole number."""
        number = self.number(column)
        if not number.is_integer():
            raise self.error(f"expected a whole number for {column}, found {self.text(column)!r}")
        return int(number)


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows of a table. Converting a column of them at once is much faster than row by row."""

    layout: Layout
    lines: Sequence[int]
    """The line of the file on which each row starts, counted from 1."""
    flat_cells: list[str]
    """The cells of one row after another. Every row has `layout.width` of them."""

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(len(self.lines)))

    def _row(self, at: int) -> Row:
        width = self.layout.width
        return Row(self.layout, self.lines[at], self.flat_cells[at * width : (at + 1) * width])

    def cells(self, column: str) -> list[str]:
        """Each row's cell in this column, as it is written. They are empty if there is no such column."""
        at = self.layout.columns.get(column)
        return [""] * len(self.lines) if at is None else self.flat_cells[at :: self.layout.width]

    def read_cached(
        self, keys: Sequence[Hashable], cache: dict[Hashable, int], read: Callable[[Row], int]
    ) -> list[int]:
        """The result of `read` for each row. It is called only for rows whose key is not yet in `cache`."""
        with suppress(KeyError):
            return list(map(cache.__getitem__, keys))
        for at, key in enumerate(keys):
            if key not in cache:
                cache[key] = read(self._row(at))
        return list(map(cache.__getitem__, keys))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """What `Row.number` gives for each row. Shape (rows,)."""
        cells = self.cells(column)
        if self.layout.delimiter != ",":
            cells = [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            filled = [cell or "nan" for cell in cells] if "" in cells else cells
            numbers = np.fromiter(map(float, filled), np.float64, len(cells))
            if not (np.abs(numbers) > MAX_NUMBER).any():
                return numbers
        return np.array([row.number(column) for row in self])
