"""An agent's settings, and the radios that they name."""

from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from beamvis.codebook import Codebook
from beamvis.prediction import End
from beamvis_edge.address import DEFAULT_ADDRESS
from beamvis_edge.agent.drivers import find_driver, start_driver
from beamvis_edge.config import MAX_LINKS, Address, Existing, LinkName, Secured, Settings
from beamvis_edge.radios import Radio

GROUP = "beamvis.radios"


class Peer(NamedTuple):
    """One link of the agent's, and its radio."""

    link: str
    end: End
    driver: type[Radio]
    options: Settings
    codebook: Path | None

    def open_radio(self) -> Radio:
        """Start the driver, with any codebook from the settings. It raises `BeamvisError` if that fails."""
        radio = start_driver(self.driver, self.options, self.end)
        if self.codebook:
            radio.codebook = Codebook.load(self.codebook)
        return radio


Driver = Annotated[
    tuple[type[Radio], Settings], BeforeValidator(lambda table, info: find_driver(GROUP, table, info))
]


class RadioSettings(Settings):
    """What it takes to reach the radios, so that a fault in the other settings cannot prevent a release."""

    model_config = ConfigDict(extra="ignore")
    end: End
    """"tx" or "rx". An end is a radio, and not a direction of traffic."""
    radio: Driver | None = None
    """A table with `driver`, which is a name or "module:Class", and that driver's settings."""
    links: dict[str, Driver] = Field(default_factory=dict, max_length=MAX_LINKS)
    """For several peers: each link's table has what `[radio]` leaves out, or what differs from it."""

    @model_validator(mode="before")
    @classmethod
    def _share_radio(cls, table: Any) -> Any:
        match table:
            case {"radio": dict(shared), "links": dict(links)} if links:
                own = {name: shared | one if isinstance(one, dict) else one for name, one in links.items()}
                return {**table, "radio": None, "links": own}
        return table

    @model_validator(mode="after")
    def _require_a_radio(self) -> "RadioSettings":
        if not (self.radio or self.links):
            raise ValueError("radio: expected a table with a driver")
        return self

    def peers(self) -> list[Peer]:
        radios = {"": self.radio} if self.radio else self.links
        return [Peer(link, self.end, *radio, codebook=None) for link, radio in radios.items()]


class AgentSettings(RadioSettings, Secured):
    """The settings of `beamvis-edge agent`."""

    model_config = ConfigDict(extra="forbid")
    daemon: Address = DEFAULT_ADDRESS
    """The daemon's "host:port". Any address but loopback needs `tls` or `insecure`."""
    link: LinkName | None = None
    """The link's name in the daemon's settings. For several peers, give `links` instead."""
    links: dict[LinkName, Driver] = Field(default_factory=dict, max_length=MAX_LINKS)
    """For several peers: each link's table has what `[radio]` leaves out, or what differs from it."""
    codebook: Existing | None = None
    """The radio's own codebook file, which the daemon's must equal."""

    @model_validator(mode="after")
    def _check(self) -> "AgentSettings":
        self.require_safe(self.daemon)
        if bool(self.link) == bool(self.links):
            raise ValueError("link: expected either its name, or a table [links.NAME] for each of several")
        for (name, radio), (other, other_radio) in combinations(self.links.items(), 2):
            if radio == other_radio:
                raise ValueError(f"links.{other}: expected a peer of its own, found that of links.{name}")
        return self

    def peers(self) -> list[Peer]:
        return [
            peer._replace(link=self.link or peer.link, codebook=self.codebook) for peer in super().peers()
        ]
