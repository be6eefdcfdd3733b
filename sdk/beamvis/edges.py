"""Whether the radios stand at the edge of a shadow, where one path gives way to another within a short step.

A survey places such an edge no better than its captures are spaced, and the wrong side of it loses deeply.
"""

from collections.abc import Callable, Sequence

from beamvis.ranking import PairScores
from beamvis.vision.compact.layout import Region, Sightings

DEEP_DB = 6.0  # A pair that gives a quarter of the best one's power is far worse than a sweep.

Step = Sequence[tuple[float, float]]
"""For each region, a displacement of its radio in the survey's pixels."""


def is_at_edge(
    expect: Callable[[Sightings], PairScores],
    regions: Sequence[Region],
    steps: Sequence[Step],
    sightings: Sightings,
    pair: int,
) -> bool:
    """Whether the pair would lose deeply after one of those steps, forward or back."""
    for step in steps:
        for sign in (1, -1):
            moved = {}
            for region, (right_px, down_px) in zip(regions, step, strict=True):
                key = region.camera, region.device
                moved[key] = [(x + sign * right_px, y + sign * down_px) for x, y in sightings.get(key, ())]
            snrs_db = expect(moved).snrs_db
            if snrs_db is not None and snrs_db[pair] < snrs_db.max() - DEEP_DB:
                return True
    return False
