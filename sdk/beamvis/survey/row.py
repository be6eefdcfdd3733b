"""Reading the values in a table's rows: one row at a time or, in a long table, a column of many."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from beamvis.errors import SurveyError

if TYPE_CHECKING:
    from beamvis.survey.table import Table

NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
FORMULA = re.compile(r"[=@]|[-+](?![\d.,]+(e[-+]?\d+)?$|$)", re.IGNORECASE)
MAX_NUMBER = 1e15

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
        if abs(number) > MAX_NUMBER:
            raise self.error(f"expected a finite number for {column}, found {text!r}")
        return number

    def integer(self, column: str) -> int:
        number = self.number(column)
        if not number.is_integer():
            raise self.error(f"expected a whole number for {column}, found {self.text(column)!r}")
        return int(number)


@dataclass(frozen=True)
class RowBlock:
    """Some rows, each with a cell for every column. It gives what they would one by one, only faster."""

    table: "Table"
    lines: Sequence[int]
    columns: list[list[str]]
    next_line: int

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(len(self.lines)))

    def _row(self, at: int) -> Row:
        return Row(self.table, self.lines[at], [column[at] for column in self.columns])

    def cells(self, column: str) -> list[str]:
        """Empty ones if the table has no such column."""
        at = self.table.columns.get(column)
        return [""] * len(self.lines) if at is None else self.columns[at]

    def coded(
        self, keys: Sequence[Hashable], codes: dict[Hashable, int], read: Callable[[Row], int]
    ) -> list[int]:
        """`read` of each row. Rows with the same key give the same, which `codes` remembers."""
        with suppress(KeyError):
            return list(map(codes.__getitem__, keys))
        for at, key in enumerate(keys):
            if key not in codes:
                codes[key] = read(self._row(at))
        return list(map(codes.__getitem__, keys))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """`Row.number` of each."""
        cells = self.cells(column)
        if self.table.delimiter != ",":
            cells = [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            filled = [cell or "nan" for cell in cells] if "" in cells else cells
            numbers = np.fromiter(map(float, filled), np.float64, len(cells))
            if not (np.abs(numbers) > MAX_NUMBER).any():
                return numbers
        return np.array([row.number(column) for row in self])
