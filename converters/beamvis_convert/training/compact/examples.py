"""Stage 2's inputs during training: the surveyed positions, jittered, with some sightings withheld."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.vision.compact.encoding import FEATURES, features
from beamvis.vision.compact.layout import Centres, Region
from beamvis.vision.network import Floats

# Dropout teaches stage 2 to do without any one camera, or without one sighting of a radio.
CAMERA_DROPOUT, SIGHTING_DROPOUT = 0.25, 0.1

Examples = tuple[Floats, NDArray[np.int64]]
"""Inputs (examples, features), and the number of each one's place."""


def draw_examples(
    regions: Sequence[Region], places: Sequence[Centres], jitter: float, count: int, rng: np.random.Generator
) -> Iterator[Examples]:
    """Batches of `count`, without end. `jitter` is a standard deviation, in radio sizes."""
    exact = np.stack([features(regions, centres) for centres in places])
    exact = exact.reshape(-1, len(regions), FEATURES)  # (captures, regions, x and y and seen)
    is_fixed = np.array([region.is_fixed for region in regions])  # A fixed radio's inputs never change.
    radio_sizes = np.array([region.radio_size for region in regions])
    radii_px = np.array([region.radius for region in regions])
    deviations = jitter * radio_sizes * (~is_fixed / radii_px)[:, None]  # (regions, 2)
    same_radio = np.array([[a.device == b.device for a in regions] for b in regions])  # (regions, regions)
    camera_of = np.unique([region.camera for region in regions], return_inverse=True)[1]  # (regions,)
    while True:
        rows = rng.integers(len(exact), size=count)
        inputs = exact[rows]
        inputs[..., :2] += rng.standard_normal((count, len(regions), 2)) * deviations

        seen = inputs[..., 2] > 0  # (count, regions)
        camera_kept = (rng.random(seen.shape) > CAMERA_DROPOUT)[:, camera_of]
        sighting_kept = rng.random(seen.shape) > SIGHTING_DROPOUT
        kept = seen & (camera_kept & sighting_kept | is_fixed)
        radio_still_seen = kept @ same_radio
        # Stage 2 is never asked about a radio that no camera sees, so each radio keeps a sighting.
        kept = np.where(radio_still_seen, kept, seen)
        yield (inputs * kept[..., None]).reshape(count, -1), rows
