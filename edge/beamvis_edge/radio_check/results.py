"""What each step of the check finds."""

from typing import Literal, NamedTuple

Grade = Literal["ok", "note", "FAIL", "skip"]
"""A note is something that costs quality. A skip is something that this radio gives no way to see."""


class StepResult(NamedTuple):
    """One line of the check's output."""

    grade: Grade
    step: str
    text: str


class StepError(Exception):
    """A fault of the driver's, which ends the step that found it."""
