"""A belief as a few hundred channels that it allows, over which losses can be averaged.

They are drawn by stratified sampling from fixed tables, so one belief always gives the same scenarios.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.link.belief import Belief, Hypothesis
from beamvis.link.fades import over_depths
from beamvis.link.filter import ChannelFilter
from beamvis.paths import NEPERS_PER_DB
from beamvis.vision.network import Floats

LEAST_SCENARIOS = 16  # With fewer, an unlikely filter could not show which of its beams is the best.
ABSENT_DB = -150.0  # A path that a filter does not have gets this gain at each end.
UP_TO = np.tri(len(p.FADES_DB) - 1, len(p.FADES_DB), dtype=np.float32)
"""Multiplying by this turns the probabilities of the depths into cumulative ones."""
JITTER = 1e-7  # This is added to the variances, so that rounding cannot leave a covariance without a root.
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
    """They are drawn with the scenarios as the last axis, since NumPy is quickest when that one is long."""
    grid, (tx, rx) = belief.models.lost.grid, belief.models.lost.ends
    likely = [one for one in belief.hypotheses if one.weight > p.NEGLIGIBLE]
    weights, profiles_db, is_known = _draw_all(likely)

    # Each scenario votes for the best beams of its strongest path.
    tx_db, rx_db = profiles_db[tx], profiles_db[rx]  # (beams, paths, scenarios)
    best_tx_db, best_rx_db = tx_db.max(axis=0), rx_db.max(axis=0)
    peaks_db = best_tx_db + best_rx_db  # (paths, scenarios)
    strongest_db = peaks_db.max(axis=0)
    ballots = (peaks_db == strongest_db) * weights  # (paths, scenarios)
    for_tx = (tx_db == best_tx_db).astype(np.float32).reshape(len(tx_db), -1)  # (beams, paths x scenarios)
    for_rx = ((rx_db == best_rx_db) * ballots).reshape(len(rx_db), -1)
    table = for_tx.dot(for_rx.T)  # (tx beams, rx beams): the sum of the ballots that have both beams.
    votes = table.take(grid.cells)  # (pairs,)
    if in_use is not None:
        votes[in_use] = np.inf
    pairs = np.flatnonzero(votes) if votes.any() else np.zeros(1, np.intp)
    pairs = pairs[np.argsort(-votes[pairs], kind="stable")[: p.CONTENDERS]]

    by_path_db = tx_db[grid.rows[pairs]] + rx_db[grid.columns[pairs]]  # (contenders, paths, scenarios)
    levels_db = np.log(np.exp(NEPERS_PER_DB * by_path_db).sum(axis=1)) / NEPERS_PER_DB
    best_db = np.maximum(levels_db.max(axis=0), strongest_db + np.float32(p.WORST_DB) * ~is_known)
    return Scenarios(weights, pairs, levels_db.T, best_db)


def _draw_all(hypotheses: Sequence[Hypothesis]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """The scenarios' weights, and what `_draw` gives for all the hypotheses side by side."""
    counts = [max(2 * round(one.weight * p.SCENARIOS / 2), LEAST_SCENARIOS) for one in hypotheses]
    total = sum(one.weight for one in hypotheses)
    beams = len(hypotheses[0].filter.forecast.gains_db)
    paths = max(one.filter.model.paths for one in hypotheses)
    weights, is_known = np.empty(sum(counts), np.float32), np.empty(sum(counts), bool)
    profiles_db = np.full((beams, paths, sum(counts)), ABSENT_DB, np.float32)
    for one, end, count in zip(hypotheses, accumulate(counts), counts, strict=True):
        own = np.s_[end - count : end]
        weights[own] = one.weight / total / count
        profiles_db[:, : one.filter.model.paths, own], is_known[own] = _draw(one.filter, count)
    return weights, profiles_db, is_known


def _draw(one: ChannelFilter, count: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The gains, (beams, paths, count), with the faded levels added to tx's; and the `is_known` of each."""
    model, forecast = one.model, one.forecast
    quantiles = _quantiles(count, 1 + model.paths)
    chances = one.headings.sum(axis=0).cumsum()
    headings = chances[:-1].searchsorted(quantiles[0] * chances[-1])
    is_deeper = over_depths(UP_TO, one.fades).take(headings, axis=2) < quantiles[1:]
    fades_db = over_depths(FADE_STEPS_DB, is_deeper.astype(np.float32))  # (paths, count)

    root = np.linalg.cholesky(one.covariance + _jitter(len(one.mean))).astype(np.float32)
    states = root.dot(_normals(len(root))[:count].T) + one.mean.astype(np.float32)[:, None]
    profiles_db = forecast.errors_db(states)
    profiles_db += forecast.gains_db[:, :, None]
    profiles_db[model.ends[0]] += forecast.levels_db[:, None] - fades_db
    if model.pattern:
        profiles_db[model.ends[model.turning_axis]] += forecast.turns_db.take(headings, axis=2)
    return profiles_db, forecast.is_known[headings]


@cache
def _jitter(states: int) -> NDArray[np.float64]:
    return JITTER * np.eye(states)


@cache
def _normals(states: int) -> Floats:
    """(`SCENARIOS`, states), in antithetic pairs, so that any even number of rows has a mean of zero."""
    half = np.random.default_rng(0).standard_normal((p.SCENARIOS // 2, 1, states), np.float32)
    return np.concatenate([half, -half], axis=1).reshape(p.SCENARIOS, states)


@cache
def _quantiles(count: int, dimensions: int) -> Floats:
    """(dimensions, count): a Latin hypercube."""
    middles = (np.arange(count, dtype=np.float32) + 0.5) / count
    return np.random.default_rng(0).permuted(np.tile(middles, (dimensions, 1)), axis=1)
