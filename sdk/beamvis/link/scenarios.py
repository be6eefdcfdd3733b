"""A belief as a few hundred channels that it allows, over which losses can be averaged.

They are drawn by stratified sampling from fixed tables, so one belief always gives the same scenarios.
"""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.link.belief import Belief
from beamvis.link.fades import over_depths
from beamvis.link.filter import ChannelFilter
from beamvis.paths import NEPERS_PER_DB
from beamvis.vision.network import Floats

LEAST_SCENARIOS = 16  # With fewer, an unlikely filter could not show which of its beams is the best.
ABSENT_DB = -150.0  # A path that a filter does not have gets this gain at each end.
UP_TO = np.triu(np.ones((len(p.FADES_DB), len(p.FADES_DB) - 1), np.float32))
"""Multiplying by this turns the probabilities of the depths into cumulative ones."""
FADE_STEPS_DB = np.diff(p.FADES_DB)


class Scenarios(NamedTuple):
    weights: Floats
    """(scenarios,): their probabilities, which sum to 1."""
    pairs: NDArray[np.intp]
    """(contenders,): those that may be the best, and the pair in use."""
    levels_db: Floats
    """(scenarios, contenders), as a probe would read them but for its noise."""
    best_db: Floats
    """(scenarios,): the best of all the pairs."""


def draw_scenarios(belief: Belief, in_use: int | None) -> Scenarios:
    grid, (tx, rx) = belief.models.lost.grid, belief.models.lost.ends
    likely = [one for one in belief.hypotheses if one.weight > p.NEGLIGIBLE]
    counts = [max(2 * round(one.weight * p.SCENARIOS / 2), LEAST_SCENARIOS) for one in likely]
    weights = np.repeat([one.weight / count for one, count in zip(likely, counts, strict=True)], counts)
    paths = max(one.filter.model.paths for one in likely)
    profiles_db = np.full((len(weights), paths, sum(grid.shape)), ABSENT_DB, np.float32)
    is_known = np.empty(len(weights), bool)
    for one, end, count in zip(likely, accumulate(counts), counts, strict=True):
        own = np.s_[end - count : end]
        profiles_db[own, : one.filter.model.paths], is_known[own] = _draw(one.filter, count)

    # With the scenarios as the last axis, NumPy's sums and maxima over the others are several times quicker.
    by_beam_db = np.ascontiguousarray(profiles_db.T)  # (beams, paths, scenarios)
    tx_db, rx_db = by_beam_db[tx], by_beam_db[rx]
    peaks_db = tx_db.max(axis=0) + rx_db.max(axis=0)  # (paths, scenarios)
    strongest_db = profiles_db[np.arange(len(weights)), peaks_db.argmax(axis=0)]  # (scenarios, beams)
    winners = grid.pairs_at[strongest_db[:, tx].argmax(axis=1), strongest_db[:, rx].argmax(axis=1)]
    votes = np.bincount(winners + 1, weights, len(grid.rows) + 1)[1:]  # A cell that has no pair is -1.
    if in_use is not None:
        votes[in_use] = np.inf
    pairs = np.flatnonzero(votes) if votes.any() else np.zeros(1, np.intp)
    pairs = pairs[np.argsort(-votes[pairs], kind="stable")[: p.CONTENDERS]]

    by_path_db = tx_db[grid.rows[pairs]] + rx_db[grid.columns[pairs]]  # (contenders, paths, scenarios)
    levels_db = np.log(np.exp(NEPERS_PER_DB * by_path_db).sum(axis=1)) / NEPERS_PER_DB
    best_db = np.maximum(levels_db.max(axis=0), peaks_db.max(axis=0) + np.float32(p.WORST_DB) * ~is_known)
    return Scenarios((weights / weights.sum()).astype(np.float32), pairs, levels_db.T, best_db)


def _draw(one: ChannelFilter, count: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Profiles with their fades, (count, paths, beams); and whether the pattern is known for each."""
    root = np.linalg.cholesky(one.covariance + 1e-7 * np.eye(len(one.mean)))
    states = one.mean.astype(np.float32) + _normals(len(one.mean))[:count] @ root.T.astype(np.float32)
    quantiles = _quantiles(count, 1 + one.model.paths)
    chances = one.headings.sum(axis=0).cumsum()
    headings = chances[:-1].searchsorted(quantiles[:, 0] * chances[-1])
    is_deeper = over_depths(one.fades[headings], UP_TO) < quantiles[:, 1:, None]
    fades_db = over_depths(is_deeper.astype(np.float32), FADE_STEPS_DB)  # (count, paths)

    profiles_db = one.forecast.profiles_db[headings]
    profiles_db += one.forecast.errors_db(states)
    profiles_db[:, :, one.model.ends[0]] -= fades_db[:, :, None]
    return profiles_db, one.forecast.is_known[headings]


@cache
def _normals(states: int) -> Floats:
    """(`SCENARIOS`, states), in antithetic pairs, so that any even number of rows has a mean of zero."""
    half = np.random.default_rng(0).standard_normal((p.SCENARIOS // 2, 1, states), np.float32)
    return np.concatenate([half, -half], axis=1).reshape(p.SCENARIOS, states)


@cache
def _quantiles(count: int, dimensions: int) -> Floats:
    """(count, dimensions): a Latin hypercube."""
    middles = (np.arange(count, dtype=np.float32) + 0.5) / count
    return np.random.default_rng(0).permuted(np.tile(middles[:, None], dimensions), axis=0)
