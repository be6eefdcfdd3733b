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
    """The base class of a driver that moves a station's traffic between its links and its backup.

    A driver writes `use` and `release`, and sets `ways`. Its methods may block, and are called from several
    threads: `release` may come while `use` is stuck. A second instance, in another process, must be able to
    `release` what this one did.

    Args:
        options: An instance of the driver's `Options`, from the agent's `[switch]` table.
    """

    Options: ClassVar[type[Settings]] = Settings
    """A subclass of `beamvis_edge.config.Settings`, with a field for each key of `[switch]` but `driver`."""

    ways: Sequence[str] = ()
    """The names of the links and the backup that it can use. It is released while another is chosen."""

    def __init__(self, options: Any = None) -> None:
        self.options = options
        """The instance of `Options` that it was made with."""

    @abstractmethod
    def use(self, way: str) -> None:
        """Move the traffic, until the next `use` or `release`.

        Args:
            way: One of `ways`.

        Raises:
            SwitchError: The traffic was not moved. After any error, it must not move later.
        """

    @abstractmethod
    def release(self) -> None:
        """Leave the traffic to the system's own failover. It may be so already.

        Raises:
            SwitchError: The traffic may still be held. The agent tries again until it succeeds.
        """
