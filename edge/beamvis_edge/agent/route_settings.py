"""The settings of an agent that moves a station's traffic."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, model_validator

from beamvis_edge.address import DEFAULT_ADDRESS
from beamvis_edge.agent.drivers import find_driver, start_driver
from beamvis_edge.config import Address, LinkName, Secured, Settings
from beamvis_edge.switches import Switch, SwitchError

SwitchDriver = Annotated[
    tuple[type[Switch], Settings],
    BeforeValidator(lambda table, info: find_driver("beamvis.switches", table, info)),
]


class SwitchSettings(Settings):
    """What it takes to reach the switch, so that a fault in the other settings cannot prevent a release."""

    model_config = ConfigDict(extra="ignore")
    switch: SwitchDriver
    """A table with `driver`, which is a name or "module:Class", and that driver's settings."""

    def open_switch(self) -> Switch:
        """Start the driver. It raises `BeamvisError` if that fails."""
        driver, options = self.switch
        return start_driver(driver, options, error=SwitchError)


class RouteSettings(SwitchSettings, Secured):
    """The settings of `beamvis-edge route`."""

    model_config = ConfigDict(extra="forbid")
    daemon: Address = DEFAULT_ADDRESS
    """The daemon's "host:port". Any address but loopback needs `tls` or `insecure`."""
    station: LinkName
    """The station's name in the daemon's settings."""

    @model_validator(mode="after")
    def _check(self) -> "RouteSettings":
        self.require_safe(self.daemon)
        return self
