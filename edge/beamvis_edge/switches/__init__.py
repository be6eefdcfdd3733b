"""The interface between an agent and whatever moves a station's traffic.

Drivers are found in the entry points `beamvis.switches`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from beamvis_edge.config import Settings
from beamvis_edge.radios import RadioError


class SwitchError(RadioError):
    """A call that failed. Its text is logged and sent to the daemon, so keep passwords out."""


class Switch(ABC):
    """Its methods may block, and are called from several threads: `release` may come while `use` is stuck.

    A second instance, in another process, must be able to `release` what this one did.
    """

    Options: ClassVar[type[Settings]] = Settings
    """The driver's part of the agent's `[switch]` table."""

    ways: Sequence[str] = ()
    """The links and the backup to which it can move the traffic. While another is chosen, it is released."""

    def __init__(self, options: Any = None) -> None:
        self.options = options

    @abstractmethod
    def use(self, way: str) -> None:
        """Move the traffic there. If it raises an error, the traffic must not move later."""

    @abstractmethod
    def release(self) -> None:
        """Leave the traffic to the system's own failover. It may be so already."""
