"""Everything that training learned about a site, apart from the networks' weights."""

from collections.abc import Mapping

from pydantic import Field, PositiveInt

from beamvis.architectures import AnyLayout, make_pipeline
from beamvis.codebook import Codebook
from beamvis.pipeline import Pipeline
from beamvis.prediction import End, Pair
from beamvis.record import Record
from beamvis.runtime import Network
from beamvis.scoring import Score
from beamvis.view import View


class Camera(Record):
    size: tuple[PositiveInt, PositiveInt]
    """Width and height of the survey's frames."""
    view: View


class Site(Record):
    cameras: dict[str, Camera | None] = Field(min_length=1)
    """`None` for a camera that is known by its boxes alone."""
    pairs: list[Pair] = Field(min_length=1)
    """The beam pair of each of stage 2's outputs."""
    codebooks: dict[End, Codebook]
    layout: AnyLayout
    validation: Score | None = None
    detection: dict[str, float] = Field(default_factory=dict)
    """A pipeline's own figures for stage 1 on the held-out captures, as shares."""
    trained_on: list[str] = Field(default_factory=list)
    """The fingerprints of the captures that the networks learned from."""

    @property
    def seeing(self) -> list[str]:
        """The cameras that were surveyed with frames."""
        return [name for name, camera in self.cameras.items() if camera]

    def pipeline(self, networks: Mapping[str, Network]) -> Pipeline:
        sizes = {name: camera.size for name, camera in self.cameras.items() if camera}
        return make_pipeline(self.layout, sizes, networks)
