"""The pipelines that a bundle may hold. Nothing else tells them apart."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from beamvis.compact.layout import Layout
from beamvis.compact.pipeline import CompactPipeline
from beamvis.images import Size
from beamvis.paper.layout import PaperLayout
from beamvis.paper.pipeline import PaperPipeline
from beamvis.pipeline import Pipeline
from beamvis.runtime import Network

AnyLayout = Annotated[Layout | PaperLayout, Field(discriminator="arch")]


def make_pipeline(layout: AnyLayout, sizes: Mapping[str, Size], networks: Mapping[str, Network]) -> Pipeline:
    if isinstance(layout, PaperLayout):
        return PaperPipeline(layout, networks)
    return CompactPipeline(layout, sizes, networks)
