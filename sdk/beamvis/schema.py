"""The base of everything that beamvis keeps as JSON, and plain messages for what does not fit it."""

import json
import re
import unicodedata
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from beamvis.errors import BeamvisError

PLAINER = {
    "extra_forbidden": "no such key here",
    "unexpected_keyword_argument": "no such key here",
    "missing": "missing",
}
FAULTS_SHOWN = 3
PLACE = re.compile(r"line (\d+),? column \d+(\)| \(char \d+\))$")
"""The end of a message from the TOML or the JSON parser. What comes before it may quote the user's keys."""
TYPOGRAPHIC = re.compile(r"[\xa0\xad\u2000-\u201f\u202f\u2060\u2212\u3000\ufeff]")
"""The spaces, dashes and quotes that word processors and web pages put in the place of plain ones."""


class Schema(BaseModel):
    """An immutable value, checked as it is read. An unknown field is an error: it may change the meaning."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Schema)


def read_json(text: str | bytes, source: object, error: type[BeamvisError]) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as failure:
        raise error(f"{source}: Invalid JSON: {explain_syntax(failure, failure.doc)}") from None
    except (RecursionError, ValueError) as failure:
        raise error(f"{source}: Invalid JSON: {failure}") from None
    if not isinstance(value, dict):
        raise error(f"{source}: expected a JSON object, found {type(value).__name__}")
    return value


def validate(kind: type[S], value: object, source: object, error: type[BeamvisError]) -> S:
    """`value` as `kind`, or raise `error` with the source and the place in it."""
    try:
        return kind.model_validate(value)
    except ValidationError as invalid:
        raise error(f"{source}: {explain(invalid)}") from None


def explain_syntax(failure: Exception, text: str) -> str:
    """A parser's message, and any typographic character on its line, since an editor hardly shows those.

    The rest of the line stays out, since settings hold passwords.
    """
    lines = list(enumerate(text.split("\n"), 1))
    # A quote that is never closed gives a message with no line, so then any line may be at fault.
    if place := PLACE.search(str(failure)):
        lines = [lines[int(place[1]) - 1]]
    for number, line in reversed(lines):
        if found := TYPOGRAPHIC.search(line):
            name = unicodedata.name(found[0]).lower()
            return f"{failure}. Line {number} has a typographic {name} in column {found.end()}; retype it"
    return str(failure)


def explain(invalid: ValidationError) -> str:
    """The first few faults and their places. The values stay out, since settings hold passwords."""
    messages = []
    for fault in invalid.errors()[:FAULTS_SHOWN]:
        place = ".".join(map(str, fault["loc"]))
        message = PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
        messages.append(f"{place}: {message}" if place else message)
    return "; ".join(messages)
