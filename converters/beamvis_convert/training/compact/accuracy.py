"""How noisy a survey's radios were, and how far its readings lie from stage 2's map."""

import numpy as np
from numpy.typing import NDArray

from beamvis.paths import Accuracy
from beamvis.vision.network import Floats

LOBE_DB = 5.0  # Only the pairs that the map has this near to its best are steered by and probed.
FADED_DB = 3.0  # A capture whose lobe is this far below the map was blocked, and is passed over.
MAD_TO_DEVIATION = 1.483  # A normal standard deviation is this times the median absolute deviation.
OUTLIER_DEVIATIONS = 4.0  # Noise is never so large, so a fade or a wild reading is.
WINNERS_BEAM_DB, WINNERS_LEVEL_DB = 0.3, 1.0
"""Winners cannot show a map's error in dB. These are above what most surveys with sweeps have shown."""
UNKNOWN_NOISE_DB = 0.7  # Winners without a signal are given the middling noise of 60 GHz radios.


def sweep_accuracy(clear_db: Floats, slopes_db: Floats, read_db: Floats) -> Accuracy:
    """Each capture's errors are parted by least squares into a level, a shift of position, and the rest.

    All three are (captures, pairs), in the order of time. `slopes_db` is the map's change for a radio size of
    movement, and `read_db` has NaN for a pair that was not measured.
    """
    on_lobe = (clear_db > clear_db.max(axis=1, keepdims=True) - LOBE_DB) & ~np.isnan(read_db)
    errors_db = np.where(on_lobe, read_db - clear_db, 0)
    counts = np.maximum(on_lobe.sum(axis=1), 1)  # (captures,)
    levels_db = errors_db.sum(axis=1) / counts
    slopes_db = (slopes_db - ((slopes_db * on_lobe).sum(axis=1) / counts)[:, None]) * on_lobe
    powers = np.square(slopes_db).sum(axis=1) + 1e-9
    shifts = (slopes_db * errors_db).sum(axis=1) / powers
    rest_db = errors_db - levels_db[:, None] - shifts[:, None] * slopes_db

    # Two values were fitted to each capture, which leaves the rest that many fewer degrees of freedom.
    is_clear = on_lobe.any(axis=1) & (levels_db > -FADED_DB)
    rest_db *= np.sqrt(counts / np.maximum(counts - 2, 1))[:, None]
    scatter_db = deviation(rest_db[on_lobe & (is_clear & (counts > 2))[:, None]])

    # A map's error lasts from one capture to the next and noise does not, so differences show the noise.
    noise_db = deviation(np.diff(np.where(on_lobe, errors_db, np.nan), axis=0)) / np.sqrt(2)
    noise_db = min(filter(None, (noise_db, scatter_db)), default=0.0)
    scatter_db = max(scatter_db, noise_db)
    is_sloped = is_clear & (powers >= np.median(powers)) & (powers > 1)
    return Accuracy(
        noise_db=round(noise_db, 3),
        beam_db=_excess(scatter_db, noise_db),
        level_db=_excess(deviation(levels_db[is_clear]), scatter_db / np.sqrt(np.median(counts))),
        position=_excess(deviation(shifts[is_sloped]), scatter_db * deviation(powers[is_sloped] ** -0.5)),
    )


def winners_accuracy(signals_db: NDArray[np.float64]) -> Accuracy:
    """`signals_db` is (captures,), in the order of time, with NaN where there was none."""
    noise_db = deviation(np.diff(signals_db)) / np.sqrt(2) or UNKNOWN_NOISE_DB
    return Accuracy(noise_db=round(noise_db, 3), beam_db=WINNERS_BEAM_DB, level_db=WINNERS_LEVEL_DB)


def deviation(errors: NDArray[np.floating]) -> float:
    """A standard deviation about zero that passes over NaN and outliers, and allows for rounded readings."""
    sizes = np.abs(errors[np.isfinite(errors)])
    if not sizes.any():
        return 0.0
    limit = OUTLIER_DEVIATIONS * MAD_TO_DEVIATION * np.median(sizes[sizes > 0])
    return float(np.sqrt(np.mean(sizes[sizes <= limit] ** 2)))


def _excess(whole: float, part: float) -> float:
    """The standard deviation that is left when an independent `part` is taken out of `whole`."""
    return round(float(np.sqrt(max(whole**2 - part**2, 0))), 3)
