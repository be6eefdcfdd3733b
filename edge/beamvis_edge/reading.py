"""Measuring a link through its agents, for an audit or for a survey."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from beamvis.codebook import MAX_BEAM_NUMBER
from beamvis.prediction import ENDS, End, Pair
from beamvis_edge.messages import finite
from beamvis_edge.seat import Seat
from beamvis_edge.v1 import beam_service_pb2 as pb


@dataclass(frozen=True)
class SweepReading:
    snrs_db: dict[Pair, float | None]
    """`None` for a lost sample. At least one is not lost."""


@dataclass(frozen=True)
class ChoiceReading:
    pair: Pair
    signals_db: dict[End, float]


Reading = SweepReading | ChoiceReading


def can_measure(seats: Collection[Seat]) -> bool:
    """One end can sweep, or every end can tell its own choice."""
    able = [seat.hello.capabilities for seat in seats]
    return any(c.measures_sweep for c in able) or (bool(able) and all(c.measures_choice for c in able))


async def measure(seats: Collection[Seat]) -> Reading | None:
    """What the radios find now, which must be free; `None` if they find nothing usable."""
    if sweeper := next((seat for seat in seats if seat.hello.capabilities.measures_sweep), None):
        samples = (await sweeper.ask(pb.MEASUREMENT_KIND_SWEEP)).samples
        snrs = {(_beam(s, "tx_beam"), _beam(s, "rx_beam")): finite(s, "snr_db") for s in samples}
        shapes = {(tx is None, rx is None) for tx, rx in snrs}
        usable = (
            len(shapes) == 1 and (None, None) not in snrs and any(snr is not None for snr in snrs.values())
        )
        return SweepReading(snrs) if usable else None
    answers = await asyncio.gather(*(seat.ask(pb.MEASUREMENT_KIND_CHOICE) for seat in seats))
    by_end = {seat.end: answer for seat, answer in zip(seats, answers, strict=True)}
    if any(_beam(answer, "choice") is None for answer in answers):
        return None
    tx, rx = (by_end[end].choice if end in by_end else None for end in ENDS)
    signals = {end: db for end, answer in by_end.items() if (db := finite(answer, "signal_db")) is not None}
    return ChoiceReading((tx, rx), signals)


def _beam(message: pb.Sample | pb.Measurement, name: str) -> int | None:
    beam = finite(message, name)
    return None if beam is None or beam > MAX_BEAM_NUMBER else int(beam)
