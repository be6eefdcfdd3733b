"""Whether what free radios found bears the model out: in dB where that is known, and else by their choice."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from beamvis.prediction import ENDS, NEAR_TIE, PEER, Candidate, End, Pair
from beamvis_edge.daemon.policy.readings import Reading, SweepReading

NOISE_DEVIATIONS = 2.0  # A measured loss may exceed the limit by so many times the noise of one reading.
MAX_PRECEDENTS = 1024  # This holds a quarter of an hour's audits, if every one were a new case.

Overlap = Callable[[Pair, Pair], bool | None]
"""Whether the first pair catches the path on which the second is the best, if that is known."""


class AuditVerdict(IntEnum):
    """What an audit found, from worst to best."""

    BAD = auto()
    NEIGHBOUR = auto()
    """The radios chose a beam nearby, for an unknown gain. It is bad, but so common with a true model that it
    does not interrupt a recovery."""
    GOOD = auto()


class AuditFinding(NamedTuple):
    verdict: AuditVerdict
    ours: Pair
    theirs: Pair
    """Radios that tell only their signal have `None` for both beams."""
    loss_db: float | None = None
    """`None` if the radios cannot show it."""


class Auditor:
    """For one link and one bundle. Its owner keeps `noise_db` and `receive_locks` up to date."""

    def __init__(self, overlaps: Overlap, max_loss_db: float) -> None:
        self._overlaps = overlaps
        self._max_loss_db = max_loss_db
        self.noise_db = 0.0
        self.receive_locks: Collection[End] = ()
        """The ends whose lock is on their receive beam, and not their transmit beam."""
        self._precedents: dict[tuple[Pair, Pair], AuditVerdict] = {}
        """For the model's pair and the radios' own, the last verdict that was measured in dB."""

    def finding(
        self, reading: Reading, candidates: Sequence[Candidate], steered_db: Mapping[End, float]
    ) -> AuditFinding | None:
        """On the model's first choice; `None` if the reading cannot tell.

        `steered_db` is each radio's signal just before, if the link was on that choice.
        """
        ours, theirs = candidates[0].pair, reading.pair
        if isinstance(reading, SweepReading):
            return self._by_sweep(reading, ours)
        gains_db = {end: db - steered_db[end] for end, db in reading.signals_db.items() if end in steered_db}
        if theirs == ours:
            return AuditFinding(AuditVerdict.GOOD, ours, theirs, 0.0 if gains_db else None)
        if finding := self.by_signals(ours, theirs, gains_db):
            return self._remember(finding)
        return AuditFinding(
            self._precedents.get((ours, theirs), self._by_choice(theirs, candidates)), ours, theirs
        )

    def by_signals(self, ours: Pair, theirs: Pair, gains_db: Mapping[End, float]) -> AuditFinding | None:
        """From what each end's signal gains on their pair.

        A transmit beam shows only in the peer's signal, so a steady signal elsewhere proves nothing.
        """
        moved = [end for end, a, b in zip(ENDS, ours, theirs, strict=True) if a != b]
        witnesses = {end if end in self.receive_locks else PEER[end] for end in moved}
        finding = self._by_loss(ours, theirs, max([0.0, *gains_db.values()]))
        return finding if finding.verdict is AuditVerdict.BAD or witnesses <= gains_db.keys() else None

    def _by_sweep(self, reading: SweepReading, ours: Pair) -> AuditFinding | None:
        """A lost sample is bad, by at least as much as the weakest that was heard."""
        if ours not in reading.snrs_db:
            return None
        heard_db = [snr_db for snr_db in reading.snrs_db.values() if snr_db is not None]
        if (our_db := reading.snrs_db[ours]) is None:
            return AuditFinding(AuditVerdict.BAD, ours, reading.pair, max(heard_db) - min(heard_db))
        return self._by_loss(ours, reading.pair, max(heard_db) - our_db)

    def _by_loss(self, ours: Pair, theirs: Pair, loss_db: float) -> AuditFinding:
        is_good = loss_db <= self._max_loss_db + NOISE_DEVIATIONS * self.noise_db
        return AuditFinding(AuditVerdict.GOOD if is_good else AuditVerdict.BAD, ours, theirs, loss_db)

    def _by_choice(self, theirs: Pair, candidates: Sequence[Candidate]) -> AuditVerdict:
        """A near tie counts only between pairs that overlap. Two paths may tie, and be 18 dB apart."""
        first = candidates[0]
        rival = next((candidate for candidate in candidates if candidate.pair == theirs), None)
        are_neighbours = self._overlaps(first.pair, theirs)
        if are_neighbours is None:  # Another path needs another beam at both ends.
            are_neighbours = bool(rival) and any(a == b for a, b in zip(first.pair, theirs, strict=True))
        if not are_neighbours:
            return AuditVerdict.BAD
        is_tie = rival is not None and rival.probability >= NEAR_TIE * first.probability
        return AuditVerdict.GOOD if is_tie else AuditVerdict.NEIGHBOUR

    def _remember(self, finding: AuditFinding) -> AuditFinding:
        if len(self._precedents) >= MAX_PRECEDENTS:
            del self._precedents[next(iter(self._precedents))]
        self._precedents[finding.ours, finding.theirs] = finding.verdict
        return finding
