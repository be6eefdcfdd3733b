"""The report's arithmetic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Z_95 = 1.96


class Share(NamedTuple):
    value: float
    low: float
    high: float
    captures: int


def share(hits: Sequence[bool], groups: Sequence[str]) -> Share:
    """A share with its 95% Wilson interval, widened as far as the captures of a group succeed together."""
    value, count = sum(hits) / len(hits), float(len(hits))
    surplus = np.bincount(np.unique(groups, return_inverse=True)[1], np.subtract(hits, value))
    if len(surplus) > 1 and (variance := (surplus**2).sum() / count**2) > 0:
        count = min(count, value * (1 - value) / variance)
    pull = Z_95**2 / count
    centre = (value + pull / 2) / (1 + pull)
    reach = Z_95 * math.sqrt(value * (1 - value) / count + pull / (4 * count)) / (1 + pull)
    return Share(value, max(centre - reach, 0), min(centre + reach, 1), len(hits))


def sweep_us(sectors: int) -> float:
    """The airtime of an 802.11ad sector sweep, both ends' sectors added, in the ns-3 WiGig model."""
    return 16.009 * sectors + 61.7
