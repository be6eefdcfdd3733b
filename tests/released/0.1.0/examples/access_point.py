"""An access point in Python, whose radio is steered by weights.

Try it beside `beamvis-edge demo --external tx`. To run such a driver with `beamvis-edge agent`, name it in
the settings as "module:Class", or list it under the entry points `beamvis.radios` of your package.
"""

import sys

import numpy as np

from beamvis.codebook import Weights
from beamvis_edge import lifetime
from beamvis_edge.agent import Agent
from beamvis_edge.radios import Radio

PHASE_BITS = 6


class PhasedArray(Radio):
    """It sets no `beams`, so its agent accepts only a codebook with weights."""

    def steer(self, beam: int, weights: Weights | None) -> None:
        assert weights is not None
        steps = np.round(np.angle(weights) / (2 * np.pi) * 2**PHASE_BITS).astype(int) % 2**PHASE_BITS
        print(f"beam {beam}: phase shifters to {steps.tolist()}", flush=True)

    def release(self) -> None:
        print("sweeping", flush=True)


if __name__ == "__main__":
    address = sys.argv[1] if sys.argv[1:] else "127.0.0.1:50051"
    lifetime.run(Agent(PhasedArray(end="tx"), "demo", address).run())
