"""Between beamvis's values and the protocol's messages."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from beamvis.codebook import Beam, Codebook
from beamvis.prediction import ENDS, Candidate, End, Pair, Reason, describe
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_TEXT = 200
END_CODES: dict[End, pb.End] = {"tx": pb.END_TX, "rx": pb.END_RX}


def microseconds(seconds: float) -> int:
    return max(int(seconds * 1e6), 0)


def finite(message: Any, name: str) -> float | None:
    """An optional number's value, if it has a usable one."""
    return (
        getattr(message, name) if message.HasField(name) and math.isfinite(getattr(message, name)) else None
    )


def pack_codebook(codebook: Codebook) -> pb.Codebook:
    beams = [
        pb.Beam(index=beam.index, azimuth_deg=beam.azimuth_deg, weights=np.ravel(beam.weights or []).tolist())
        for beam in sorted(codebook.beams, key=lambda beam: beam.index)
    ]
    return pb.Codebook(id=codebook.identity, beams=beams)


def unpack_codebook(message: pb.Codebook) -> Codebook:
    return Codebook(
        beams=[
            Beam(
                index=beam.index,
                azimuth_deg=beam.azimuth_deg if beam.HasField("azimuth_deg") else None,
                weights=list(zip(beam.weights[::2], beam.weights[1::2], strict=True)) or None,
            )
            for beam in message.beams
        ]
    )


def pair_of(candidate: pb.Candidate) -> Pair:
    tx, rx = (getattr(candidate, end).index if candidate.HasField(end) else None for end in ENDS)
    return tx, rx


def printable(text: str) -> str:
    """An agent's text, made fit for a log."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_TEXT])


def reason_code(reason: Reason | None) -> pb.Reason:
    code: pb.Reason = getattr(pb, f"REASON_{reason or 'UNSPECIFIED'}")
    return code


def reason_name(reason: pb.Reason) -> str:
    return pb.Reason.Name(reason).removeprefix("REASON_")


def control_name(control: pb.Control) -> str:
    return pb.Control.Name(control).removeprefix("CONTROL_")


def summarise(decision: pb.Decision) -> str:
    """One line for people."""
    if not decision.candidates:
        return f"no beam ({reason_name(decision.reason)})"
    best = decision.candidates[0]
    control = control_name(decision.control).lower().replace("_", " ")
    return f"{describe(pair_of(best))} ({best.probability:.0%}), {control}"


class Packer:
    """Makes one link's decisions. Each beam's message is built once."""

    def __init__(self, link: str, codebooks: Mapping[End, Codebook]) -> None:
        self.codebooks = {end: pack_codebook(codebook) for end, codebook in codebooks.items()}
        self._link = link
        self._tx, self._rx = (self.codebooks.get(end, pb.Codebook()) for end in ENDS)
        self._tx_beams: dict[int | None, pb.Beam] = {beam.index: beam for beam in self._tx.beams}
        self._rx_beams: dict[int | None, pb.Beam] = {beam.index: beam for beam in self._rx.beams}

    def decision(self, candidates: Iterable[Candidate], reason: pb.Reason) -> pb.Decision:
        decision = pb.Decision(
            link=self._link, reason=reason, tx_codebook_id=self._tx.id, rx_codebook_id=self._rx.id
        )
        for c in candidates:
            tx, rx = self._tx_beams.get(c.tx_beam), self._rx_beams.get(c.rx_beam)
            decision.candidates.add(tx=tx, rx=rx, probability=c.probability)
        return decision
