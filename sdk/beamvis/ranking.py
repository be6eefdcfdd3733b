"""From stage 2's logits to the best few beam pairs, with their probabilities and weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamvis.codebook import Codebook, Weights
from beamvis.prediction import ENDS, NEAR_TIE, Candidate, End, Pair
from beamvis.vision.network import Floats


class Ranker:
    def __init__(self, pairs: Sequence[Pair], codebooks: Mapping[End, Codebook], top_k: int) -> None:
        """`pairs` has the beam pair of each logit."""

        def weights_of(end: End, beam: int | None) -> Weights | None:
            return None if beam is None else codebooks[end].weights[beam]

        self._pairs = pairs
        self._outputs = {pair: output for output, pair in enumerate(pairs)}
        self._weights = [tuple(map(weights_of, ENDS, pair)) for pair in pairs]
        self._count = min(top_k, len(pairs))

    def rank(self, logits: Floats, current: Pair | None) -> tuple[Candidate, ...]:
        """A softmax, with hysteresis: the `current` pair stays first through a near tie."""
        logits = logits.ravel()  # (pairs,)
        odds = np.exp(logits - logits[logits.argmax()])  # against the best, whose own are 1
        total = float(odds.sum())

        def take(output: int) -> Candidate:
            probability = odds.item(output) / total
            odds[output] = -1
            return Candidate(*self._pairs[output], probability, *self._weights[output])

        ranked = []
        kept = self._outputs.get(current) if current else None
        if kept is not None and odds[kept] >= NEAR_TIE:
            ranked.append(take(kept))
        while len(ranked) < self._count:  # for a few of many, this beats sorting
            ranked.append(take(int(odds.argmax())))
        return tuple(ranked)
