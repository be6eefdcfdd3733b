"""From stage 2's outputs to the best few beam pairs, with their probabilities, SNRs and weights."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field, PositiveFloat

from beamvis.codebook import Codebook, Weights
from beamvis.prediction import ENDS, NEAR_TIE, Candidate, End, Pair
from beamvis.schema import Schema
from beamvis.vision.network import Floats


class SnrOutputs(Schema):
    """What stage 2 gives if it learned from SNR: each pair's dB, then the risk that its best is far wrong.

    Any other stage 2 gives a logit for each pair, and nothing more.
    """

    floor_db: float
    """A pair's output is its SNR less this, and never below zero."""
    logits_per_db: PositiveFloat
    """Makes a softmax of the SNRs give each pair's probability of being the best."""
    risk_zero_level: float
    risk_unit: PositiveFloat
    """The last output is `risk_zero_level` + the risk's logit / this."""
    max_risk: float = Field(gt=0, lt=1)


class Ranker:
    def __init__(
        self, pairs: Sequence[Pair], codebooks: Mapping[End, Codebook], snr: SnrOutputs | None, top_k: int
    ) -> None:
        """`pairs` has the beam pair of each output."""

        def weights_of(end: End, beam: int | None) -> Weights | None:
            return None if beam is None else codebooks[end].weights[beam]

        self._pairs = pairs
        self._outputs = {pair: output for output, pair in enumerate(pairs)}
        self._weights = [tuple(map(weights_of, ENDS, pair)) for pair in pairs]
        self._snr = snr
        self._count = min(top_k, len(pairs))

    def is_uncertain(self, outputs: Floats) -> bool:
        if not (snr := self._snr):
            return False
        logit = (outputs.item(-1) - snr.risk_zero_level) * snr.risk_unit
        return logit > math.log(snr.max_risk / (1 - snr.max_risk))

    def rank(self, outputs: Floats, current: Pair | None) -> tuple[Candidate, ...]:
        """A softmax, with hysteresis: the `current` pair stays first through a near tie."""
        snr = self._snr
        levels = outputs.ravel()[: len(self._pairs)].copy()  # (pairs,)
        logits = levels - levels[levels.argmax()]
        odds = np.exp(logits * snr.logits_per_db if snr else logits)  # against the best, whose own are 1
        total = float(odds.sum())

        def take(output: int) -> Candidate:
            snr_db = snr.floor_db + levels.item(output) if snr else None
            levels[output] = -np.inf
            tx_weights, rx_weights = self._weights[output]
            return Candidate(*self._pairs[output], odds.item(output) / total, tx_weights, rx_weights, snr_db)

        ranked = []
        kept = self._outputs.get(current) if current else None
        if kept is not None and odds[kept] >= NEAR_TIE:
            ranked.append(take(kept))
        while len(ranked) < self._count:  # for a few of many, this beats sorting
            ranked.append(take(int(levels.argmax())))
        return tuple(ranked)
