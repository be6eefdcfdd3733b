"""What the radios measured in a survey: `sweeps.csv`."""

import re
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from beamvis.codebook import MAX_BEAM_NUMBER, Codebook
from beamvis.errors import SurveyError
from beamvis.prediction import ENDS, End, Pair
from beamvis.survey.columns import MISNAMED, REQUIRED_COLUMNS
from beamvis.survey.table import Names, Row, Table

MAX_PAIRS = 16_384
MAX_CELLS = 100_000_000  # captures x pairs
MAX_WINNERS = 4  # different pairs that radios at rest choose, in a typical capture


@dataclass(frozen=True)
class Sweeps:
    """For each swept capture, one value for each of `pairs`; higher is better.

    With `has_snr` it is the pair's quality: its mean SNR in dB, a lost sample counting as the survey's
    lowest valid reading, and NaN if it was not measured. Without, it is how often the radios chose the pair.
    """

    pairs: list[Pair]
    values: dict[str, NDArray[np.float64]]
    has_snr: bool
    lost: frozenset[str] = frozenset()
    """The captures in which every sample was lost. They have no `values`, since no pair was the best."""


def read_sweeps(path: Path, codebooks: Mapping[End, Codebook], names: Names) -> Sweeps:
    table = Table(path, REQUIRED_COLUMNS["sweeps.csv"])
    has_snr = "snr_db" in table.columns
    for column, pattern in MISNAMED.items():
        if column not in table.columns and (alike := [c for c in table.columns if re.search(pattern, c)]):
            raise SurveyError(f"{path}: expected a column {column}, found {alike[0]}; rename it")
    captures: dict[str, int] = {}
    pairs: dict[Pair, int] = {}
    spellings: dict[tuple[str, str], int] = {}  # spares reading the same two cells on every row
    capture_of, pair_of, samples = array("q"), array("q"), array("d")
    for row in table:
        spelling = row.text("tx_beam"), row.text("rx_beam")
        if spelling not in spellings:
            spellings[spelling] = pairs.setdefault(
                read_pair(row, codebooks, next(iter(pairs), None)), len(pairs)
            )
        capture_of.append(captures.setdefault(names[row.name("capture")], len(captures)))
        pair_of.append(spellings[spelling])
        samples.append(row.number("snr_db"))
        if len(pairs) > MAX_PAIRS or len(pairs) * len(captures) > MAX_CELLS:
            raise row.error(f"expected at most {MAX_PAIRS:,} beam pairs and {MAX_CELLS:,} captures x pairs")
    if not captures:
        return Sweeps([], {}, has_snr)

    ordered = sorted(pairs)
    column_of = np.argsort([pairs[pair] for pair in ordered])
    cells = np.array(capture_of) * len(pairs) + column_of[np.array(pair_of)]
    values = counts = np.bincount(cells, minlength=len(captures) * len(pairs)).astype(np.float64)
    heard = np.ones(len(captures), bool)
    if has_snr:
        snr = np.array(samples)
        if (lost := np.isnan(snr)).all():
            raise SurveyError(f"{path}: every snr_db is empty; leave the column out if rows are winners")
        heard = np.bincount(capture_of, ~lost) > 0
        snr[lost] = snr[~lost].min()
        with np.errstate(invalid="ignore"):
            values = np.bincount(cells, snr, len(counts)) / counts
    else:
        listed = np.median(np.count_nonzero(counts.reshape(len(captures), -1), axis=1))
        if listed > MAX_WINNERS or listed == len(pairs) > 2:
            raise SurveyError(f"{path}: expected a column snr_db, since captures list {listed:g} beam pairs")
    rows = values.reshape(len(captures), -1)
    by_capture = {name: rows[at] for name, at in captures.items() if heard[at]}
    return Sweeps(ordered, by_capture, has_snr, lost=frozenset(captures.keys() - by_capture.keys()))


def read_pair(row: Row, codebooks: Mapping[End, Codebook], like: Pair | None) -> Pair:
    """A row's beams, which must be of the same ends as `like`."""
    tx, rx = (row.integer(f"{end}_beam") if row.optional(f"{end}_beam") else None for end in ENDS)
    if tx is None and rx is None:
        raise row.error("expected a tx_beam or an rx_beam, found neither")
    for end, beam, first in zip(ENDS, (tx, rx), like or (tx, rx), strict=True):
        if (beam is None) != (first is None):
            raise row.error(f"expected {end}_beam on every row or on none")
        if beam is not None and not 0 <= beam <= MAX_BEAM_NUMBER:
            raise row.error(f"expected {end}_beam from 0 to {MAX_BEAM_NUMBER}, found {beam}")
        if beam is not None and end in codebooks and beam not in (known := codebooks[end].weights):
            raise row.error(
                f"{end}_beam {beam} is not among the {len(known)} beams of {end}_codebook.json "
                f"({min(known)} to {max(known)})"
            )
    return tx, rx
