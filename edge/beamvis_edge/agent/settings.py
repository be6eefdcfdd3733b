"""An agent's settings, and the radio that they name."""

import logging
import re
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from beamvis.codebook import Codebook
from beamvis.errors import BeamvisError
from beamvis.prediction import End
from beamvis.schema import explain
from beamvis_edge.address import DEFAULT_ADDRESS
from beamvis_edge.config import Address, Existing, LinkName, Secured, Settings
from beamvis_edge.radios import Radio, RadioError, safe_text

GROUP = "beamvis.radios"


class RadioSettings(Settings):
    """What it takes to reach the radio, so that a fault in the other settings cannot prevent a release."""

    model_config = ConfigDict(extra="ignore")
    end: End
    radio: tuple[type[Radio], Settings]

    @field_validator("radio", mode="before")
    @classmethod
    def _find_driver(cls, table: Any, info: ValidationInfo) -> tuple[type[Radio], Settings]:
        known = {entry.name: entry for entry in entry_points(group=GROUP)}
        options = dict(table) if isinstance(table, dict) else {}
        name = str(options.pop("driver", ""))
        if name not in known and not re.fullmatch(r"[\w.]+:[\w.]+", name):
            raise ValueError(f'expected a driver among {sorted(known)}, or "module:Class"; found {name!r}')
        try:
            driver = known.get(name, EntryPoint(name, name, GROUP)).load()
            if missing := sorted(driver.__abstractmethods__):
                raise ValueError(f"the driver {name} lacks the methods {missing}")
            return driver, driver.Options.model_validate(options, context=info.context)
        except (AttributeError, ImportError) as failure:
            raise ValueError(f"the driver {name} did not load: {failure}") from None
        except ValidationError as invalid:
            raise ValueError(explain(invalid)) from None

    def open_radio(self) -> Radio:
        driver, options = self.radio
        try:
            return driver(options, self.end)
        except BeamvisError:
            raise
        except Exception as failure:
            logging.getLogger(__name__).debug("the driver's traceback", exc_info=True)
            raise RadioError(f"{driver.__name__} did not start: {safe_text(failure)}") from None


class AgentSettings(RadioSettings, Secured):
    model_config = ConfigDict(extra="forbid")
    daemon: Address = DEFAULT_ADDRESS
    link: LinkName
    codebook: Existing | None = None
    """The radio's own codebook file, which the daemon's must equal."""

    @model_validator(mode="after")
    def _check(self) -> "AgentSettings":
        self.require_safe(self.daemon)
        return self

    def open_radio(self) -> Radio:
        radio = super().open_radio()
        if self.codebook:
            radio.codebook = Codebook.load(self.codebook)
        return radio
