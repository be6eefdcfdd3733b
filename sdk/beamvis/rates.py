"""What 802.11ad carries at each SNR. docs/formats.md has the source of these figures."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

NOISE_FLOOR_DBM = -70.6  # This is thermal noise over 2.16 GHz, with the standard's noise figure of 10 dB.
SENSITIVITIES_DBM = -68, -66, -65, -64, -63, -62, -61, -59, -55, -54, -53
RATES_MBPS = np.array([0, 385, 770, 962.5, 1155, 1540, 1925, 2310, 2502.5, 3080, 3850, 4620])
"""No link, and then the single-carrier MCS 1 to 12. MCS 5 is left out, since 6 is faster and more robust."""


def rates_at(snrs_db: ArrayLike) -> NDArray[np.float64]:
    """The PHY rate in Mbit/s at each SNR in dB. It is 0 below the sensitivity of MCS 1."""
    return np.asarray(
        RATES_MBPS[np.searchsorted(SENSITIVITIES_DBM, np.add(snrs_db, NOISE_FLOOR_DBM), "right")]
    )
