"""The hall's 60 GHz channel: a direct path and one from each side wall, any of which people can block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from beamvis.paths import Paths
from hall.site import Array, Hall

WAVELENGTH_M = 0.005
BUDGET_DB = 88.0  # This is the transmitted power over the receiver's noise.
NOISE_DB, LOST_BELOW_DB = 0.15, -5.0  # A reading has noise of this deviation, and is lost below this SNR.
PERSON_WIDTH_M, PERSON_HEIGHT_M = 0.4, 1.75
FLOOR_DEPTH_M = 10.0  # Nothing passes under a person, so the lower knife edge is put far away.
MAX_SINE = 0.87  # The beams reach 60 degrees to either side.


@dataclass(frozen=True)
class Antenna:
    """A row of patches half a wavelength apart. Its beams are evenly spaced in the sine of their azimuth."""

    elements: int
    beams: int

    @property
    def azimuths(self) -> Array:
        return np.arcsin(np.linspace(-MAX_SINE, MAX_SINE, self.beams))

    @property
    def weights(self) -> NDArray[np.complex128]:
        """The complex weight of each element in each beam. Shape (beams, elements)."""
        return np.asarray(self._responses(self.azimuths).conj() / np.sqrt(self.elements))

    def gains(self, direction: Array, facing: float) -> Array:
        """(beams,): the power gain toward a direction on the floor plan."""
        azimuth = np.arctan2(direction[1], direction[0]) - facing
        patch_gain = max(np.cos(azimuth), 0.01)
        return np.asarray(patch_gain * np.abs(self._responses(np.array([azimuth])) @ self.weights.T)[0] ** 2)

    def _responses(self, azimuths: Array) -> NDArray[np.complex128]:
        return np.asarray(np.exp(1j * np.pi * np.outer(np.sin(azimuths), np.arange(self.elements))))


TX, RX = Antenna(elements=16, beams=32), Antenna(elements=4, beams=9)


def sweep(
    hall: Hall, station: Array, heading: float, people: Sequence[Array], rng: np.random.Generator
) -> tuple[Array, float]:
    """The SNR in dB, and what people take from the direct path.

    The SNR is (tx beams, rx beams), with NaN for a lost reading. At a `heading` of 0 the station faces the
    access point's wall.
    """
    paths, shadows_db = trace(hall, station, heading, people)
    tx_powers = 10 ** ((paths.levels_db[:, None] + paths.tx_db) / 10)
    # A bandwidth of 2 GHz resolves the paths, so their powers add.
    power = tx_powers.T @ 10 ** (paths.rx_db / 10)
    snr_db = 10 * np.log10(power) + rng.normal(0, NOISE_DB, power.shape)
    return np.where(snr_db > LOST_BELOW_DB, snr_db, np.nan), shadows_db[0]


def trace(hall: Hall, station: Array, heading: float, people: Sequence[Array]) -> tuple[Paths, list[float]]:
    """The paths, with the antennas' own gains as their profiles; and what people take from each."""
    levels_db, tx_gains, rx_gains, shadows_db = [], [], [], []
    for corners, wall_loss_db in _paths(hall, station):
        legs = list(pairwise(corners))
        length_m = sum(np.linalg.norm(end - start) for start, end in legs)
        shadows_db.append(sum(_shadow_db(start, end, person) for start, end in legs for person in people))
        spreading_db = 20 * np.log10(4 * np.pi * length_m / WAVELENGTH_M)
        levels_db.append(BUDGET_DB - spreading_db - wall_loss_db - shadows_db[-1])
        tx_gains.append(TX.gains(corners[1] - corners[0], np.pi / 2))
        rx_gains.append(RX.gains(corners[-2] - station, heading - np.pi / 2))
    return Paths(np.array(levels_db), 10 * np.log10(tx_gains), 10 * np.log10(rx_gains)), shadows_db


def _paths(hall: Hall, station: Array) -> Iterator[tuple[list[Array], float]]:
    """Each path's corners, by the image method, and its loss at the wall in dB."""
    start = np.array(hall.access_point)
    yield [start, station], 0.0
    for wall_x, loss_db in zip((0, hall.width_m), hall.wall_losses_db, strict=True):
        image = np.array([2 * wall_x - station[0], *station[1:]])
        bounce = start + (image - start) * (wall_x - start[0]) / (image[0] - start[0])
        yield [start, bounce, station], loss_db


def _shadow_db(start: Array, end: Array, person: Array) -> float:
    """A person is a screen with four knife edges: 3GPP TR 38.901, blockage model B."""
    along, offset = (end - start)[:2], person - start[:2]
    length_m = np.linalg.norm(along)
    ahead_m = offset @ along / length_m
    if not 0.05 < ahead_m < length_m - 0.05:
        return 0.0
    aside_m = (along[0] * offset[1] - along[1] * offset[0]) / length_m
    ray_height_m = start[2] + (end[2] - start[2]) * ahead_m / length_m

    def edge(depth_m: float) -> float:
        """The diffraction term of an edge at which the screen reaches `depth_m` past the ray."""
        detour_m = np.hypot(ahead_m, depth_m) + np.hypot(length_m - ahead_m, depth_m) - length_m
        return float(
            np.arctan(np.sign(depth_m) * np.pi / 2 * np.sqrt(np.pi / WAVELENGTH_M * detour_m)) / np.pi
        )

    sides = edge(PERSON_WIDTH_M / 2 - aside_m) + edge(PERSON_WIDTH_M / 2 + aside_m)
    top_and_bottom = edge(PERSON_HEIGHT_M - ray_height_m) + edge(FLOOR_DEPTH_M)
    return float(-20 * np.log10(1 - sides * top_and_bottom))
