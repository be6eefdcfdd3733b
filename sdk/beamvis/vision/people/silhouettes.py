"""Measuring where people are, from about where they should be: mean shift on the foreground.

What another person or a station obscures is taken to be as expected, so that it pulls neither way.
"""

from typing import NamedTuple

import numpy as np

from beamvis.vision.people.foreground import Foreground, pixels_at
from beamvis.vision.people.viewpoint import PERSON_WIDTH_M, Array, Reach, Viewpoint, are_within

COLUMNS, ROWS = 12, 32
# The samples cover a little more than a person, so that the edges show.
SAMPLES = Reach(across=1.4, down=1.18).grid(COLUMNS, ROWS)
ACROSS, DOWN = SAMPLES[:COLUMNS, 0], SAMPLES[::COLUMNS, 1]
# A person fills these samples, from whichever side they are seen.
BODY = (np.abs(SAMPLES) < (0.8, 1)).all(axis=1)
HEAD_AND_FEET = BODY & (np.abs(SAMPLES[:, 1]) > 0.65)
PARTS = np.array([BODY / BODY.sum(), HEAD_AND_FEET / HEAD_AND_FEET.sum()])
"""(2, samples): its product with a flag for each sample is the flagged share of each part."""
OBSCURING = Reach(across=1.2, down=1.1)
FULL_ROW = 3  # A row counts as this many samples at most, or each stride would move the middle up and down.
# The legs swing, so they count less for the place across the picture.
ROW_WEIGHTS = np.where(DOWN > 0.1, 0.4, 1)
SHIFTS = 2


class Silhouettes(NamedTuple):
    """Apart from the first two, each is a share, (people,)."""

    waists_px: Array
    """(people, 2): the measured waists."""
    px_per_m: Array
    """(people,), across the line of sight."""
    filled: Array
    """The share of the body that is foreground."""
    shown: Array
    """The share of the body that is foreground which nothing else explains."""
    changed: Array
    """The share of the body that has changed since the last thumbnail."""
    ends_filled: Array
    """The share of the head and feet that is foreground. They tell how far away a person is."""
    body_obscured: Array
    ends_obscured: Array


def measure(foreground: Foreground, viewpoint: Viewpoint, waists_px: Array, others_px: Array) -> Silhouettes:
    """`others_px` are the waists of more people, who are not measured."""
    count = len(waists_px)
    outlines = viewpoint.outlines(np.concatenate([waists_px, others_px]))
    offsets_px = SAMPLES @ outlines[:count].transpose(0, 2, 1)  # (people, samples, 2)
    is_other = ~np.eye(len(outlines), count, dtype=bool)[:, :, None]
    for _ in range(SHIFTS):
        points_px = waists_px[:, None] + offsets_px
        everyone_px = np.concatenate([waists_px, others_px])
        covering = are_within(points_px.reshape(-1, 2), everyone_px, outlines, OBSCURING)
        is_covered = (covering.reshape(len(outlines), count, -1) & is_other).any(axis=0)

        pixels = pixels_at(points_px, foreground.size)  # (people, samples), as are the next two
        is_set = foreground.is_set[pixels]
        is_obscured = foreground.is_obscured[pixels] | is_covered
        shifts = _middles((is_set & (BODY | ~is_obscured)).reshape(count, ROWS, COLUMNS).astype(np.float64))
        waists_px = waists_px + (outlines[:count] @ shifts[:, :, None])[:, :, 0]
    filled, ends_filled = PARTS @ is_set.T
    body_obscured, ends_obscured = PARTS @ is_obscured.T
    shown, _ = PARTS @ (is_set & ~is_obscured).T
    changed, _ = PARTS @ foreground.has_changed[pixels].T
    px_per_m = outlines[:count, 0, 0] / (PERSON_WIDTH_M / 2)
    return Silhouettes(waists_px, px_per_m, filled, shown, changed, ends_filled, body_obscured, ends_obscured)


def _middles(patches: Array) -> Array:
    """The centroids of patches, (people, rows, columns), as (people, 2) in half widths and half heights."""
    by_column = ROW_WEIGHTS @ patches
    by_row = np.minimum(patches.sum(axis=2), FULL_ROW)
    across = by_column @ ACROSS / (by_column.sum(axis=1) + 1e-9)
    down = by_row @ DOWN / (by_row.sum(axis=1) + 1e-9)
    return np.column_stack([across, down])
