"""Everything that training learned about a site, apart from the networks' weights."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from beamvis.bundle.blockage import Warnings
from beamvis.bundle.figures import Score
from beamvis.bundle.motion import SurveyedMotion
from beamvis.codebook import Codebook
from beamvis.paths import PathOutputs
from beamvis.pattern import Pattern
from beamvis.prediction import End, Pair
from beamvis.ranking import SnrOutputs
from beamvis.schema import Schema
from beamvis.vision.architectures import AnyLayout, make_pipeline
from beamvis.vision.compact.layout import CompactLayout, Region
from beamvis.vision.network import Network
from beamvis.vision.pipeline import Pipeline
from beamvis.vision.view.aligner import SurveyedCamera


class Site(Schema):
    cameras: dict[str, SurveyedCamera | None] = Field(min_length=1)
    """`None` for a camera that is known by its boxes alone."""
    pairs: list[Pair] = Field(min_length=1)
    """The beam pairs that may be chosen, in the order of any stage 2 that has an output for each."""
    codebooks: dict[End, Codebook]
    layout: AnyLayout
    paths: PathOutputs | None = None
    """What the outputs of stage 2 mean, if they are paths."""
    snr: SnrOutputs | None = None
    """The same, if they are each pair's SNR. With neither, they are each pair's logit."""
    pattern: Pattern | None = None
    """The station's antenna pattern, if it turned in a survey with headings."""
    edge_steps: list[list[tuple[float, float]]] = Field(default_factory=list)
    """The directions in which the survey crossed edges of shadows. Each is an `edges.Step`."""
    motion: list[SurveyedMotion] = Field(default_factory=list)
    """How the radio moved, for each region in which a survey with times followed a moving one."""
    turning: list[End] = Field(default_factory=list)
    """The radios that turned during the survey. One frame cannot show which way they face."""
    profiles_db: dict[End, list[list[float]]] = Field(default_factory=dict)
    """For each turning end whose pattern was not learned: some sweeps of its beams, (samples, beams)."""
    delays_ms: dict[str, float] = Field(default_factory=dict)
    """How far each camera's frames lagged behind the sweeps, where the survey's motion showed it."""
    warnings: Warnings | None = None
    why_no_warnings: str = "it was trained without them"
    validation: Score | None = None
    detection: dict[str, float] = Field(default_factory=dict)
    """A pipeline's own figures for stage 1 on the held-out captures, as shares."""
    trained_on: list[str] = Field(default_factory=list)
    """The fingerprints of the captures that the networks learned from."""

    @property
    def cameras_with_frames(self) -> list[str]:
        return [name for name, camera in self.cameras.items() if camera]

    @property
    def regions(self) -> list[Region]:
        """Where each camera saw each radio. `paper` has no regions, since it knows no positions."""
        return self.layout.regions if isinstance(self.layout, CompactLayout) else []

    @property
    def moving_regions(self) -> list[Region]:
        return [region for region in self.regions if not region.is_fixed]

    @property
    def has_snr(self) -> bool:
        return self.paths.has_snr if self.paths else self.snr is not None

    @property
    def delay_s(self) -> float:
        """The delay of the slowest camera, as training found it."""
        return max([0.0, *self.delays_ms.values()]) / 1000

    def about_warnings(self) -> str:
        if not self.warnings:
            return f"none, since {self.why_no_warnings}"
        return f"from camera {self.warnings.view.camera}; held out, {self.warnings.held_out}"

    def facing_ahead(self) -> "Site":
        """A copy in which no radio turns, so that its networks can be checked on single frames."""
        return self.model_copy(update={"turning": []})

    def pipeline(self, networks: Mapping[str, Network]) -> Pipeline[Any]:
        sizes = {name: camera.size for name, camera in self.cameras.items() if camera}
        return make_pipeline(self.layout, sizes, networks)
