"""What a simulated survey's `truth.csv` knows, and the product must not: when somebody blocked the link."""

from beamvis.survey import Capture, Survey
from beamvis.survey.table import Table

BLOCKED_DB = 3.0  # lost on the direct path


def clear_captures(survey: Survey) -> list[Capture]:
    """Those with nobody in the way; all of them, if that is not known."""
    path = survey.folder / "truth.csv"
    rows = Table(path, ["capture", "blocked_db"]) if path.exists() else ()
    blocked = {row.text("capture") for row in rows if row.number("blocked_db") >= BLOCKED_DB}
    return [capture for capture in survey.captures if capture.name not in blocked]
