"""Judging an audit: by the model's loss in dB if that is known, and otherwise by the radios' choice."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from beamvis.prediction import ENDS, NEAR_TIE, PEER, Candidate, End, Pair
from beamvis_edge.daemon.policy.readings import Reading, SweepReading

NOISE_DEVIATIONS = 2.0  # A measured loss may exceed the limit by this many deviations of the noise.
MAX_PRECEDENTS = 1024  # This holds a quarter of an hour's audits, if every one were a new case.

Overlap = Callable[[Pair, Pair], bool | None]
"""Whether the first pair also receives the path on which the second is best; `None` if unknown."""


class AuditVerdict(IntEnum):
    """What an audit found, from worst to best."""

    BAD = auto()
    NEIGHBOUR = auto()
    """The radios chose a neighbouring beam, for an unknown gain.

    It counts as bad, but is so common with a good model that it does not interrupt a recovery.
    """
    GOOD = auto()


class AuditFinding(NamedTuple):
    """One audit's result. `ours` is the model's pair, and `theirs` is the one that the free radios found."""

    verdict: AuditVerdict
    ours: Pair
    theirs: Pair
    """Both beams are `None` if the radios report only a signal."""
    loss_db: float | None = None
    """How much worse `ours` was than `theirs`; `None` if the radios cannot measure that."""


class Auditor:
    """Judges one link's audits against one bundle. Its owner updates `noise_db` and `receive_locks`."""

    def __init__(self, overlaps: Overlap, max_loss_db: float) -> None:
        self._overlaps = overlaps
        self._max_loss_db = max_loss_db
        self.noise_db = 0.0
        self.receive_locks: Collection[End] = ()
        """The ends whose lock is on their receive beam, and not their transmit beam."""
        self._precedents: dict[tuple[Pair, Pair], AuditVerdict] = {}
        """The last verdict that was measured in dB, by the model's pair and the radios' own pair."""

    def finding(
        self, reading: Reading, candidates: Sequence[Candidate], steered_db: Mapping[End, float]
    ) -> AuditFinding | None:
        """Judge the first of the model's `candidates`; `None` if the reading cannot tell.

        `steered_db` is each radio's signal just before the audit, if the link was locked to that pair.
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
        """Judge by how much each end's signal rose on the radios' own pair; `None` if that cannot tell.

        A transmit beam shows only in the peer's signal, so a steady signal at the other end proves nothing.
        """
        moved = [end for end, a, b in zip(ENDS, ours, theirs, strict=True) if a != b]
        witnesses = {end if end in self.receive_locks else PEER[end] for end in moved}
        finding = self._by_loss(ours, theirs, max([0.0, *gains_db.values()]))
        return finding if finding.verdict is AuditVerdict.BAD or witnesses <= gains_db.keys() else None

    def _by_sweep(self, reading: SweepReading, ours: Pair) -> AuditFinding | None:
        """Judge by a sweep. If our pair's sample was lost, it counts as the weakest that was heard."""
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
        """Judge without levels: the radios' pair is good if it overlaps ours and the model nearly tied them.

        A tie alone is not enough, since two separate paths may tie in the model and yet be 18 dB apart.
        """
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
