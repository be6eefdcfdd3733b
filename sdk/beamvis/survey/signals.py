"""How strong a link was at each capture, by its sweeps or by what stock radios reported."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.survey.columns import SIGNAL_COLUMNS
from beamvis.survey.reader import Survey, open_table
from beamvis.survey.table import Names


def best_levels_db(survey: Survey, names: Sequence[str]) -> NDArray[np.float64]:
    """(captures,): the best pair's level, on some fixed scale; NaN where it is not known."""
    sweeps = survey.sweeps
    if sweeps.has_snr and sweeps.values:
        best_db = {name: np.nanmax(values) for name, values in sweeps.values.items()}
        best_db |= dict.fromkeys(sweeps.lost, min(map(np.nanmin, sweeps.values.values())))
        return np.array([best_db.get(name, np.nan) for name in names])
    signals_db = read_signals(survey)
    by_end_db = np.array([signals_db.get(name, (np.nan, np.nan)) for name in names])  # (captures, 2)
    tx_db, rx_db = by_end_db.T
    if (has_both := ~np.isnan(tx_db + rx_db)).any():
        rx_db = rx_db + np.median(
            (tx_db - rx_db)[has_both]
        )  # to tx's scale, so that either can stand for both
    return np.asarray(np.where(has_both, (tx_db + rx_db) / 2, np.fmax(tx_db, rx_db)))


def read_signals(survey: Survey) -> dict[str, tuple[float, ...]]:
    """By capture: dB at tx and at rx, each on a scale of its own, or NaN."""
    path = survey.folder / "captures.csv"
    if not path.exists():
        return {}
    names = Names(capture.name for capture in survey.captures)
    return {
        names[row.name("capture")]: tuple(row.number(column) for column in SIGNAL_COLUMNS.values())
        for row in open_table(path)
    }
