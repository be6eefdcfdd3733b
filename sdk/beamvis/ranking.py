"""From stage 2's outputs to the best few beam pairs, with their probabilities, SNRs and weights."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from beamvis.codebook import Codebook, Weights
from beamvis.paths import Paths
from beamvis.prediction import ENDS, NEAR_TIE, Candidate, End, Pair
from beamvis.schema import Schema
from beamvis.vision.network import Floats

NEAR_TIE_LOGITS = math.log(NEAR_TIE)


class Spread(Schema):
    """How far the survey's own sweeps lie from stage 2's map, as standard deviations."""

    level_db: NonNegativeFloat
    """The error that the best pairs have in common."""
    pair_db: NonNegativeFloat
    """The error of one of the best pairs against the others."""
    beams: tuple[NonNegativeFloat, NonNegativeFloat]
    """The error of the best beam's direction, in beams, at tx and at rx."""


class SnrOutputs(Schema):
    """What stage 2 of format 2 gives if it learned from SNR: each pair's dB, then the risk of a deep miss."""

    floor_db: float
    """A pair's output is its SNR less this, and never below zero."""
    logits_per_db: PositiveFloat
    """With this factor, a softmax of the SNRs gives each pair's probability of being the best."""
    risk_zero_level: float
    risk_unit: PositiveFloat
    """The last output is `risk_zero_level` + the risk's logit / this."""
    max_risk: float = Field(gt=0, lt=1)
    spread: Spread

    def read(self, outputs: Floats) -> "PairScores":
        levels_db = outputs.ravel()[:-1]
        risk_logit = (outputs.item(-1) - self.risk_zero_level) * self.risk_unit
        is_uncertain = risk_logit > math.log(self.max_risk / (1 - self.max_risk))
        return PairScores(levels_db * self.logits_per_db, levels_db + self.floor_db, is_uncertain)


class PairScores(NamedTuple):
    """Stage 2's result for every beam pair, in the order of the site's `pairs`."""

    logits: Floats
    """(pairs,). Their softmax is each one's probability of being the best."""
    snrs_db: Floats | None
    """(pairs,): the SNR with nobody in the way; `None` if the bundle does not give it."""
    is_uncertain: bool = False
    paths: Paths | None = None
    """What the pairs' levels were made from, if stage 2 gives paths."""


class Ranker:
    """Turns pair scores into candidates. A pair is known here by its index in `pairs`."""

    def __init__(self, pairs: Sequence[Pair], codebooks: Mapping[End, Codebook], top_k: int) -> None:
        def weights_of(end: End, beam: int | None) -> Weights | None:
            return None if beam is None else codebooks[end].weights[beam]

        self.numbers = {pair: number for number, pair in enumerate(pairs)}
        self._pairs = pairs
        self._weights = [tuple(map(weights_of, ENDS, pair)) for pair in pairs]
        self._count = min(top_k, len(pairs))

    def choose(self, pair_scores: PairScores, current: int | None) -> int:
        """The best pair, with hysteresis: the `current` pair is kept through a near tie."""
        logits, best = pair_scores.logits, int(pair_scores.logits.argmax())
        return current if current is not None and logits[current] - logits[best] >= NEAR_TIE_LOGITS else best

    def rank(self, pair_scores: PairScores, first: int) -> tuple[Candidate, ...]:
        """Up to `top_k` candidates: the pair `first`, and then the best of the others."""
        ranked, left = [first], pair_scores.logits.copy()
        # For a few of many pairs, repeated `argmax` is quicker than sorting.
        while len(ranked) < self._count:
            left[ranked[-1]] = -np.inf
            ranked.append(int(left.argmax()))
        return self.candidates(pair_scores, ranked)

    def candidates(self, pair_scores: PairScores, numbers: Iterable[int]) -> tuple[Candidate, ...]:
        logits, snrs_db = pair_scores.logits, pair_scores.snrs_db
        # These are relative to the best pair, so they cannot overflow.
        odds = np.exp(logits - logits[logits.argmax()])
        total = float(odds.sum())

        def candidate(number: int) -> Candidate:
            tx_weights, rx_weights = self._weights[number]
            snr_db = None if snrs_db is None else snrs_db.item(number)
            return Candidate(*self._pairs[number], odds.item(number) / total, tx_weights, rx_weights, snr_db)

        return tuple(map(candidate, numbers))
