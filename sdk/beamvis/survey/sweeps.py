"""What the radios measured in a survey: `sweeps.csv`."""

import re
from array import array
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from beamvis.codebook import MAX_BEAM_NUMBER, Codebook
from beamvis.errors import SurveyError
from beamvis.memory import within_memory
from beamvis.prediction import ENDS, End, Pair
from beamvis.survey.columns import BEAM_COLUMNS, MISNAMED, REQUIRED_COLUMNS
from beamvis.survey.row import Row
from beamvis.survey.sweep_values import Samples, SweepValues
from beamvis.survey.table import Names, Table

MAX_PAIRS = 16_384
# This limits the number of captures times the number of pairs. `evaluate` keeps 4 bytes for each.
MAX_CELLS = within_memory(100_000_000, bytes_each=16)
MAX_WINNERS = 4  # Radios at rest choose at most this many different pairs in a typical capture.


@dataclass(frozen=True)
class Sweeps:
    """What the radios measured in each capture of a survey."""

    pairs: list[Pair]
    """Every (tx, rx) beam pair in the table, sorted."""
    values: Mapping[str, NDArray[np.float64]]
    """An array of shape (pairs,) for each swept capture, by name. A higher value is better.

    With `has_snr`, a value is the pair's mean SNR in dB, or NaN if it was not measured. A lost sample counts
    as the survey's lowest valid reading. Without `has_snr`, a value is how often the radios chose the pair.
    """
    has_snr: bool
    """Whether the table has SNRs. If not, it is a survey of winners: each row is a pair that was chosen."""
    lost: frozenset[str] = frozenset()
    """The captures in which every sample was lost. They have no `values`, since no pair was the best."""


def read_sweeps(path: Path, codebooks: Mapping[End, Codebook], names: Names) -> Sweeps:
    """Read `sweeps.csv`. An end that has one of the `codebooks` may use only that codebook's beams."""
    table = Table(path, REQUIRED_COLUMNS["sweeps.csv"])
    has_snr = "snr_db" in table.columns
    for column, pattern in MISNAMED.items():
        if column not in table.columns and (alike := [c for c in table.columns if re.search(pattern, c)]):
            raise SurveyError(f"{path}: expected a column {column}, found {alike[0]}; rename it")
    captures: dict[str, int] = {}
    pairs: dict[Pair, int] = {}

    def number_capture(row: Row) -> int:
        return within_limits(row, captures.setdefault(names[row.name("capture")], len(captures)))

    def number_pair(row: Row) -> int:
        pair = read_pair(row, codebooks, next(iter(pairs), None))
        return within_limits(row, pairs.setdefault(pair, len(pairs)))

    def within_limits(row: Row, number: int) -> int:
        if len(pairs) > MAX_PAIRS or len(pairs) * len(captures) > MAX_CELLS:
            raise row.error(f"expected at most {MAX_PAIRS:,} beam pairs and {MAX_CELLS:,} captures x pairs")
        return number

    capture_codes: dict[Hashable, int] = {}
    pair_codes: dict[Hashable, int] = {}
    capture_of, pair_of, snrs_db = array("I"), array("H"), array("d")  # Each has a value for every row.
    for block in table.blocks():
        # A row's two beam cells are joined into one key, since a string is looked up faster than a tuple.
        beams = list(map("\n".join, zip(*map(block.cells, BEAM_COLUMNS), strict=True)))
        pair_of.fromlist(block.read_cached(beams, pair_codes, number_pair))
        capture_of.fromlist(block.read_cached(block.cells("capture"), capture_codes, number_capture))
        if has_snr:
            snrs_db.frombytes(block.numbers("snr_db").tobytes())
    if not captures:
        return Sweeps([], {}, has_snr)

    samples = Samples(np.asarray(capture_of), np.asarray(pair_of), np.asarray(snrs_db) if has_snr else None)
    ordered = sorted(pairs)
    values = SweepValues(samples, list(captures), column_of=np.argsort([pairs[pair] for pair in ordered]))
    if not values:
        raise SurveyError(f"{path}: every snr_db is empty; leave the column out if rows are winners")
    if not has_snr:
        listed = np.median([np.count_nonzero(counts) for counts in values.values()])
        if listed > MAX_WINNERS or listed == len(pairs) > 2:
            raise SurveyError(f"{path}: expected a column snr_db, since captures list {listed:g} beam pairs")
    return Sweeps(ordered, values, has_snr, lost=frozenset(captures.keys() - values.keys()))


def read_pair(row: Row, codebooks: Mapping[End, Codebook], like: Pair | None) -> Pair:
    """A row's beam pair. It must have a beam for the same ends as the pair `like`, if that is given."""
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
