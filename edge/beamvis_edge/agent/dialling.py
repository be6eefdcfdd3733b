"""What the agents of radios and of routes have in common: their lifetime, their stream and its leases."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence

from beamvis.errors import BeamvisError
from beamvis_edge.agent.guard import GuardedRadio, keep_guarding
from beamvis_edge.agent.steering import Steering, steering_all
from beamvis_edge.backoff import Backoff
from beamvis_edge.lifetime import Job, background, reassure_systemd
from beamvis_edge.messages import microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb

log = logging.getLogger(__name__)


async def run_agents(
    steerings: Sequence[Steering], guarded: Sequence[GuardedRadio], jobs: Sequence[Job]
) -> None:
    """Run the jobs, and a guard if any radio has one, until cancelled. Every way out releases the radios."""
    guarding = [keep_guarding(guarded)] if guarded else []
    with steering_all(steerings):
        async with background(*guarding, *jobs):
            await reassure_systemd(lambda: all(steering.is_responsive() for steering in steerings))


async def keep_dialling(
    serve: Callable[[], Awaitable[None]],
    steering: Steering,
    consequence: str,
    had_joined: Callable[[], bool] = lambda: False,
) -> None:
    """Run `serve`, which is one stream to the daemon, again and again. The lease ends with each stream.

    Why a stream ended is logged after `consequence`. The same cause is not logged twice in a row, unless
    `had_joined` says that the daemon accepted the agent in between.
    """
    backoff = Backoff()
    last_fault = None
    while True:
        try:
            await serve()
            fault = "the daemon closed the stream"
        except BeamvisError as error:
            fault = str(error)
        finally:
            steering.want(None)
        if fault != last_fault or had_joined():
            log.warning("%s, and will try again: %s", consequence, fault)
        last_fault = fault
        await backoff.wait()


def expiry_of(lease: pb.Lease) -> float | None:
    """When a lease ends, in seconds on this machine's monotonic clock.

    A lease counts from a stamp that this agent sent. A stamp in the future cannot be one, and gives `None`.
    """
    if lease.stamp_us > microseconds(time.monotonic()):
        return None
    return (lease.stamp_us + lease.valid_for_us) / 1e6
