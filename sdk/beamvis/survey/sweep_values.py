"""A survey's sweeps in memory. Only the samples are kept, since most pairs may have none in most captures."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Samples(NamedTuple):
    """The columns of `sweeps.csv`, each of shape (rows,). Captures and pairs are numbered as first read."""

    captures: NDArray[np.uint32]
    pairs: NDArray[np.uint16]
    snrs_db: NDArray[np.float64] | None
    """Each sample's SNR, which is NaN if the sample was lost. A survey of winners has `None`."""


class SweepValues(Mapping[str, NDArray[np.float64]]):
    """The mapping behind `Sweeps.values`. It builds a capture's array, of shape (pairs,), at each look-up."""

    def __init__(self, samples: Samples, names: Sequence[str], column_of: NDArray[np.intp]) -> None:
        """`column_of` has each pair's index in a capture's array. The samples are changed in place."""
        captures, self._pairs, self._snrs_db = samples
        self._column_of = column_of
        if (captures[1:] < captures[:-1]).any():
            order = np.argsort(captures, kind="stable")
            captures.sort()
            self._pairs[:] = self._pairs[order]
            if self._snrs_db is not None:
                self._snrs_db[:] = self._snrs_db[order]
        starts = np.searchsorted(captures, np.arange(len(names) + 1, dtype=captures.dtype)).tolist()
        self._spans = {name: slice(*span) for name, span in zip(names, pairwise(starts), strict=True)}

        if self._snrs_db is not None:
            is_lost = np.isnan(self._snrs_db)
            self._spans = {name: span for name, span in self._spans.items() if not is_lost[span].all()}
            self._snrs_db[is_lost] = np.fmin.reduce(self._snrs_db)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        span = self._spans[name]
        columns = self._column_of[self._pairs[span]]
        counts = np.bincount(columns, minlength=len(self._column_of)).astype(np.float64)
        if self._snrs_db is None:
            return counts
        counts[counts == 0] = np.nan
        return np.bincount(columns, self._snrs_db[span], len(counts)) / counts

    def __contains__(self, name: object) -> bool:
        return name in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)
