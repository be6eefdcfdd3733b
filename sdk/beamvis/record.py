"""The base of everything that beamvis keeps as JSON."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from beamvis.errors import BeamvisError

PLAINER = {"extra_forbidden": "no such key here", "missing": "missing"}


class Record(BaseModel):
    """An immutable value, checked as it is read."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


R = TypeVar("R", bound=Record)


def parse(kind: type[R], text: str | bytes, source: object, error: type[BeamvisError]) -> R:
    """Read JSON as `kind`, or raise `error` with the source and the place in it."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as invalid:
        raise error(f"{source}: {explain(invalid)}") from None


def explain(invalid: ValidationError) -> str:
    """The first few faults and their places. The values stay out, since settings hold passwords."""
    faults = [
        (
            ".".join(map(str, fault["loc"])),
            PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, "),
        )
        for fault in invalid.errors()[:3]
    ]
    return "; ".join(f"{place}: {message}" if place else message for place, message in faults)
