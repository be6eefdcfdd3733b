"""Audits: freeing a link's radios for a moment, and comparing what they find with the model's choice."""

import asyncio
import logging
import time

from beamvis.prediction import ENDS
from beamvis_edge.monitor import MAX_BAD, WINDOW, Trust, Verdict
from beamvis_edge.reading import can_measure, measure
from beamvis_edge.seat import Seat
from beamvis_edge.served_link import ServedLink

TICK_S, RELEASE_TICK_S = 0.02, 0.002
RELEASE_TIMEOUT_S = 1.0
FIRST_SIGNAL_S = 0.5
"""A new agent's time to lock and read its signal, so that its first audit can be judged in dB."""

log = logging.getLogger(__name__)


async def keep_auditing(link: ServedLink) -> None:
    monitor = link.monitor
    while True:
        await asyncio.sleep(TICK_S)
        now, seats = time.monotonic(), link.seats.values()
        if now < monitor.audit_at_s or not all(_may_be_freed(seat, now) for seat in seats):
            continue
        possible = link.decision.candidates and link.has_agents(link.offers) and can_measure(seats)
        was, verdict = monitor.trust, await _audit(link) if possible else None
        if verdict is None:
            monitor.hear_nothing(time.monotonic())
        else:
            monitor.hear_audit(verdict, time.monotonic())
        link.auditing = False
        link.review()
        if was is not Trust.LOST and monitor.trust is Trust.LOST:
            log.warning(
                "link %s falls back to sweeping: over %d of its last %d audits found a better beam. "
                "If the room has changed, survey it again",
                *(link.name, MAX_BAD, WINDOW),
            )
        elif was is Trust.LOST and monitor.trust is not Trust.LOST:
            log.info("link %s trusts its model again: its audits have recovered", link.name)


def _may_be_freed(seat: Seat, now_s: float) -> bool:
    """A radio that is freed must be allowed to lock again at once."""
    return now_s > seat.joined_s + FIRST_SIGNAL_S and (seat.applied_beam is None or seat.may_change(now_s))


async def _audit(link: ServedLink) -> Verdict | None:
    model, seats = link.model, list(link.seats.values())
    steered_db = {seat.end: seat.signal_db for seat in seats if seat.signal_db is not None}
    steered = tuple(link.seats[end].applied_beam if end in link.seats else None for end in ENDS)
    link.auditing = True
    link.review()
    ready_s = max(max(link.steered_s, s.locked_s) + s.hello.capabilities.release_us / 1e6 for s in seats)
    given_up_s = max(ready_s, time.monotonic()) + RELEASE_TIMEOUT_S
    while time.monotonic() < ready_s or any(seat.applied_beam is not None for seat in seats):
        if time.monotonic() > given_up_s or not link.has_agents(link.offers):
            return None
        await asyncio.sleep(RELEASE_TICK_S)
    before, reading = link.prediction, await measure(seats)
    if not reading or link.model is not model:
        return None
    receive_locks = [seat.end for seat in seats if seat.hello.capabilities.locks_receive_beam]
    # The radios may have moved while they measured, so either decision may be the one that matches.
    verdicts = {
        link.judge.verdict(reading, p.candidates, steered_db if p.best.pair == steered else {}, receive_locks)
        for p in (before, link.prediction)
        if p and p.best
    }
    return max(filter(None, verdicts), default=None)
