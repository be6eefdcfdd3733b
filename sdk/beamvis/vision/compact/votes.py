"""Reading a detector's output by Hough voting: every cell that sees a radio votes for its centre and size."""

import math
from typing import NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from beamvis.prediction import Box
from beamvis.schema import Schema
from beamvis.vision.network import Floats

LEAST_WEIGHT = 1e-6  # This is added to each weight, so that a lone vote on the threshold still has a mean.


class Voting(Schema):
    """What a detector's output means. Lengths are in its window's pixels.

    A cell has five channels: a logit, the offset to the centre in x and y, and the logarithms of width and
    height. Each is stored as `zero_level` + value / its unit, clipped by a ReLU6. So they share one int8
    scale without loss, and the background's long tail of negative logits cannot stretch it.
    """

    radio_px: PositiveInt
    """A window is scaled so that the typical radio is this wide and high."""
    stride_px: PositiveInt
    """The distance from one cell to the next."""
    field_px: PositiveInt
    """The side of a cell's receptive field."""
    zero_level: float
    logit_unit: PositiveFloat
    offset_unit_px: PositiveFloat
    log_size_unit: PositiveFloat
    vote_score: float = Field(gt=0, lt=1)
    """A cell votes above this. It is below `found_score`, so that a fainter look-alike still casts doubt."""
    found_score: float = Field(gt=0, lt=1)
    """The strongest vote must reach this, or the radio is not seen."""
    sure_score: float = Field(gt=0, le=1)
    rival_score: float = Field(ge=0, lt=1)
    """If the strongest reaches `sure_score`, votes below this are clutter, and cause no ambiguity."""
    merge_distance: PositiveFloat
    """Votes nearer than this to a stronger one, in radio sizes, are for the same thing."""
    max_sightings: PositiveInt


class Vote(NamedTuple):
    """Something that could be the radio. From `count_votes`, it is in the window's pixels."""

    score: float
    x: float
    y: float
    width: float
    height: float

    @property
    def box(self) -> Box:
        _, x, y, width, height = self
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def count_votes(cells: Floats, voting: Voting) -> list[Vote]:
    """The things that (rows, columns, 5) cells point at, strongest first; none if even that one is faint.

    This is non-maximum suppression, except that the suppressed votes are averaged into the position.
    """
    voters = _read_voters(cells, voting)
    merged: list[Vote] = []
    while voters and len(merged) < voting.max_sightings:
        top_score, top_x, top_y, log_width, log_height = max(voters)
        width = voting.radio_px * math.exp((log_width - voting.zero_level) * voting.log_size_unit)
        height = voting.radio_px * math.exp((log_height - voting.zero_level) * voting.log_size_unit)
        limit = voting.merge_distance * max(width, height, voting.radio_px)
        total = sum_x = sum_y = 0.0
        others = []
        for voter in voters:
            score, x, y, _, _ = voter
            if math.hypot(x - top_x, y - top_y) < limit:
                # The weight starts from zero at the threshold, so that the mean does not jump.
                weight = score - voting.vote_score + LEAST_WEIGHT
                total += weight
                sum_x += weight * x
                sum_y += weight * y
            else:
                others.append(voter)
        merged.append(Vote(top_score, sum_x / total, sum_y / total, width, height))
        voters = others
    if not merged or merged[0].score < voting.found_score:
        return []
    least_score = voting.rival_score if merged[0].score >= voting.sure_score else 0
    return [vote for vote in merged if vote.score >= least_score]


def _read_voters(cells: Floats, voting: Voting) -> list[tuple[float, float, float, float, float]]:
    """Of each cell that votes: its score, the x and y that it points at, and its two channels of size."""
    zero, logit_unit, offset_unit = voting.zero_level, voting.logit_unit, voting.offset_unit_px
    stride, first_centre = voting.stride_px, voting.field_px / 2
    least_logit = math.log(voting.vote_score / (1 - voting.vote_score))
    by_cell = cells.reshape(-1, cells.shape[2])
    (numbers,) = (by_cell[:, 0] > zero + least_logit / logit_unit).nonzero()
    voters = []
    for number, channels in zip(numbers.tolist(), by_cell.take(numbers, axis=0).tolist(), strict=True):
        row, column = divmod(number, cells.shape[1])
        logit, dx, dy, log_width, log_height = channels
        score = 1 / (1 + math.exp((zero - logit) * logit_unit))
        x = column * stride + first_centre + (dx - zero) * offset_unit
        y = row * stride + first_centre + (dy - zero) * offset_unit
        voters.append((score, x, y, log_width, log_height))
    return voters
