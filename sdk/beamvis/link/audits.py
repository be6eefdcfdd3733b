"""Audits: sweeps that are asked for although the decision rule sees no need, in case the model is wrong."""

import math

from beamvis.link import parameters as p


class Audits:
    def __init__(self, period_s: float) -> None:
        """`period_s` is the longest time between sweeps, and may be infinite."""
        self.swept_s = -math.inf
        self._period_s = period_s
        self._due_s = self._weak_since_s = math.inf
        self._wanted_until_s = -math.inf
        self._needs_first = True

    def is_wanted(self, now_s: float) -> bool:
        """Whether a sweep is wanted. The wish soon lapses, since the radios may have no sweep to report."""
        return now_s <= self._wanted_until_s

    def hear_sweep(self, now_s: float, is_explained: bool) -> None:
        """Note a sweep. If the belief does not explain its choice, another tells an outlier from a change."""
        self.swept_s, self._needs_first = now_s, False
        self._due_s, self._weak_since_s = now_s + self._period_s, math.inf
        self._wanted_until_s = -math.inf if is_explained else now_s + p.UNHEARD_S

    def hear_signal(self, now_s: float, has_level: bool) -> None:
        """A signal's scale is unknown, so until the first sweep even a wrong beam would pass for the best."""
        if not has_level:
            self._due_s = min(self._due_s, now_s + p.UNHEARD_S)
        elif self._needs_first:
            self._due_s = min(self._due_s, now_s + p.FIRST_AUDIT_S)

    def hear_probes(self) -> None:
        """Note some probes, which make the first sweep after a signal needless."""
        if self._needs_first:
            self._due_s, self._needs_first = math.inf, False

    def hear_moment(self, now_s: float, is_surprising: bool, is_weak: bool, is_foreseen: bool) -> None:
        """A reading far above the map shows a new path. A link that stays weak may have lost one for good."""
        self._weak_since_s = min(self._weak_since_s, now_s) if is_weak else math.inf
        self._due_s = min(self._due_s, now_s + self._period_s)
        patience_s = p.EXPLAINED_S if is_foreseen else p.WEAK_S
        if is_surprising or now_s >= min(self._due_s, self._weak_since_s + patience_s):
            self._wanted_until_s, self._needs_first = now_s + p.MOMENT_S, False
            self._due_s = self._weak_since_s = math.inf
