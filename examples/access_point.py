"""An access point in Python, whose radio is steered by weights and can probe.

Try it beside `beamvis-edge demo --external tx`. docs/own-radio.md says how to check such a driver, how to
record with it, and how to run it with `beamvis-edge agent`.
"""

import sys
import time
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from beamvis.codebook import Weights
from beamvis.prediction import Pair
from beamvis_edge import lifetime
from beamvis_edge.agent import Agent
from beamvis_edge.demo import CLIP, FRAMES_PER_S
from beamvis_edge.radios import Measure, Radio
from beamvis_edge.radios.replay import Replay

PHASE_BITS = 6


class PhasedArray(Radio):
    """It sets no `beams`, so its agent accepts only a codebook with weights."""

    measures: Collection[Measure] = frozenset(["probe"])
    channel = Replay(CLIP, FRAMES_PER_S)
    """The demo's hall stands in for the air."""

    def steer(self, beam: int, weights: Weights | None) -> None:
        assert weights is not None
        steps = np.round(np.angle(weights) / (2 * np.pi) * 2**PHASE_BITS).astype(int) % 2**PHASE_BITS
        print(f"beam {beam}: phase shifters to {steps.tolist()}", flush=True)

    def release(self) -> None:
        print("sweeping", flush=True)

    def probe(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        """A real radio would send a training field on each pair, and stay on its beam."""
        print(f"probing {pairs}", flush=True)
        return self.channel.measure(pairs, time.monotonic())


if __name__ == "__main__":
    address = sys.argv[1] if sys.argv[1:] else "127.0.0.1:50051"
    # Guarded: a second process opens the radio and releases it, should this one be killed or frozen.
    lifetime.run(Agent.guarded(partial(PhasedArray, end="tx"), "demo", address).run())
