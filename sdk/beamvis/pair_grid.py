"""A site's beam pairs as cells of a table, with a row for each tx beam and a column for each rx beam."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.prediction import Pair

Levels = NDArray[np.float32]
"""(pairs,): a value for each beam pair, higher being better."""
Numbers = NDArray[np.intp]
"""Pairs by their indices, or beams by their rows or columns."""


class PairGrid:
    """Beams are listed by number, which says nothing of their directions. Axis 0 is tx, and axis 1 is rx."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.beams = [sorted({pair[axis] for pair in pairs}, key=lambda beam: beam or 0) for axis in (0, 1)]
        """Each end's beam numbers. An end that does not steer has the one beam `None`."""
        self.shape = len(self.beams[0]), len(self.beams[1])
        row_of, column_of = ({beam: place for place, beam in enumerate(beams)} for beams in self.beams)
        self.rows = np.array([row_of[tx] for tx, _ in pairs])
        """(pairs,): each pair's row. `columns` has its column."""
        self.columns = np.array([column_of[rx] for _, rx in pairs])
        self.cells = self.rows * self.shape[1] + self.columns
        """(pairs,): each one's place in the flattened table."""
        self.pairs_at = np.full(self.shape, -1)
        """(rows, columns): each pair's place in `pairs`, or -1 where the site has no such pair."""
        self.pairs_at[self.rows, self.columns] = np.arange(len(pairs))

    def beam_of(self, pair: int, axis: int) -> int:
        """A pair's row or column."""
        return int((self.rows, self.columns)[axis][pair])

    def beams_of(self, pairs: Numbers, axis: int) -> Numbers:
        """Several pairs' rows or columns."""
        return np.asarray((self.rows, self.columns)[axis][pairs])

    def with_beams(self, pairs: Numbers, axis: int, beams: Numbers) -> Numbers:
        """The pairs, (n,), with other rows or columns, (n, others). A beam or a pair that is none is -1."""
        kept = self.beams_of(pairs, 1 - axis)[:, None]
        return np.where(beams < 0, -1, self.pairs_at[(kept, beams) if axis else (beams, kept)])

    def table(self, levels: Levels, missing: float) -> NDArray[np.float32]:
        """Lay out (..., pairs) as (..., rows, columns), with `missing` where there is no pair."""
        return np.where(self.pairs_at < 0, missing, levels[..., self.pairs_at]).astype(np.float32)


def fill_unmeasured(sweeps: NDArray[np.floating]) -> Levels:
    """One sweep or many, (..., pairs), with each one's lowest level in place of NaN."""
    return np.where(np.isnan(sweeps), np.nanmin(sweeps, axis=-1, keepdims=True), sweeps).astype(np.float32)
