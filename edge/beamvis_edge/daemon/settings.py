"""The daemon's settings."""

from typing import Literal

from pydantic import Field, model_validator

from beamvis_edge.address import DEFAULT_ADDRESS, is_loopback
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.config import Address, LinkName, Relative, Secured, Settings


class LinkSettings(Settings):
    bundle: Relative | None = None
    """`record` needs none."""
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    """By their names in the survey. A link with none only answers `Predict`."""
    lease_ms: float | None = Field(None, ge=20, le=10_000)
    """How long a decision holds after its frame. By default it is fitted to the cameras and the model."""
    max_skew_ms: float = Field(50, ge=0, le=1000)
    """How far apart in time two cameras' frames may be, and still be used together."""
    mode: Literal["active", "shadow"] | None = None
    """By default, active unless a radio prefers shadow."""
    audit_interval_s: float = Field(1, ge=0.1)
    max_loss_db: float = Field(3, gt=0)
    """An audit that finds more is a bad one."""
    collapse_db: float = Field(10, gt=0)
    """A fall of the signal by this much within a second ends the lease."""
    top_k: int = Field(5, ge=1, le=64)
    threads: int = Field(1, ge=1, le=64)
    delegate: str | None = None
    delegate_options: dict[str, str] | None = None

    @property
    def set_lease_s(self) -> float | None:
        return self.lease_ms / 1000 if self.lease_ms else None


class DaemonSettings(Secured):
    listen: Address = DEFAULT_ADDRESS
    metrics: Address | None = None
    view: Address | None = None
    """Where to serve the live view."""
    links: dict[LinkName, LinkSettings] = Field(min_length=1, max_length=64)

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
        return self
