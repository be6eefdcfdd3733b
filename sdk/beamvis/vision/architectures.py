"""The two pipelines that a bundle may hold, and how each is made from its layout.

The selector sees either as a `Pipeline`. Code that needs the radios' positions, such as the tracker and the
report's map, also asks whether the layout is a `CompactLayout`, since `paper` has no positions.
"""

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
