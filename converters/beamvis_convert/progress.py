"""Progress on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def tell(text: str) -> None:
    tqdm.write(text, sys.stderr)


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """A bar that moves on a terminal, and writes a line now and then to a log."""
    return tqdm(
        items,
        f"{title:<28}",
        total,
        bar_format="{desc} {percentage:3.0f}% |{bar:24}| {elapsed} < {remaining}",
        mininterval=0.2 if sys.stderr.isatty() else 20,
    )
