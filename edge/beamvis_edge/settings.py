"""The daemon's settings."""

from pydantic import Field, model_validator

from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.config import DEFAULT_ADDRESS, Address, Existing, LinkName, Secured, Settings


class LinkSettings(Settings):
    bundle: Existing
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    """By their names in the survey. A link with none only answers `Predict`."""
    lease_ms: float = Field(150, ge=20, le=10_000)
    """How long a decision holds after its frame."""
    max_skew_ms: float = Field(50, ge=0, le=1000)
    """How far apart in time two cameras' frames may be, and still be used together."""
    top_k: int = Field(5, ge=1, le=64)
    threads: int = Field(1, ge=1, le=64)
    delegate: str | None = None
    delegate_options: dict[str, str] | None = None


class DaemonSettings(Secured):
    listen: Address = DEFAULT_ADDRESS
    metrics: Address | None = None
    links: dict[LinkName, LinkSettings] = Field(min_length=1, max_length=64)

    @model_validator(mode="after")
    def _check(self) -> "DaemonSettings":
        for address in filter(None, (self.listen, self.metrics)):
            self.require_safe(address)
        first: dict[str, tuple[str, CameraSettings]] = {}
        for link, settings in self.links.items():
            for name, camera in settings.cameras.items():
                place, other = first.setdefault(camera.key, (f"links.{link}.cameras.{name}", camera))
                if other != camera:
                    raise ValueError(
                        f"links.{link}.cameras.{name} is the camera of {place}, with other settings"
                    )
        return self
