"""Reading a detector's output: every cell that sees a radio votes for its centre and size."""

import math
from typing import NamedTuple

from beamvis.runtime import Floats

RADIO_PX = 10
"""A window is scaled so that the typical radio is this wide and high."""
STRIDE_PX = 4
FIELD_PX = 23
"""Each cell sees a square of this size."""

# A cell has five channels: a logit, the offset to the centre in x and y, and the logarithms of width and
# height. Each is stored as MIDDLE + value / UNIT, clipped by a ReLU6. So they share one int8 scale without
# loss, and the background's long tail of negative logits cannot stretch it.
MIDDLE = 3.0
LOGIT_UNIT = 2.0
OFFSET_UNIT_PX = 3.0
SIZE_UNIT = 0.5

SEEN = 0.5
"""The score at which a radio counts as found."""
RIVAL = 0.3
"""The score at which a cell votes. It is the lower one, so that a fainter twin still casts doubt."""
MAX_SIGHTINGS = 4
_RIVAL_LEVEL = MIDDLE + math.log(RIVAL / (1 - RIVAL)) / LOGIT_UNIT


class Sighting(NamedTuple):
    """Something that could be the radio, in the window's pixels."""

    score: float
    x: float
    y: float
    width: float
    height: float


def count_votes(cells: Floats) -> list[Sighting]:
    """The things that (rows, columns, 5) cells point at, strongest first. Votes that agree are averaged."""
    rows, columns = (cells[:, :, 0] > _RIVAL_LEVEL).nonzero()
    votes = [
        (
            1 / (1 + math.exp((MIDDLE - logit) * LOGIT_UNIT)),
            column * STRIDE_PX + FIELD_PX / 2 + (dx - MIDDLE) * OFFSET_UNIT_PX,
            row * STRIDE_PX + FIELD_PX / 2 + (dy - MIDDLE) * OFFSET_UNIT_PX,
            width,
            height,
        )
        for row, column, (logit, dx, dy, width, height) in zip(
            rows.tolist(), columns.tolist(), cells[rows, columns].tolist(), strict=True
        )
    ]
    sightings: list[Sighting] = []
    while votes and len(sightings) < MAX_SIGHTINGS:
        score, lead_x, lead_y, width, height = max(votes)
        width, height = (RADIO_PX * math.exp((side - MIDDLE) * SIZE_UNIT) for side in (width, height))
        reach = 0.6 * max(width, height, RADIO_PX)
        total = x = y = 0.0
        others = []
        for vote in votes:
            if math.hypot(vote[1] - lead_x, vote[2] - lead_y) < reach:
                weight = vote[0] - RIVAL + 1e-6  # fades in, so that a new voter does not jolt the mean
                total, x, y = total + weight, x + weight * vote[1], y + weight * vote[2]
            else:
                others.append(vote)
        sightings.append(Sighting(score, x / total, y / total, width, height))
        votes = others
    return sightings
