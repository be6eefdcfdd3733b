"""A bundle, loaded and ready to serve."""

from dataclasses import dataclass
from functools import cached_property, partial

from beamvis.bundle.archive import Bundle
from beamvis.errors import FrameError
from beamvis.images import decode_image
from beamvis.link.hypotheses import HypothesisModels
from beamvis.prediction import Box, Candidate, End, Prediction
from beamvis.selector import BeamSelector
from beamvis_edge.config import SettingsError
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.messages import Packer, pair_of
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_PIXELS = 24_000_000  # A frame that is sent to `Predict` may have this many pixels at most.


@dataclass(frozen=True)
class Model:
    identity: str
    selector: BeamSelector
    for_callers: BeamSelector
    """A second selector for `Predict` and learning, so that the cameras' frames never wait for its lock."""
    packer: Packer

    @classmethod
    def load(cls, link: str, settings: LinkSettings) -> "Model":
        if not settings.bundle:
            raise SettingsError(f"links.{link}: expected a bundle; `record` makes the survey to train one on")
        bundle = Bundle.load(settings.bundle)
        site = bundle.manifest.site
        if unknown := [name for name in settings.cameras if name not in site.cameras_with_frames]:
            raise SettingsError(
                f"links.{link}.cameras: expected names among {site.cameras_with_frames}, the cameras "
                f"whose frames {settings.bundle} was trained on; found {unknown[0]!r}"
            )
        make = partial(BeamSelector, bundle, top_k=settings.top_k)
        selector = make(
            threads=settings.threads, delegate=settings.delegate, delegate_options=settings.delegate_options
        )
        # The tracker's models are built and cached now, or the first tracker would block the event loop.
        HypothesisModels.of(selector)
        return cls(bundle.identity, selector, make(), Packer(site.codebooks))

    @cached_property
    def areas(self) -> dict[str, list[tuple[End | None, Box]]]:
        """The box in which each radio was surveyed, by camera."""
        site = self.selector.site
        return {name: site.layout.areas(name, camera.size) for name, camera in site.cameras.items() if camera}

    def answer(self, request: pb.PredictRequest) -> Prediction:
        selector = self.for_callers
        only_camera = selector.cameras[0] if len(selector.cameras) == 1 else ""
        images = {frame.camera or only_camera: frame.image for frame in request.frames}
        if len(images) < len(request.frames) or not images.keys() <= set(selector.cameras):
            found = [frame.camera or only_camera for frame in request.frames[:9]]
            raise FrameError(
                f"expected at most one frame from each of {list(selector.cameras)}, found {found}"
            )
        frames = {name: decode_image(image, MAX_PIXELS) for name, image in images.items()}
        current = Candidate(*pair_of(request.current), 1) if request.HasField("current") else None
        return selector.predict(frames, current=current)
