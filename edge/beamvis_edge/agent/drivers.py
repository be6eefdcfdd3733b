"""Finding the driver that a table of settings names, checking its options, and starting it."""

import logging
import re
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from pydantic import ValidationError, ValidationInfo

from beamvis.errors import BeamvisError
from beamvis.schema import explain
from beamvis_edge.config import Settings
from beamvis_edge.radios import RadioError, safe_text

T = TypeVar("T")

log = logging.getLogger(__name__)


def find_driver(group: str, table: Any, info: ValidationInfo) -> tuple[Any, Settings]:
    """A driver's class, from that group of entry points or by "module:Class"; and its checked options."""
    known = {entry.name: entry for entry in entry_points(group=group)}
    options = dict(table) if isinstance(table, dict) else {}
    name = str(options.pop("driver", ""))
    if name not in known and not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError(f'expected a driver among {sorted(known)}, or "module:Class"; found {name!r}')
    try:
        driver = known.get(name, EntryPoint(name, name, group)).load()
        if missing := sorted(driver.__abstractmethods__):
            raise ValueError(f"the driver {name} lacks the methods {missing}")
        if not issubclass(driver.Options, Settings):
            raise ValueError(f"the Options of the driver {name} must subclass beamvis_edge.config.Settings")
        return driver, driver.Options.model_validate(options, context=info.context)
    except (AttributeError, ImportError) as failure:
        is_unfound = isinstance(failure, ModuleNotFoundError)
        hint = ". Install it, or name its folder in PYTHONPATH" if is_unfound else ""
        raise ValueError(f"the driver {name} did not load: {failure}{hint}") from None
    except ValidationError as invalid:
        raise ValueError(explain(invalid)) from None


def start_driver(driver: Callable[..., T], *arguments: object, error: type[RadioError] = RadioError) -> T:
    """Make a driver. Another library's exception becomes `error`, with no password in its text."""
    try:
        return driver(*arguments)
    except BeamvisError:
        raise
    except Exception as failure:
        log.debug("the driver's traceback", exc_info=True)
        raise error(f"{driver.__name__} did not start: {safe_text(failure)}") from None
