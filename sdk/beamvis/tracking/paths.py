"""Taking a map of SNR apart into its paths, each of which can be blocked by itself.

A path's SNR is a gain at the tx end plus a gain at the rx end. So in the picture of all pairs, the row and
the column through its summit describe all of it, sidelobes included.
"""

from typing import NamedTuple

import numpy as np

from beamvis.vision.network import Floats

MAX_PATHS = 4
DEPTH_DB = 20.0  # below the strongest. A weaker path is too poorly mapped to steer by
SIDELOBE_DB = 11.0  # a plain array's are 13 dB down, so a higher hill in the same row is another path
UNEXPLAINED_DB = 3.0  # a pair that stands this far above the paths so far belongs to another


class Paths(NamedTuple):
    """The strongest comes first. Path k gives the pair (row, column) `tx_db[k, row] + rx_db[k, column]`."""

    tx_db: Floats
    """(paths, rows)."""
    rx_db: Floats
    """(paths, columns), with 0 at the summit."""


def find_paths(picture: Floats) -> Paths:
    """From (rows, columns) of dB, by taking out the strongest that is left, again and again."""
    tx_profiles: list[Floats] = []
    rx_profiles: list[Floats] = []
    least_db = picture.max() - DEPTH_DB
    left = picture
    while len(tx_profiles) < MAX_PATHS and left.max() > least_db:
        row, column = divmod(int(left.argmax()), picture.shape[1])
        tx_profiles.append(_own_part(picture[:, column], row))
        rx_profiles.append(_own_part(picture[row], column) - picture[row, column])
        explained_db = tx_profiles[-1][:, None] + rx_profiles[-1]
        left = np.where(left > explained_db + UNEXPLAINED_DB, left, -np.inf)
    return Paths(np.array(tx_profiles), np.array(rx_profiles))


def _own_part(line_db: Floats, summit: int) -> Floats:
    """A line through a summit, with other paths' hills cut down to the height of a sidelobe."""
    downhill_db = np.empty_like(line_db)
    downhill_db[summit:] = np.minimum.accumulate(line_db[summit:])
    downhill_db[summit::-1] = np.minimum.accumulate(line_db[summit::-1])
    return np.asarray(np.minimum(line_db, np.maximum(downhill_db, line_db[summit] - SIDELOBE_DB)))
