"""Progress on standard error."""

import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

MIN_SPAN = 6  # Fewer consecutive captures than this are named one by one.
MAX_SPANS = 500  # One message lists at most this many spans, which fill a screen.


def tell(text: str) -> None:
    tqdm.write(text, sys.stderr)


def tell_left_out(why: str, names: Collection[str], among: Sequence[str]) -> None:
    """Name captures, if there are any. Those that follow one another `among` the survey's become a span."""
    if not (chosen := set(names)):
        return
    runs = [list(run) for is_chosen, run in groupby(among, chosen.__contains__) if is_chosen]
    spans = [", ".join(run) if len(run) < MIN_SPAN else f"{run[0]} to {run[-1]}" for run in runs]
    unnamed = sum(map(len, runs[MAX_SPANS:]))
    listed = ", ".join(spans[:MAX_SPANS]) + (f" and {unnamed} more" if unnamed else "")
    tell(f"Left out, {len(chosen)} of {len(among)} captures: {why}\n  {listed}")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """A bar that moves on a terminal, and writes a line now and then to a log."""
    return tqdm(
        items,
        f"{title:<28}",
        total,
        bar_format="{desc} {percentage:3.0f}% |{bar:24}| {elapsed} < {remaining}",
        mininterval=0.2 if sys.stderr.isatty() else 20,
    )
