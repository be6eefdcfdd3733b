"""What a link has gained and spent: time steered, measurements, audits' losses and warnings."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from typing import Literal

from beamvis_edge.daemon.policy.verdict import AuditFinding, AuditVerdict
from beamvis_edge.v1 import beam_service_pb2 as pb

Activity = Literal["waiting", "steered", "shadowed", "free"]
LOSS_BOUNDS_DB = 0.5, 1.0, 3.0, 6.0, 12.0, math.inf

SAME_WARNING_S = 0.5  # A warning that returns within this time is the same one. Its fade may come as late.
BASELINE_S = 1.0  # The link's clear level is its highest in this time before a warning.
FADE_DB = 3.0  # A fall of this much is a fade, as in the evaluation of warnings. Any detour loses more.


class WarningRecord:
    """Counts blockage warnings. One is borne out if the link's level falls by `FADE_DB` during it."""

    def __init__(self) -> None:
        self.given = self.checked = self.borne_out = 0
        self._warned_s = -math.inf
        self._levels: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=256))
        self._clear_db: dict[str, float] = {}
        """The clear level before the present warning, by scale. It is emptied once that is borne out."""
        self._is_checked = False

    def hear_warning(self, is_standing: bool, now_s: float) -> None:
        if not is_standing:
            return
        if now_s > self._warned_s + SAME_WARNING_S:
            self.given += 1
            self._is_checked = False
            self._clear_db = {
                scale: max(db for time_s, db in levels if time_s >= now_s - BASELINE_S)
                for scale, levels in self._levels.items()
                if levels[-1][0] >= now_s - BASELINE_S
            }
        self._warned_s = now_s

    def hear_level(self, scale: str, level_db: float, now_s: float) -> None:
        """Note the link's level. `scale` is "snr" for probes or "signal", since the two do not compare."""
        self._levels[scale].append((now_s, level_db))
        if now_s > self._warned_s + SAME_WARNING_S or scale not in self._clear_db:
            return
        self.checked += not self._is_checked
        self._is_checked = True
        if level_db <= self._clear_db[scale] - FADE_DB:
            self.borne_out += 1
            self._clear_db = {}


class Tally:
    def __init__(self) -> None:
        self.seconds: dict[Activity, float] = {"waiting": 0, "steered": 0, "shadowed": 0, "free": 0}
        self.probes = 0
        self.sweeps = {"audit": 0, "decline": 0}
        self.verdicts = Counter[AuditVerdict]()
        self.losses = [0] * len(LOSS_BOUNDS_DB)
        """A histogram of the audits' losses. `LOSS_BOUNDS_DB` are its bins' upper edges."""
        self.loss_db = 0.0
        self.warnings = WarningRecord()
        self._swept_beams = 0
        self._activity: tuple[Activity, float, float] | None = None
        """What the link is doing, since when, and until when at most."""
        self._first_wait_s: float | None = None
        """How long the link waited until it first had all its agents; `None` while it still does."""

    @property
    def measurements(self) -> int:
        return self.probes + self._swept_beams

    def pass_time(self, activity: Activity, now_s: float, expiry_s: float = math.inf) -> None:
        """Count the time since the last call, and note that the link is at `activity` from now on.

        Time after `expiry_s` will count as free, since a lease ends even while the daemon is held up.
        """
        if self._activity:
            before, since_s, until_s = self._activity
            elapsed_s = max(now_s - since_s, 0)
            lasted_s = min(elapsed_s, max(until_s - since_s, 0))
            self.seconds[before] += lasted_s
            self.seconds["free"] += elapsed_s - lasted_s
        if activity != "waiting" and self._first_wait_s is None:
            self._first_wait_s = self.seconds["waiting"]
        self._activity = activity, now_s, expiry_s

    @property
    def served_s(self) -> float:
        """The time since the link first had all its agents. It includes any later wait for an agent."""
        return 0.0 if self._first_wait_s is None else sum(self.seconds.values()) - self._first_wait_s

    def count_sweep(self, is_audit: bool, beams: int) -> None:
        self.sweeps["audit" if is_audit else "decline"] += 1
        self._swept_beams += beams

    def count_audit(self, finding: AuditFinding) -> None:
        self.verdicts[finding.verdict] += 1
        if finding.loss_db is not None:
            self.losses[bisect_left(LOSS_BOUNDS_DB, finding.loss_db)] += 1
            self.loss_db += finding.loss_db

    def message(self) -> pb.Tally:
        return pb.Tally(
            served_s=self.served_s,
            steered_s=self.seconds["steered"],
            shadowed_s=self.seconds["shadowed"],
            probes=self.probes,
            sweeps=sum(self.sweeps.values()),
            measurements=self.measurements,
            audits=self.verdicts.total(),
            good_audits=self.verdicts[AuditVerdict.GOOD],
            measured_audits=sum(self.losses),
            audits_within_1db=sum(self.losses[: LOSS_BOUNDS_DB.index(1.0) + 1]),
            loss_db=self.loss_db,
            warnings=self.warnings.given,
            checked_warnings=self.warnings.checked,
            borne_out_warnings=self.warnings.borne_out,
        )
