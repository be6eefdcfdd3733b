"""Stage 2's pair scores for radios whose places are uncertain, and their change with each coordinate.

A Kalman filter needs that change to be linear. Where a radio may be off by much of a beam it is not, so the
uncertainty is split into narrower parts, as a Gaussian sum (Alspach and Sorenson, 1972).
"""

from collections.abc import Mapping
from typing import NamedTuple

from beamvis.prediction import End
from beamvis.ranking import PairScores
from beamvis.selector import Selector
from beamvis.vision.compact.layout import Sightings

LINEAR_DB = 0.4  # The best pair may lose this much within one standard deviation, and still be nearly linear.
PARTS = (0.36, 0.0), (0.23, -1.1), (0.23, 1.1), (0.07, -2.3), (0.07, 2.3), (0.02, -3.6), (0.02, 3.6)
"""Each part's weight, and its offset in standard deviations. The tails are heavy, since radios swerve."""
PART_DEVIATION = 0.55  # With this share of the whole standard deviation, neighbouring parts overlap.

Coordinate = tuple[str, End, int]
"""A camera, a radio, and 0 for x or 1 for y."""


class Component(NamedTuple):
    share: float
    pair_scores: PairScores
    displaced: tuple[PairScores, ...] = ()
    """For each coordinate: the pair scores if that were one standard deviation further on."""


def linearise(
    selector: Selector, sightings: Sightings, deviations_px: Mapping[Coordinate, float], may_split: bool
) -> list[Component]:
    """Linearise stage 2 about the sightings, whose coordinates have the standard deviations given."""
    whole = _component(selector, 1.0, sightings, deviations_px)
    if whole.pair_scores.snrs_db is None or not may_split:
        return [whole]
    best = whole.pair_scores.snrs_db.argmax()
    losses_db = [
        float(one.snrs_db.max() - one.snrs_db[best]) for one in whole.displaced if one.snrs_db is not None
    ]
    if max(losses_db, default=0) <= LINEAR_DB:
        return [whole]
    worst = list(deviations_px)[losses_db.index(max(losses_db))]
    narrowed_px = {**deviations_px, worst: PART_DEVIATION * deviations_px[worst]}
    return [
        _component(selector, share, _moved(sightings, worst, offset * deviations_px[worst]), narrowed_px)
        for share, offset in PARTS
    ]


def _component(
    selector: Selector, share: float, sightings: Sightings, deviations_px: Mapping[Coordinate, float]
) -> Component:
    displaced = (selector.expect(_moved(sightings, *deviation)) for deviation in deviations_px.items())
    return Component(share, selector.expect(sightings), tuple(displaced))


def _moved(sightings: Sightings, coordinate: Coordinate, by_px: float) -> Sightings:
    camera, device, axis = coordinate
    ((x, y),) = sightings[camera, device]
    return {**sightings, (camera, device): [(x, y + by_px) if axis else (x + by_px, y)]}
