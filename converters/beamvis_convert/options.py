"""Kinds of value on the command line."""

import math
import re

MAX_SERIES = 65_536


def size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,3})\s*[xX]\s*([1-9]\d{0,3})", text)):
        raise ValueError(f"expected WIDTHxHEIGHT, such as 1000x750, found {text!r}")
    return int(match[1]), int(match[2])


def series(text: str) -> list[float]:
    """Numbers and ranges that include their end: "0:30,59:63" or "-60:60:10"."""
    values: list[float] = []
    for part in text.split(","):
        first, *rest = map(float, part.split(":"))
        last, step = (*rest, 1)[:2] if rest else (first, 1)
        if rest[2:] or not step or not 0 <= (last - first) / step < MAX_SERIES:
            raise ValueError(f"expected FIRST:LAST or FIRST:LAST:STEP, found {part!r}")
        values += (round(first + n * step, 9) for n in range(math.floor((last - first) / step + 1e-9) + 1))
    return values


def beam_numbers(text: str) -> list[int]:
    values = series(text)
    if len(set(values)) < len(values) or not all(
        value.is_integer() and 0 <= value < 2**31 for value in values
    ):
        raise ValueError(f"expected different whole numbers from 0, found {text!r}")
    return list(map(int, values))
