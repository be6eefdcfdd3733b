"""A link's bundle, loaded and ready to serve."""

from dataclasses import dataclass
from functools import partial

from beamvis.bundle import Bundle
from beamvis.selector import BeamSelector
from beamvis_edge.config import SettingsError
from beamvis_edge.messages import Packer
from beamvis_edge.settings import LinkSettings


@dataclass(frozen=True)
class Model:
    identity: str
    selector: BeamSelector
    for_callers: BeamSelector
    """Answers `Predict`, so that the cameras' frames never wait for its lock."""
    packer: Packer

    @classmethod
    def load(cls, link: str, settings: LinkSettings) -> "Model":
        if not settings.bundle:
            raise SettingsError(f"links.{link}: expected a bundle; `record` makes the survey to train one on")
        bundle = Bundle.load(settings.bundle)
        site = bundle.manifest.site
        if unknown := [name for name in settings.cameras if name not in site.seeing]:
            raise SettingsError(
                f"links.{link}.cameras: expected names among {site.seeing}, the cameras whose frames "
                f"{settings.bundle} was trained on; found {unknown[0]!r}"
            )
        make = partial(BeamSelector, bundle, top_k=settings.top_k)
        selector = make(
            threads=settings.threads, delegate=settings.delegate, delegate_options=settings.delegate_options
        )
        return cls(bundle.identity, selector, make(), Packer(link, site.codebooks))
