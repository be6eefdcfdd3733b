"""What a simulated survey's `truth.csv` knows, and the product must not: when somebody blocked the link."""

from beamvis.survey import Capture, Survey
from beamvis.survey.table import Table

BLOCKED_DB = 3.0  # lost on the direct path


def clear_captures(survey: Survey) -> list[Capture]:
    """Those with nobody in the way; all of them, if that is not known."""
    lost_db = losses_db(survey)
    return [capture for capture in survey.captures if lost_db.get(capture.name, 0) < BLOCKED_DB]


def losses_db(survey: Survey) -> dict[str, float]:
    """By capture: what people took from the direct path."""
    path = survey.folder / "truth.csv"
    rows = Table(path, ["capture", "blocked_db"]) if path.exists() else ()
    return {row.text("capture"): row.number("blocked_db") for row in rows}
