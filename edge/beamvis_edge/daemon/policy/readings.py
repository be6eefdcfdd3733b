"""What free radios measured, for an audit or for a survey."""

from collections.abc import Mapping
from dataclasses import dataclass

from beamvis.codebook import MAX_BEAM_NUMBER
from beamvis.prediction import End, Pair
from beamvis_edge.messages import finite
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


def read_sweep(answer: pb.Measurement) -> SweepReading | None:
    """`None` unless every sample is of the same ends, and one was not lost."""
    snrs_db = {(_beam(s, "tx_beam"), _beam(s, "rx_beam")): finite(s, "snr_db") for s in answer.samples}
    ends_given = {(tx is not None, rx is not None) for tx, rx in snrs_db}
    if len(ends_given) != 1 or (None, None) in snrs_db or all(snr is None for snr in snrs_db.values()):
        return None
    return SweepReading(snrs_db)


def read_choices(answers: Mapping[End, pb.Measurement]) -> ChoiceReading | None:
    """`None` unless every end has made a choice."""
    choices = {end: _beam(answer, "choice") for end, answer in answers.items()}
    if None in choices.values():
        return None
    signals_db = {
        end: db for end, answer in answers.items() if (db := finite(answer, "signal_db")) is not None
    }
    return ChoiceReading((choices.get("tx"), choices.get("rx")), signals_db)


def _beam(message: pb.Sample | pb.Measurement, name: str) -> int | None:
    beam = finite(message, name)
    return None if beam is None or beam > MAX_BEAM_NUMBER else int(beam)
