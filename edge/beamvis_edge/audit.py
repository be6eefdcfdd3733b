"""Audits: freeing a link's radios for a moment, and comparing what they find with the model's choice."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence

from beamvis.prediction import ENDS, Candidate, End
from beamvis_edge.monitor import MAX_BAD, WINDOW, Trust
from beamvis_edge.reading import Reading, SweepReading, can_measure, measure
from beamvis_edge.served_link import ServedLink

TICK_S, RELEASE_TICK_S = 0.02, 0.002
RELEASE_TIMEOUT_S = 1.0
PLAUSIBLE_RANK = 3

log = logging.getLogger(__name__)


def judge(
    reading: Reading, candidates: Sequence[Candidate], steered_db: Mapping[End, float], max_loss_db: float
) -> bool | None:
    """Whether the model's first choice was good; `None` if the reading cannot tell.

    `steered_db` is the signal that the radios had on the model's beams just before, where they report one.
    """
    chosen = candidates[0].pair
    if isinstance(reading, SweepReading):
        if chosen in reading.snrs_db:
            best, snr = (
                max(snr for snr in reading.snrs_db.values() if snr is not None),
                reading.snrs_db[chosen],
            )
            return snr is not None and best - snr <= max_loss_db
        return None
    if reading.pair == chosen:
        return True
    if losses := [db - steered_db[end] for end, db in reading.signals_db.items() if end in steered_db]:
        return max(losses) <= max_loss_db
    return reading.pair in [candidate.pair for candidate in candidates[:PLAUSIBLE_RANK]]


async def keep_auditing(link: ServedLink) -> None:
    monitor = link.monitor
    while True:
        await asyncio.sleep(TICK_S)
        now, seats = time.monotonic(), link.seats.values()
        # A radio that is freed must be allowed to lock again at once.
        if now < monitor.audit_at_s or not all(s.applied_beam is None or s.may_change(now) for s in seats):
            continue
        possible = link.decision.candidates and link.has_agents(link.offers) and can_measure(seats)
        was, good = monitor.trust, await _audit(link) if possible else None
        if good is None:
            monitor.hear_nothing(time.monotonic())
        else:
            monitor.hear_audit(good, time.monotonic())
        link.auditing = False
        link.review()
        if was is not Trust.LOST and monitor.trust is Trust.LOST:
            log.warning(
                "link %s falls back to sweeping: over %d of its last %d audits found a much better beam. "
                "If the room has changed, survey it again",
                *(link.name, MAX_BAD, WINDOW),
            )
        elif was is Trust.LOST and monitor.trust is not Trust.LOST:
            log.info("link %s trusts its model again: its audits have recovered", link.name)


async def _audit(link: ServedLink) -> bool | None:
    seats = list(link.seats.values())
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
    # The radios may have moved while they measured, so either decision may be the one that matches.
    verdicts = {
        judge(reading, p.candidates, steered_db if p.best.pair == steered else {}, link.settings.max_loss_db)
        for p in (before, link.prediction)
        if reading and p and p.best
    }
    return max(verdicts - {None}, default=None, key=bool)
