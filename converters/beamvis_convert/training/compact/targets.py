"""What stage 2 is to learn from: a survey's located captures, with what the radios measured at each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.pair_grid import Levels, PairGrid
from beamvis.prediction import ENDS, End
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.survey.columns import HEADING_COLUMNS
from beamvis.survey.signals import best_levels_db, read_by_end
from beamvis_convert.training.compact.delay import find_delay_s, without_delay
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.turning import has_turned, told_turns

SOFTNESS_DB = 4.0  # A beam this far below the best has 1/e of its share.
MAX_PROFILES = 200  # That is several for each beam of a station, and adds a few KB to a bundle.


class Targets(NamedTuple):
    positions: Positions
    """The captures' positions, in the order of time and corrected for the cameras' delays."""
    values: Levels
    """The sweeps, (captures, pairs). For an end in `profiles_db`, only the winning beam has values."""
    best_db: NDArray[np.float64]
    """(captures,): the level of the best pair, or a stock radio's signal; NaN where there is neither."""
    delays_ms: dict[str, float]
    turning: list[End]
    headed: End | None
    """The turning end whose headings the survey has, if any."""
    headings_deg: NDArray[np.float64]
    """The headings of the `headed` end, or else zeros. Shape (captures,)."""
    profiles_db: dict[End, list[list[float]]]
    """For each turning end without headings: sample levels of its beams, which become `Site.profiles_db`."""


def prepare_targets(survey: Survey, positions: Positions) -> Targets:
    grid = PairGrid(survey.sweeps.pairs)
    positions = positions.of(np.argsort(positions.times_s, kind="stable"))
    names = [capture.name for capture in positions.captures]
    values = np.array([survey.sweeps.values[name] for name in names], np.float32)
    winners = np.nanargmax(values, axis=1)
    best_beams = np.column_stack([grid.rows[winners], grid.columns[winners]])  # (captures, 2)
    headings_deg = read_by_end(survey, HEADING_COLUMNS, names)

    steering = [(axis, end) for axis, end in enumerate(ENDS) if grid.shape[axis] > 1]
    told = [end for axis, end in steering if told_turns(headings_deg[:, axis])]
    turning = [
        end for axis, end in steering if end in told or has_turned(positions, best_beams[:, axis], end)
    ]

    delays_ms = {}
    shares = _beam_shares(survey, grid, values, [axis for axis, end in steering if end not in turning])
    for camera in dict.fromkeys(region.camera for region in positions.regions):
        if (delay_s := find_delay_s(positions, shares, camera)) is not None:
            delays_ms[camera] = float(round(delay_s * 1000))
            positions = without_delay(positions, camera, delay_s)

    headed = told[-1] if told else None
    own_deg = headings_deg[:, ENDS.index(headed)] if headed else np.zeros(len(names))
    kept = ~np.isnan(own_deg)
    best_db = best_levels_db(survey, names)

    profiles_db = {}
    for axis, end in steering:
        if survey.sweeps.has_snr and end in turning and end != headed:
            profiles_db[end] = _profiles_db(grid, values, axis)
            values = _with_best_beam(grid, values, axis)
    return Targets(
        positions.of(np.flatnonzero(kept)),
        values[kept],
        best_db[kept],
        delays_ms,
        turning,
        headed,
        own_deg[kept],
        profiles_db,
    )


def _profiles_db(grid: PairGrid, values: Levels, axis: int) -> list[list[float]]:
    """For a sample of the captures: every beam of one end, with the other end's best."""
    sample = np.array(evenly_spaced(list(values), MAX_PROFILES))
    tables_db = grid.table(np.nan_to_num(sample, nan=np.nanmin(sample)), missing=float(np.nanmin(sample)))
    tables_db = np.moveaxis(tables_db, 1 + axis, 2)  # (captures, the other end's beams, this end's)
    profiles_db = tables_db[np.arange(len(sample)), tables_db.max(axis=2).argmax(axis=1)]
    rounded_db: list[list[float]] = profiles_db.astype(float).round(1).tolist()
    return rounded_db


def _with_best_beam(grid: PairGrid, values: Levels, axis: int) -> Levels:
    """No place says which beam a turning end needs, so the map is of its best, for each of the other end's.

    That level is kept under the beam that won the capture, and the other beams become NaN.
    """
    own, others = (grid.rows, grid.columns)[axis], (grid.rows, grid.columns)[1 - axis]
    best_db = np.fmax.reduce(grid.table(values, missing=np.nan), axis=1 + axis)  # (captures, other beams)
    is_winners = own == own[np.nanargmax(values, axis=1), None]  # (captures, pairs)
    return np.where(is_winners, best_db[:, others], np.float32(np.nan))


def _beam_shares(survey: Survey, grid: PairGrid, values: Levels, axes: list[int]) -> NDArray[np.float64]:
    """(captures, the beams of those ends): how near each came to being the best, from 0 to 1."""
    best = np.nanmax(values, axis=1, keepdims=True)
    shares = np.nan_to_num(np.exp((values - best) / SOFTNESS_DB)) if survey.sweeps.has_snr else values / best
    by_beam = [
        shares[:, (grid.rows, grid.columns)[axis] == beam].max(axis=1)
        for axis in axes
        for beam in range(grid.shape[axis])
    ]
    return np.reshape(by_beam, (-1, len(values))).T.astype(float)
