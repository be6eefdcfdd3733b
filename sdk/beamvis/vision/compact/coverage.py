"""Whether the radios stand where the survey had them. Stage 2 knows nothing of anywhere else."""

import numpy as np

from beamvis.vision.compact.layout import Centres, CompactLayout


class Coverage:
    def __init__(self, layout: CompactLayout) -> None:
        self._keys = [(region.camera, region.device) for region in layout.regions]
        self._tolerances_px = [side * layout.tolerance for r in layout.regions for side in r.radio_size]
        surveyed = np.array(layout.surveyed, np.float32).reshape(-1, len(self._tolerances_px))
        # A hidden radio is put infinitely far from any that is seen.
        scaled = np.nan_to_num(surveyed / self._tolerances_px, nan=np.inf)
        self._surveyed = scaled.T.astype(np.float32, order="C")
        """(coordinates, positions), in tolerances. Each region has two coordinates, x and y."""

    def includes(self, centres: Centres) -> bool:
        """Whether one surveyed position is near in every coordinate, so cameras that disagree fail too."""
        return self.gap(centres) <= 1

    def gap(self, centres: Centres) -> float:
        """The Chebyshev distance to the nearest surveyed position, in tolerances."""
        rows: list[int] = []
        here: list[list[float]] = []
        for number, key in enumerate(self._keys):
            if point := centres.get(key):
                x_row, y_row = 2 * number, 2 * number + 1
                rows += x_row, y_row
                here += [point[0] / self._tolerances_px[x_row]], [point[1] / self._tolerances_px[y_row]]
        surveyed = self._surveyed if len(rows) == len(self._surveyed) else self._surveyed[rows]
        distances = np.abs(surveyed - np.array(here, np.float32)).max(axis=0)  # (positions,), Chebyshev's
        return float(distances.min())
