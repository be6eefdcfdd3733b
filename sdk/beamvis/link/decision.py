"""The one rule: steer by the least expected loss, and buy the measurements that are worth their price.

A probe's worth is its expected value of sample information (Raiffa and Schlaifer, 1961): by how much the
expected loss would fall, if the pair could be chosen after its reading.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beamvis.link import parameters as p
from beamvis.link.scenarios import Scenarios
from beamvis.vision.network import Floats

THRESHOLDS = np.array([-1.2, 0, 1.2], np.float32)[:, None]
"""In standard deviations from a probe's expected reading. Its worth is that of the best test against one."""


class Decision(NamedTuple):
    pair: int
    """The pair with the least expected loss."""
    sweep_is_better: bool
    scenarios: Scenarios
    losses_db: Floats
    """(scenarios, contenders): what each contender would lose against the best pair."""


def decide(scenarios: Scenarios, in_use: int | None, noise_db: float, sweep_price_db: float) -> Decision:
    weights, pairs, levels_db, best_db = scenarios
    below_db = best_db[:, None] - levels_db
    losses_db = np.minimum(below_db, p.WORST_DB) - (1 - p.SLIGHT_WEIGHT) * np.minimum(below_db, p.SLIGHT_DB)
    expected_db = weights @ losses_db
    best = int((expected_db - p.HYSTERESIS_DB * (pairs == in_use)).argmin())

    sweep_db = sweep_price_db + p.SWEEP_LOSS * noise_db
    return Decision(int(pairs[best]), bool(expected_db[best] > sweep_db), scenarios, losses_db)


def worth_probing(
    decision: Decision, given: Sequence[int], noise_db: float, price_db: float, most: int
) -> list[int]:
    """Greedily, the pairs to measure besides those that are `given`, each in the light of those before it."""
    weights, pairs, levels_db, _ = decision.scenarios
    least_db = float((weights @ decision.losses_db).min())
    if least_db <= price_db:  # No probe can be worth more than all that is expected to be lost.
        return []
    means_db = weights @ levels_db
    deviations_db = np.sqrt(weights @ (levels_db - means_db) ** 2 + noise_db**2)
    margins_db = levels_db.T[:, None] - (means_db + THRESHOLDS * deviations_db).T[:, :, None]
    # This is the chance that a noisy reading exceeds each threshold. The tanh approximates the normal CDF.
    above = 0.5 + 0.5 * np.tanh(margins_db * (0.85 / noise_db))  # (contenders, thresholds, scenarios)

    outcomes = weights[None]  # (outcomes, scenarios): the joint probability of an outcome and a scenario.
    pending = [pairs.tolist().index(pair) for pair in given]
    chosen: list[int] = []
    while len(chosen) < most and least_db > price_db:
        weighted_db = outcomes[:, :, None] * decision.losses_db  # (outcomes, scenarios, contenders)
        if_above_db = above.reshape(-1, len(weights)) @ weighted_db  # (outcomes, tests, contenders)
        if_below_db = weighted_db.sum(axis=1, keepdims=True) - if_above_db
        after_db = (if_above_db.min(axis=2) + if_below_db.min(axis=2)).sum(axis=0).reshape(above.shape[:2])
        if pending:
            probe = pending.pop()
        else:
            probe = int(after_db.min(axis=1).argmin())
            if least_db - after_db[probe].min() <= price_db:
                break
            chosen.append(int(pairs[probe]))
        least_db, test = float(after_db[probe].min()), above[probe, after_db[probe].argmin()].copy()
        outcomes = np.concatenate([outcomes * test, outcomes * (1 - test)])
        above[probe] = 0  # A pair is read once in a round.
    return chosen
