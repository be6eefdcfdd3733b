"""The directions of a MikroTik radio's transmit sectors, which are numbered row by row over a grid.

The spans are those of "Device RF characteristics" in MikroTik's W60G manual. The grids are those of
carlanwray/Mikrotik-60-GHz-Alignment for the LHG and the nRAY. The others are taken to be the LHG's, which
fits the manual's examples: sector 28 is at the centre, and 62 is 19 degrees to one side.

The sources disagree on which side is which. So azimuth only rises with the column, and elevation with the
row: either may be the mirror image of the real direction.
"""

from typing import Literal, NamedTuple

from beamvis.codebook import Beam, Codebook

RadioModel = Literal["wap", "cube", "lhg", "nray"]


class SectorGrid(NamedTuple):
    """How many sectors lie across and down, and the angles that they cover together."""

    columns: int
    rows: int
    width_deg: float
    height_deg: float


GRIDS: dict[RadioModel, SectorGrid] = {
    "wap": SectorGrid(8, 8, 60, 30),
    "cube": SectorGrid(8, 8, 12, 12),
    "lhg": SectorGrid(8, 8, 3, 3),
    "nray": SectorGrid(9, 7, 3, 3),
}


def codebook_of(model: RadioModel) -> Codebook:
    """The model's sectors, each pointing at the middle of its cell, in degrees from the grid's centre."""
    grid = GRIDS[model]
    beams = []
    for sector in range(grid.columns * grid.rows):
        row, column = divmod(sector, grid.columns)
        azimuth_deg = _middle_deg(column, grid.columns, grid.width_deg)
        elevation_deg = _middle_deg(row, grid.rows, grid.height_deg)
        beams.append(Beam(index=sector, azimuth_deg=azimuth_deg, elevation_deg=elevation_deg))
    return Codebook(beams=beams)


def _middle_deg(cell: int, cells: int, span_deg: float) -> float:
    return round((cell - (cells - 1) / 2) * span_deg / cells, 3)
