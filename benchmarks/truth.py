"""What a simulated survey's `truth.csv` knows, and the product must not: when somebody blocked the link."""

from beamvis.survey import Capture, Survey
from beamvis.survey.table import Table

BLOCKED_DB = 3.0  # A capture is blocked if its direct path has lost this much.


def clear_captures(survey: Survey) -> list[Capture]:
    """The captures with nobody in the way, or all of them if that is not known."""
    lost_db = losses_db(survey)
    return [capture for capture in survey.captures if lost_db.get(capture.name, 0) < BLOCKED_DB]


def losses_db(survey: Survey) -> dict[str, float]:
    """The loss in dB that people caused on the direct path, by the capture's name."""
    path = survey.folder / "truth.csv"
    rows = Table(path, ["capture", "blocked_db"]) if path.exists() else ()
    return {row.text("capture"): row.number("blocked_db") for row in rows}
