"""The signal strength that stock radios reported during a survey: two columns of `captures.csv`."""

from beamvis.survey.columns import SIGNAL_COLUMNS
from beamvis.survey.reader import Survey, open_table
from beamvis.survey.table import Names


def read_signals(survey: Survey) -> dict[str, tuple[float, ...]]:
    """By capture: dB at tx and at rx, each on a scale of its own, or NaN. Only warnings need them."""
    path = survey.folder / "captures.csv"
    if not path.exists():
        return {}
    names = Names(capture.name for capture in survey.captures)
    return {
        names[row.name("capture")]: tuple(row.number(column) for column in SIGNAL_COLUMNS.values())
        for row in open_table(path)
    }
