"""Beam pairs laid out as a picture, with a row for each tx beam and a column for each rx beam.

Neighbouring beams point almost the same way, so a path is a hill in that picture. When a radio moves or
turns a little, the hill slides and keeps its shape.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.codebook import Codebook
from beamvis.prediction import ENDS, End, Pair

USUAL_SPAN_DEG = 120.0  # of a codebook that gives no azimuths: a flat array covers about this

Levels = NDArray[np.float32]
"""(pairs,): a value for each beam pair, higher being better."""


def fill_unmeasured(sweeps: NDArray[np.floating]) -> Levels:
    """One sweep or many, (..., pairs), with each one's lowest level in place of NaN."""
    return np.where(np.isnan(sweeps), np.nanmin(sweeps, axis=-1, keepdims=True), sweeps).astype(np.float32)


class BeamGrid:
    def __init__(self, pairs: Sequence[Pair], codebooks: Mapping[End, Codebook]) -> None:
        places = []
        for at, end in enumerate(ENDS):
            used = {pair[at] for pair in pairs}
            ordered = [beam for beam in codebooks[end].in_order() if beam in used] if end in codebooks else []
            place_of: dict[int | None, int] = {beam: place for place, beam in enumerate(ordered)}
            places.append([place_of.get(pair[at], 0) for pair in pairs])
        self.rows, self.columns = np.array(places)
        """Each is (pairs,)."""
        self._places: list[tuple[int, ...]] = list(zip(*places, strict=True))
        self.shape = int(self.rows.max()) + 1, int(self.columns.max()) + 1
        self.pairs_at = np.full(self.shape, -1)
        """(rows, columns): each pair's number, or -1 where the site has none."""
        self.pairs_at[self.rows, self.columns] = np.arange(len(pairs))
        self.steps_deg = [_step_deg(codebooks.get(end)) for end in ENDS]
        """From one beam to the next, at tx and at rx."""

    def neighbours(self, pair: int) -> list[int]:
        """The pairs that differ by one beam at one end."""
        return self.along(pair, 0) + self.along(pair, 1)

    def along(self, pair: int, end: int, stride: int = 1) -> list[int]:
        """The pairs that are `stride` beams to either side at tx, which is end 0, or at rx."""
        row, column = self.rows.item(pair), self.columns.item(pair)
        line, at = (self.pairs_at[row], column) if end else (self.pairs_at[:, column], row)
        beside = (line.item(place) for place in (at - stride, at + stride) if 0 <= place < len(line))
        return [other for other in beside if other >= 0]

    def around(self, pair: int, beams: int) -> list[int]:
        """The pairs within so many beams of it at both ends, and itself."""
        row, column = self._places[pair]
        square = self.pairs_at[
            max(row - beams, 0) : row + beams + 1, max(column - beams, 0) : column + beams + 1
        ]
        return [other for other in square.ravel().tolist() if other >= 0]

    def beams_apart(self, a: int, b: int) -> int:
        (row, column), (other_row, other_column) = self._places[a], self._places[b]
        return max(abs(row - other_row), abs(column - other_column))

    def picture(self, levels: Levels) -> NDArray[np.float32]:
        """(rows, columns). A pair that the site does not have gets the lowest level."""
        picture: Levels = levels.astype(np.float32, copy=False)[self.pairs_at]
        if len(levels) < picture.size:
            picture[self.pairs_at < 0] = levels.min()
        return picture

    def summit(self, levels: Levels) -> NDArray[np.float64]:
        """The row and column of the highest hill, to a fraction of a beam."""
        picture, best = self.picture(levels), levels.argmax()
        row, column = self.rows[best], self.columns[best]
        return np.array([_vertex(picture[:, column], row), _vertex(picture[row], column)])

    def slide(self, levels: Levels, rows: float, columns: float) -> Levels:
        """The levels with every hill moved toward higher rows and columns, by bicubic interpolation."""
        shift = np.array([[1, 0, columns], [0, 1, rows]], np.float64)
        slid = cv2.warpAffine(
            self.picture(levels),
            shift,
            self.shape[::-1],
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cast(Levels, slid[self.rows, self.columns])


def _step_deg(codebook: Codebook | None) -> float:
    beams = codebook.beams if codebook else []
    azimuths_deg = [beam.azimuth_deg or 0 for beam in beams]
    span_deg = max(azimuths_deg, default=0) - min(azimuths_deg, default=0)
    return (span_deg or USUAL_SPAN_DEG) / max(len(beams) - 1, 1)


def _vertex(line: NDArray[np.float32], best: int) -> float:
    """Of the parabola through the best and its two neighbours."""
    if not 0 < best < len(line) - 1:
        return best
    before, top, after = line[best - 1 : best + 2].tolist()
    curvature = before - 2 * top + after
    return float(best + (before - after) / (2 * curvature)) if curvature else best
