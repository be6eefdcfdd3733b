"""An agent's settings, and the radio that they name."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError, ValidationInfo, field_validator, model_validator

from beamvis.codebook import Codebook
from beamvis.prediction import End
from beamvis.record import explain
from beamvis_edge.config import DEFAULT_ADDRESS, Address, Existing, LinkName, Secured, Settings
from beamvis_edge.radios import Radio

GROUP = "beamvis.radios"


class AgentSettings(Secured):
    daemon: Address = DEFAULT_ADDRESS
    link: LinkName
    end: End
    codebook: Existing | None = None
    """The radio's own codebook file, which the daemon's must equal."""
    radio: tuple[type[Radio], Settings]

    @field_validator("radio", mode="before")
    @classmethod
    def _find_driver(cls, table: Any, info: ValidationInfo) -> tuple[type[Radio], Settings]:
        known = {entry.name: entry for entry in entry_points(group=GROUP)}
        options = dict(table) if isinstance(table, dict) else {}
        name = str(options.pop("driver", ""))
        if name not in known and ":" not in name:
            raise ValueError(f'expected a driver among {sorted(known)}, or "module:Class"; found {name!r}')
        try:
            driver = known.get(name, EntryPoint(name, name, GROUP)).load()
            return driver, driver.Options.model_validate(options, context=info.context)
        except (AttributeError, ImportError) as failure:
            raise ValueError(f"the driver {name} did not load: {failure}") from None
        except ValidationError as invalid:
            raise ValueError(explain(invalid)) from None

    @model_validator(mode="after")
    def _check(self) -> "AgentSettings":
        self.require_safe(self.daemon)
        return self

    def open_radio(self) -> Radio:
        driver, options = self.radio
        radio = driver(options, self.end)
        if self.codebook:
            radio.codebook = Codebook.load(self.codebook)
        return radio
