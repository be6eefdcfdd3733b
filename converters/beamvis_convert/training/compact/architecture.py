"""The values that `compact` is trained with and must be run with. Each bundle's manifest carries its own."""

from beamvis.scene.tracks import MAX_TRACKS
from beamvis.vision.compact.layout import CompactLayout, Region
from beamvis.vision.compact.votes import Voting
from beamvis.vision.compact.window import Window

LAYERS = ((16, 2), (32, 2), (32, 1), (32, 1))
"""Filters and stride of the detector's unpadded 3 x 3 convolutions. They give the stride and field below."""
VOTING = Voting(
    radio_px=10,
    stride_px=4,
    field_px=23,  # A cell sees a radio, and half as much again on each side.
    zero_level=3.0,  # Zero is stored at the middle of a ReLU6's range.
    logit_unit=2.0,  # This lets scores run from 0.002 to 0.998.
    offset_unit_px=3.0,  # This lets a cell point 9 pixels away.
    log_size_unit=0.5,  # This lets a radio be 4.5 times as large or as small as usual.
    vote_score=0.3,
    found_score=0.5,
    sure_score=0.98,  # A radio in plain view scores more than this, and so does a second one.
    rival_score=0.95,
    merge_distance=0.6,  # Two radios cannot be nearer than this without overlapping.
    max_sightings=MAX_TRACKS,
)
CELLS = 6  # The detector learns from patches that have so many cells across and down.
PATCH_PX = VOTING.field_px + VOTING.stride_px * (CELLS - 1)
THERMOMETER_STEPS = 8
MAX_PLAIN_STEP = 6.5
"""Bilinear sampling reads two pixels in each step. Past this, a window reads under a tenth of its pixels and
could miss a thin line, so it samples twice."""


def make_window(left: float, top: float, step_x: float, step_y: float, columns: int, rows: int) -> Window:
    return Window(left, top, step_x, step_y, columns, rows, 2 if max(step_x, step_y) > MAX_PLAIN_STEP else 1)


def make_layout(regions: list[Region], surveyed: list[list[float | None]], tolerance: float) -> CompactLayout:
    return CompactLayout(
        regions=regions,
        voting=VOTING,
        surveyed=surveyed,
        tolerance=tolerance,
        thermometer_steps=THERMOMETER_STEPS,
    )
