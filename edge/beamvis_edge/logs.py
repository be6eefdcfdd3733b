"""The log: one line for each message, and one message for a fault that keeps coming back."""

import logging
import re

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
"""The characters that end a line or command a terminal, and Unicode's line and paragraph separators."""

log = logging.getLogger(__name__)


def one_line(text: str) -> str:
    """The text with its control characters escaped as in Python, so that a user's name cannot split it."""
    return CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def describe_failure(failure: BaseException) -> str:
    return f"{type(failure).__name__}: {failure}"


class _OneLineFormatter(logging.Formatter):
    """Keeps each message on one line. A traceback that follows the message keeps its own lines."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802 (the base class names it)
        return one_line(super().formatMessage(record))


def start_logging(prefix: str = "") -> None:
    """Log to standard error, with `prefix` before each message."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter(f"%(asctime)s %(levelname)s {prefix}%(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler])


class FailureLog:
    """Logs each type of exception once, since a fault may come back with every frame."""

    def __init__(self, consequence: str) -> None:
        """`consequence` begins each message, and says what has failed."""
        self._consequence = consequence
        self._logged: set[type[Exception]] = set()

    def add(self, failure: Exception) -> None:
        if type(failure) not in self._logged:
            traceback = failure if log.isEnabledFor(logging.DEBUG) else None
            log.warning("%s: %s", self._consequence, describe_failure(failure), exc_info=traceback)
        self._logged.add(type(failure))
