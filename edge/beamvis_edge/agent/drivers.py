"""Finding the driver that a table of settings names, and checking the rest of the table as its options."""

import re
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError, ValidationInfo

from beamvis.schema import explain
from beamvis_edge.config import Settings


def find_driver(group: str, table: Any, info: ValidationInfo) -> tuple[Any, Settings]:
    """Its class, from that group of entry points or by "module:Class"; and its options."""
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
