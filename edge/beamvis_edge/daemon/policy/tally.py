"""What a link has gained and spent: time steered, measurements, audits' losses and warnings."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from typing import Literal

from beamvis_edge.daemon.policy.verdict import AuditFinding, AuditVerdict
from beamvis_edge.v1 import beam_service_pb2 as pb

Activity = Literal["waiting", "steered", "shadowed", "free"]
LOSS_BOUNDS_DB = 0.5, 1.0, 3.0, 6.0, 12.0, math.inf

SAME_WARNING_S = 0.5  # one that returns within this is of the same person, and its fade may come as late
BASELINE_S = 1.0  # before a warning, in which the link's clear level is the highest
FADE_DB = 3.0  # as in the warnings' own figures. Any detour loses more


class WarningRecord:
    """A warning is borne out if the link's level falls under it."""

    def __init__(self) -> None:
        self.given = self.checked = self.borne_out = 0
        self._warned_s = -math.inf
        self._levels: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=256))
        self._clear_db: dict[str, float] = {}
        """On each scale, just before the present warning. It is emptied once that is borne out."""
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
        """How many audits found a loss up to each bound, and over the one before."""
        self.loss_db = 0.0
        self.warnings = WarningRecord()
        self._swept_beams = 0
        self._activity: tuple[Activity, float] | None = None

    @property
    def measurements(self) -> int:
        return self.probes + self._swept_beams

    def pass_time(self, activity: Activity, now_s: float) -> None:
        """The link is at this from now on."""
        if self._activity:
            before, since_s = self._activity
            self.seconds[before] += max(now_s - since_s, 0)
        self._activity = activity, now_s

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
            served_s=sum(self.seconds.values()) - self.seconds["waiting"],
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
