"""What radios measured: for a tracker, an audit or a survey."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from beamvis.codebook import MAX_BEAM_NUMBER
from beamvis.prediction import End, Pair
from beamvis_edge.messages import unpack_pair
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_LEVEL_DB = 200.0
"""Either way. Thermal noise in one hertz is -174 dBm, so a level beyond this is a driver's junk."""


@dataclass(frozen=True)
class SweepReading:
    snrs_db: dict[Pair, float | None]
    """`None` for a lost sample. At least one is not lost."""
    taken_s: float = 0.0

    @property
    def pair(self) -> Pair:
        """The best."""
        heard_db = {pair: snr_db for pair, snr_db in self.snrs_db.items() if snr_db is not None}
        return max(heard_db, key=heard_db.__getitem__)


@dataclass(frozen=True)
class ChoiceReading:
    pair: Pair
    signals_db: dict[End, float]
    taken_s: float = 0.0


Reading = SweepReading | ChoiceReading
"""Of free radios."""


@dataclass(frozen=True)
class ProbeReading:
    snrs_db: dict[Pair, float | None]
    """Empty if the radio failed."""
    taken_s: float
    took_s: float
    """From the sending of the probe to its answer."""


def read_level(message: pb.Sample | pb.Measurement | pb.Report) -> float | None:
    """Its SNR or signal, if it has one that a radio could give."""
    name = "snr_db" if isinstance(message, pb.Sample) else "signal_db"
    level_db: float = getattr(message, name) if message.HasField(name) else math.nan
    return level_db if abs(level_db) <= MAX_LEVEL_DB else None


def read_samples(answer: pb.Measurement) -> dict[Pair, float | None]:
    return {unpack_pair(sample): read_level(sample) for sample in answer.samples}


def read_sweep(answer: pb.Measurement, taken_s: float) -> SweepReading | None:
    """`None` unless every sample is of the same ends, and one was not lost."""
    snrs_db = read_samples(answer)
    ends_given = {(tx is not None, rx is not None) for tx, rx in snrs_db}
    if len(ends_given) != 1 or (None, None) in snrs_db or all(snr is None for snr in snrs_db.values()):
        return None
    if any((beam or 0) > MAX_BEAM_NUMBER for pair in snrs_db for beam in pair):
        return None
    return SweepReading(snrs_db, taken_s)


def read_choices(answers: Mapping[End, pb.Measurement], taken_s: float) -> ChoiceReading | None:
    """`None` unless every end has made a choice."""
    if not all(answer.HasField("choice") and answer.choice <= MAX_BEAM_NUMBER for answer in answers.values()):
        return None
    choices = {end: answer.choice for end, answer in answers.items()}
    signals_db = {end: db for end, answer in answers.items() if (db := read_level(answer)) is not None}
    return ChoiceReading((choices.get("tx"), choices.get("rx")), signals_db, taken_s)
