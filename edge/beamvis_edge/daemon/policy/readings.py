"""The radios' measurements, parsed from their messages for a tracker, an audit or a survey."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from beamvis.codebook import MAX_BEAM_NUMBER
from beamvis.prediction import End, Pair
from beamvis_edge.messages import unpack_pair
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_LEVEL_DB = 200.0
"""The largest magnitude of a real level. Thermal noise in 1 Hz is -174 dBm, so more is a driver's error."""


@dataclass(frozen=True)
class SweepReading:
    """The result of a sweep over beam pairs. `taken_s` is on the daemon's clock."""

    snrs_db: dict[Pair, float | None]
    """Each pair's SNR, or `None` for a lost sample. At least one sample is not lost."""
    taken_s: float = 0.0

    @property
    def pair(self) -> Pair:
        """The pair with the highest SNR."""
        heard_db = {pair: snr_db for pair, snr_db in self.snrs_db.items() if snr_db is not None}
        return max(heard_db, key=heard_db.__getitem__)


@dataclass(frozen=True)
class ChoiceReading:
    """The pair that the free radios chose by themselves, and the signal of each end that reports one."""

    pair: Pair
    signals_db: dict[End, float]
    taken_s: float = 0.0


Reading = SweepReading | ChoiceReading
"""What free radios can report of their best pair."""


@dataclass(frozen=True)
class ProbeReading:
    """The answer to one round of probes."""

    snrs_db: dict[Pair, float | None]
    """Each probed pair's SNR, or `None` for a lost sample. It is empty if the radio failed."""
    taken_s: float
    took_s: float
    """The time from sending the probe to receiving its answer."""


def read_level(message: pb.Sample | pb.Measurement | pb.Report) -> float | None:
    """The message's SNR or signal in dB; `None` if that is missing or physically impossible."""
    name = "snr_db" if isinstance(message, pb.Sample) else "signal_db"
    level_db: float = getattr(message, name) if message.HasField(name) else math.nan
    return level_db if abs(level_db) <= MAX_LEVEL_DB else None


def read_samples(answer: pb.Measurement) -> dict[Pair, float | None]:
    return {unpack_pair(sample): read_level(sample) for sample in answer.samples}


def read_sweep(answer: pb.Measurement, taken_s: float) -> SweepReading | None:
    """Parse a sweep; `None` if its samples name different ends or impossible beams, or all are lost."""
    snrs_db = read_samples(answer)
    ends_given = {(tx is not None, rx is not None) for tx, rx in snrs_db}
    if len(ends_given) != 1 or (None, None) in snrs_db or all(snr is None for snr in snrs_db.values()):
        return None
    if any((beam or 0) > MAX_BEAM_NUMBER for pair in snrs_db for beam in pair):
        return None
    return SweepReading(snrs_db, taken_s)


def read_choices(answers: Mapping[End, pb.Measurement], taken_s: float) -> ChoiceReading | None:
    """Parse the radios' own choices; `None` unless every end has made a valid one."""
    if not all(answer.HasField("choice") and answer.choice <= MAX_BEAM_NUMBER for answer in answers.values()):
        return None
    choices = {end: answer.choice for end, answer in answers.items()}
    signals_db = {end: db for end, answer in answers.items() if (db := read_level(answer)) is not None}
    return ChoiceReading((choices.get("tx"), choices.get("rx")), signals_db, taken_s)
