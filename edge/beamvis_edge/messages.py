"""Converting between beamvis's values and the protocol's messages."""

import math
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from beamvis.codebook import Beam, Codebook
from beamvis.prediction import ENDS, Blockage, Candidate, End, Pair, Prediction, Reason
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_TEXT = 200
END_CODES: dict[End, pb.End] = {"tx": pb.END_TX, "rx": pb.END_RX}


def microseconds(seconds: float) -> int:
    return max(int(seconds * 1e6), 0)


def pack_codebook(codebook: Codebook) -> pb.Codebook:
    beams = [
        pb.Beam(
            index=beam.index,
            azimuth_deg=beam.azimuth_deg,
            elevation_deg=beam.elevation_deg,
            weights=np.ravel(beam.weights or []).tolist(),
        )
        for beam in sorted(codebook.beams, key=lambda beam: beam.index)
    ]
    return pb.Codebook(id=codebook.identity, beams=beams)


def unpack_codebook(message: pb.Codebook) -> Codebook:
    return Codebook(
        beams=[
            Beam(
                index=beam.index,
                azimuth_deg=beam.azimuth_deg if beam.HasField("azimuth_deg") else None,
                elevation_deg=beam.elevation_deg if beam.HasField("elevation_deg") else None,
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


def pack_pair(pair: Pair) -> pb.BeamPair:
    return pb.BeamPair(tx_beam=pair[0], rx_beam=pair[1])


def unpack_pair(message: pb.BeamPair | pb.Sample) -> Pair:
    tx = message.tx_beam if message.HasField("tx_beam") else None
    rx = message.rx_beam if message.HasField("rx_beam") else None
    return tx, rx


def pack_samples(snrs_db: Mapping[Pair, float]) -> list[pb.Sample]:
    """SNRs in dB as the protocol's samples. NaN is a lost sample, which is sent with no SNR."""
    return [
        pb.Sample(tx_beam=tx, rx_beam=rx, snr_db=None if math.isnan(snr_db) else snr_db)
        for (tx, rx), snr_db in snrs_db.items()
    ]


class Packer:
    """Makes the decisions for one bundle. Each beam's message is built once."""

    def __init__(self, codebooks: Mapping[End, Codebook]) -> None:
        self.codebooks = {end: pack_codebook(codebook) for end, codebook in codebooks.items()}
        self._tx, self._rx = (self.codebooks.get(end, pb.Codebook()) for end in ENDS)
        self._tx_beams: dict[int | None, pb.Beam] = {beam.index: beam for beam in self._tx.beams}
        self._rx_beams: dict[int | None, pb.Beam] = {beam.index: beam for beam in self._rx.beams}

    def no_beam(self, link: str, reason: pb.Reason) -> pb.Decision:
        return pb.Decision(link=link, reason=reason, tx_codebook_id=self._tx.id, rx_codebook_id=self._rx.id)

    def decision(self, link: str, prediction: Prediction) -> pb.Decision:
        decision = self.no_beam(link, reason_code(prediction.reason))
        decision.candidates.extend(map(self._candidate, prediction.candidates))
        decision.unseen.extend(END_CODES[end] for end in prediction.unseen)
        for camera, offset in prediction.offsets.items():
            decision.offsets.add(camera=camera, is_known=bool(offset), **(asdict(offset) if offset else {}))
        return decision

    def blockage(self, coming: Blockage) -> pb.Blockage:
        detour = self._candidate(coming.detour) if coming.detour else None
        return pb.Blockage(in_us=microseconds(coming.in_s), probability=coming.probability, detour=detour)

    def _candidate(self, candidate: Candidate) -> pb.Candidate:
        tx, rx = self._tx_beams.get(candidate.tx_beam), self._rx_beams.get(candidate.rx_beam)
        return pb.Candidate(tx=tx, rx=rx, probability=candidate.probability, snr_db=candidate.snr_db)
