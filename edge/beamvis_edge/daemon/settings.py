"""The daemon's settings."""

import os
from collections.abc import Hashable
from typing import Literal

from pydantic import Field, model_validator

from beamvis_edge.address import DEFAULT_ADDRESS, is_loopback
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.config import MAX_LINKS, Address, LinkName, Relative, Secured, Settings


class LearnSettings(Settings):
    """Adding frames and measurements to a survey while the link is served."""

    survey: Relative
    """The survey's folder. It is created if it is missing, and otherwise continued."""
    max_mb: float = Field(1000, gt=0)
    """The most that the whole folder may hold. Nothing is added beyond it, and nothing is ever deleted."""
    check_station: bool = True
    """Whether the station in view must prove to be the link's own. Turn it off in a changed room."""


class LinkSettings(Settings):
    """One link's bundle, cameras and rules."""

    bundle: Relative | None = None
    """The bundle to serve. `record` does not need one."""
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    """The cameras, by their names in the survey. A link with none only answers `Predict`."""
    lease_ms: float | None = Field(None, ge=20, le=10_000)
    """How long a decision holds after its frame. By default it is fitted to the cameras and the model."""
    max_skew_ms: float = Field(50, ge=0, le=1000)
    """How far apart in time two cameras' frames may be, for `paper` to use them together."""
    mode: Literal["active", "shadow"] | None = None
    """A "shadow" link locks nothing. The default is "active", unless a radio's driver prefers shadow."""
    audit_interval_s: float | None = Field(None, ge=0.1)
    """The time between audits. By default it is fitted to what an audit costs these radios."""
    max_loss_db: float = Field(3, gt=0)
    """An audit is bad if the model's pair loses more than this, after allowing for the radio's noise."""
    collapse_db: float | None = Field(None, gt=0, exclude=True)
    """Settings that were stored with 0.2.0 may have it. It has no effect, since the tracker weighs a fall."""
    learn: LearnSettings | None = None
    """Where to store what the link sees and measures. It is off by default, since frames are private."""
    top_k: int = Field(5, ge=1, le=64)
    """The most candidates in a decision."""
    threads: int = Field(1, ge=1, le=64)
    """The number of threads for each network. One is the fastest for `compact`."""
    delegate: str | None = None
    """The library of an accelerator's TFLite delegate. Without one, the networks run on the CPU."""
    delegate_options: dict[str, str] | None = None
    """That delegate's settings, by name."""

    @property
    def set_lease_s(self) -> float | None:
        return self.lease_ms / 1000 if self.lease_ms else None

    @property
    def search_key(self) -> Hashable:
        """A value that is equal for links that would search the same frames in the same way."""
        cameras = frozenset((name, camera.key) for name, camera in self.cameras.items())
        runtime = self.threads, self.delegate, frozenset((self.delegate_options or {}).items())
        # Symbolic links are not resolved, since two that now lead to one bundle may part before a reload.
        bundle = self.bundle and os.path.normpath(self.bundle)
        return bundle, cameras, runtime, self.top_k, self.lease_ms, self.max_skew_ms


class StationSettings(Settings):
    """A station whose traffic is handed over among its links and any backup."""

    links: list[LinkName] = Field(min_length=1)
    """The links that can carry the station's traffic, in order of preference."""
    backup: LinkName | None = None
    """The name of a slower way that nothing blocks, such as 5 GHz."""
    switch_ms: float = Field(100, ge=0, le=5000)
    """The time from choosing a way until the traffic has moved to it, in both directions."""

    @property
    def ways(self) -> list[str]:
        return [*self.links, *filter(None, [self.backup])]

    @model_validator(mode="after")
    def _check(self) -> "StationSettings":
        if not 2 <= len(set(self.ways)) == len(self.ways):
            raise ValueError("expected two or more different names among links and backup")
        return self


class DaemonSettings(Secured):
    """The settings of `beamvis-edge serve` and `record`."""

    listen: Address = DEFAULT_ADDRESS
    """The "host:port" for gRPC. Any address but loopback needs `tls` or `insecure`."""
    metrics: Address | None = None
    """Where to serve Prometheus metrics, under the same rule and the same certificates as `listen`."""
    health: Address | None = None
    """Where to serve gRPC health checks alone and without TLS, since Kubernetes' probes have no TLS."""
    view: Address | None = None
    """Where to serve the live view."""
    links: dict[LinkName, LinkSettings] = Field(min_length=1, max_length=MAX_LINKS)
    """Each link, by the name that its agents give."""
    stations: dict[LinkName, StationSettings] = Field(default_factory=dict)
    """The stations whose traffic is handed over among several ways, by name."""

    @model_validator(mode="after")
    def _check_stations(self) -> "DaemonSettings":
        owners: dict[str, str] = {}
        for name, station in self.stations.items():
            if station.backup in self.links:
                raise ValueError(f"stations.{name}.backup: expected a name that no link has")
            for link in station.links:
                if link not in self.links:
                    raise ValueError(
                        f"stations.{name}.links: expected some of {list(self.links)}, found {link}"
                    )
                if owners.setdefault(link, name) != name:
                    raise ValueError(f"stations.{name}.links: {link} is already station {owners[link]}'s")
        return self

    @model_validator(mode="after")
    def _check(self) -> "DaemonSettings":
        for address in filter(None, (self.listen, self.metrics)):
            self.require_safe(address)
        if self.view and not is_loopback(self.view):
            raise ValueError("view: expected a loopback address, since pictures are private; use `ssh -L`")
        first: dict[str, tuple[str, CameraSettings]] = {}
        for link, settings in self.links.items():
            for name, camera in settings.cameras.items():
                place, other = first.setdefault(camera.key, (f"links.{link}.cameras.{name}", camera))
                if other != camera:
                    raise ValueError(
                        f"links.{link}.cameras.{name} is the camera of {place}, with other settings"
                    )
        learners: dict[str, str] = {}
        for link, settings in self.links.items():
            if not settings.learn:
                continue
            learner = learners.setdefault(os.path.realpath(settings.learn.survey), link)
            if learner != link:
                raise ValueError(f"links.{link}.learn: expected a survey of its own, found that of {learner}")
        return self
