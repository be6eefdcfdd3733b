"""A driver under an agent's own threads, with a lease that needs no daemon."""

import time
from contextlib import contextmanager

from beamvis_edge.agent.measuring import Measuring
from beamvis_edge.agent.steering import Steering, steering_all
from outside import until


@contextmanager
def leased(radio, beam):
    """Gives the `Steering` once the radio is locked to the beam, for longer than any test."""
    steering = Steering(radio)
    with steering_all([steering]), Measuring(radio, steering, lambda _: None, lambda: None):
        steering.want(beam, time.monotonic() + 600)
        until(lambda: steering.state() == (beam, ""))
        yield steering
