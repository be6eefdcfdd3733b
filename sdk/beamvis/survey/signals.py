"""What the radios reported at each capture besides their sweeps: their signals, and their headings."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.prediction import ENDS, End
from beamvis.survey.columns import SIGNAL_COLUMNS
from beamvis.survey.reader import Survey, open_table
from beamvis.survey.table import Names


def best_levels_db(survey: Survey, names: Sequence[str]) -> NDArray[np.float64]:
    """The best pair's level in dB for each named capture, or NaN if it is not known. Shape (captures,).

    It comes from the sweeps or, in a survey of winners, from the radios' signals. Only differences matter.
    """
    sweeps = survey.sweeps
    if sweeps.has_snr and sweeps.values:
        best_db = {name: np.nanmax(values) for name, values in sweeps.values.items()}
        best_db |= dict.fromkeys(sweeps.lost, min(map(np.nanmin, sweeps.values.values())))
        return np.array([best_db.get(name, np.nan) for name in names])
    tx_db, rx_db = read_by_end(survey, SIGNAL_COLUMNS, names).T
    if (has_both := ~np.isnan(tx_db + rx_db)).any():
        rx_db = rx_db + np.median((tx_db - rx_db)[has_both])  # On tx's scale, either can stand for both.
    return np.asarray(np.where(has_both, (tx_db + rx_db) / 2, np.fmax(tx_db, rx_db)))


def read_by_end(survey: Survey, columns: Mapping[End, str], names: Sequence[str]) -> NDArray[np.float64]:
    """The numbers in tx's and rx's columns of `captures.csv`, or NaN where empty. Shape (captures, 2)."""
    path = survey.folder / "captures.csv"
    known = Names(capture.name for capture in survey.captures)
    numbers = {
        known[row.name("capture")]: [row.number(columns[end]) for end in ENDS]
        for row in (open_table(path) if path.exists() else ())
    }
    return np.reshape([numbers.get(name, (np.nan, np.nan)) for name in names], (-1, 2))
