"""The ways in which one end's side of the map may have slid. Lengths are in beams.

A small error in a radio's position slides the map a little, and is soon gone. A station that turns slides
it far, and for good.
"""

import numpy as np
from numpy.typing import NDArray

from beamvis.vision.network import Floats

Shares = NDArray[np.float64]

MIN_ERROR = 0.2  # a standard deviation. Carrying a track forward adds to the survey's own error
ERROR_STEPS, ERROR_REACH = 8, 10  # each way; in standard deviations
ERROR_S = 0.4  # after which an error has been replaced by another

TURN_STEPS, TURN_REACH_DEG = 20, 60.0  # each way. Further round, the map has slid out of the codebook
TURN_DEG, STEADY_DEG = 8.0, 2.0  # the standard deviation of a second's turning: once seen to turn, and before
JERK_S = 20.0  # between turns that are too quick to follow

WIDE_SHARE = 0.03  # of the prior is spread evenly, so that no slide is ever ruled out


class Slides:
    def __init__(
        self, beams: int, error: float, turning_deg_per_beam: float | None, has_turned: bool
    ) -> None:
        """`error` is the survey's, in a summit's place. `has_turned` is whether the survey showed turns."""
        error = max(error, MIN_ERROR)
        if beams == 1:
            self.offsets, variance_per_s, self._forget_s = np.zeros(1), 0.0, ERROR_S
        elif turning_deg_per_beam:
            reach = max(TURN_REACH_DEG / turning_deg_per_beam, ERROR_REACH * error)
            self.offsets = np.linspace(-reach, reach, 2 * TURN_STEPS + 1)
            variance_per_s, self._forget_s = (TURN_DEG / turning_deg_per_beam) ** 2, JERK_S
        else:
            self.offsets = np.linspace(-1, 1, 2 * ERROR_STEPS + 1) * ERROR_REACH * error
            variance_per_s, self._forget_s = error**2 / ERROR_S, ERROR_S
        self.may_turn = bool(turning_deg_per_beam) and beams > 1

        even = np.full(len(self.offsets), 1 / len(self.offsets))
        bell = np.exp(-0.5 * (self.offsets / error) ** 2)
        self.prior: Shares = even if has_turned else (1 - WIDE_SHARE) * bell / bell.sum() + WIDE_SHARE * even
        self._after_forgetting = even if self.may_turn else self.prior
        self._rates, self._modes = _diffusion(self.offsets, variance_per_s)
        self._taps, self._tap_weights = _cubic_taps(np.arange(beams) - self.offsets[:, None], beams)

    def transition(self, elapsed_s: float, has_turned: bool) -> Shares:
        """(slides, slides): column j has the chances of each slide, `elapsed_s` after slide j."""
        pace = (STEADY_DEG / TURN_DEG) ** 2 if self.may_turn and not has_turned else 1
        diffused = np.maximum((self._modes * np.exp(self._rates * pace * elapsed_s)) @ self._modes.T, 0)
        kept = np.exp(-elapsed_s / self._forget_s)
        return np.asarray(kept * diffused + (1 - kept) * self._after_forgetting[:, None])

    def apply(self, profiles_db: Floats) -> Floats:
        """From (paths, beams) to (paths, slides, beams)."""
        return np.asarray(np.einsum("pksb,ksb->psb", profiles_db[:, self._taps], self._tap_weights))


def _diffusion(offsets: NDArray[np.float64], variance_per_s: float) -> tuple[Shares, Shares]:
    """The eigenvalues and eigenvectors of a random walk over the offsets, from which any duration follows."""
    count = len(offsets)
    step = offsets[1] - offsets[0] if count > 1 else 1.0
    neighbours = np.eye(count, k=1) + np.eye(count, k=-1)
    generator = (neighbours - np.diag(neighbours.sum(axis=0))) * variance_per_s / (2 * step**2)
    rates, modes = np.linalg.eigh(generator)
    return np.minimum(rates, 0), modes


def _cubic_taps(places: NDArray[np.float64], beams: int) -> tuple[NDArray[np.intp], Floats]:
    """Catmull-Rom interpolation at `places`: four beams and their weights, each (4, *places.shape)."""
    before = np.floor(places)
    t = places - before
    weights = [-(t**3) + 2 * t**2 - t, 3 * t**3 - 5 * t**2 + 2, -3 * t**3 + 4 * t**2 + t, t**3 - t**2]
    taps = np.clip([before - 1, before, before + 1, before + 2], 0, beams - 1)
    return taps.astype(np.intp), (np.array(weights) / 2).astype(np.float32)
