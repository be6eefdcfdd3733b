"""The pipelines that a bundle may hold. Nothing else tells them apart."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from beamvis.images import Size
from beamvis.vision.compact.layout import CompactLayout
from beamvis.vision.compact.pipeline import CompactPipeline
from beamvis.vision.network import Network
from beamvis.vision.paper.layout import PaperLayout
from beamvis.vision.paper.pipeline import PaperPipeline
from beamvis.vision.pipeline import Pipeline

AnyLayout = Annotated[CompactLayout | PaperLayout, Field(discriminator="arch")]


def make_pipeline(
    layout: AnyLayout, sizes: Mapping[str, Size], networks: Mapping[str, Network]
) -> Pipeline[Any]:
    if isinstance(layout, PaperLayout):
        return PaperPipeline(layout, networks)
    return CompactPipeline(layout, sizes, networks)
