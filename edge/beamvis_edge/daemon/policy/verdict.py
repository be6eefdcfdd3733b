"""Whether what free radios found bears the model out: in dB where that is known, and else by their choice."""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum, auto
from itertools import pairwise
from typing import NamedTuple

from beamvis.codebook import Codebook
from beamvis.prediction import ENDS, NEAR_TIE, PEER, Candidate, End, Pair
from beamvis_edge.daemon.policy.readings import Reading, SweepReading

MAX_PRECEDENTS = 1024  # a quarter of an hour's audits, if every one were a new case


class Verdict(IntEnum):
    """What an audit found, from worst to best."""

    BAD = auto()
    NEIGHBOUR = auto()
    """The radios chose the next beam, for an unknown gain. It is bad, but so common with a true model that it
    does not interrupt a recovery."""
    GOOD = auto()


class Finding(NamedTuple):
    verdict: Verdict
    ours: Pair
    theirs: Pair
    loss_db: float | None = None
    """`None` if the radios cannot show it."""


class Judge:
    """For one link and one bundle."""

    def __init__(self, codebooks: Mapping[End, Codebook], max_loss_db: float) -> None:
        self._neighbours = {end: _neighbours(codebook) for end, codebook in codebooks.items()}
        self._max_loss_db = max_loss_db
        self._precedents: dict[tuple[Pair, Pair], Verdict] = {}
        """For the model's pair and the radios' own, the last verdict that was measured in dB."""

    def finding(
        self,
        reading: Reading,
        candidates: Sequence[Candidate],
        steered_db: Mapping[End, float],
        receive_locks: Collection[End] = (),
    ) -> Finding | None:
        """On the model's first choice; `None` if the reading cannot tell.

        steered_db: each radio's signal just before, if the link was on that choice.
        receive_locks: the ends whose lock is on their receive beam, and not their transmit beam.
        """
        ours = candidates[0].pair
        if isinstance(reading, SweepReading):
            return self._by_sweep(reading, ours)
        theirs = reading.pair
        gains_db = {end: db - steered_db[end] for end, db in reading.signals_db.items() if end in steered_db}
        if theirs == ours:
            return Finding(Verdict.GOOD, ours, theirs, 0.0 if gains_db else None)

        # A transmit beam shows only in the peer's signal, so a steady signal elsewhere proves nothing.
        moved = [end for end, a, b in zip(ENDS, ours, theirs, strict=True) if a != b]
        witnesses = {end if end in receive_locks else PEER[end] for end in moved}
        loss_db = max([0.0, *gains_db.values()])
        if loss_db > self._max_loss_db or witnesses <= gains_db.keys():
            return self._remember(self._by_loss(ours, theirs, loss_db))
        return Finding(
            self._precedents.get((ours, theirs), self._by_choice(theirs, candidates)), ours, theirs
        )

    def _by_sweep(self, reading: SweepReading, ours: Pair) -> Finding | None:
        """A lost sample is bad, by at least as much as the weakest that was heard."""
        if ours not in reading.snrs_db:
            return None
        heard_db = [snr_db for snr_db in reading.snrs_db.values() if snr_db is not None]
        if (our_db := reading.snrs_db[ours]) is None:
            return Finding(Verdict.BAD, ours, reading.pair, max(heard_db) - min(heard_db))
        return self._by_loss(ours, reading.pair, max(heard_db) - our_db)

    def _by_loss(self, ours: Pair, theirs: Pair, loss_db: float) -> Finding:
        return Finding(Verdict.GOOD if loss_db <= self._max_loss_db else Verdict.BAD, ours, theirs, loss_db)

    def _by_choice(self, theirs: Pair, candidates: Sequence[Candidate]) -> Verdict:
        """A near tie counts only between neighbours, which overlap. Two paths may tie, and be 18 dB apart."""
        first = candidates[0]
        for end, a, b in zip(ENDS, first.pair, theirs, strict=True):
            if a != b and {a, b} not in self._neighbours.get(end, ()):
                return Verdict.BAD
        is_tie = any(c.pair == theirs and c.probability >= NEAR_TIE * first.probability for c in candidates)
        return Verdict.GOOD if is_tie else Verdict.NEIGHBOUR

    def _remember(self, finding: Finding) -> Finding:
        if len(self._precedents) >= MAX_PRECEDENTS:
            del self._precedents[next(iter(self._precedents))]
        self._precedents[finding.ours, finding.theirs] = finding.verdict
        return finding


def _neighbours(codebook: Codebook) -> list[set[int]]:
    return [{a, b} for a, b in pairwise(codebook.in_order())]
