"""The report's arithmetic."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

Z_95 = 1.96


class Share(NamedTuple):
    value: float
    low: float
    high: float
    captures: int


def share(hits: Sequence[bool], groups: Sequence[str]) -> Share:
    """A share with its 95% Wilson interval, in which a group is one trial, since its captures are alike."""
    value = sum(hits) / len(hits)
    sizes = Counter(groups).values()
    count = len(hits) ** 2 / sum(size**2 for size in sizes)  # Kish's effective number, for unequal groups
    pull = Z_95**2 / count
    centre = (value + pull / 2) / (1 + pull)
    half_width = Z_95 * math.sqrt(value * (1 - value) / count + pull / (4 * count)) / (1 + pull)
    return Share(value, max(centre - half_width, 0), min(centre + half_width, 1), len(hits))
