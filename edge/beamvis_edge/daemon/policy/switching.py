"""A station's hand-over statistics: the chosen way and why, the time on each, and the fades avoided."""

import math
from collections.abc import Sequence

from beamvis.handover import SAFE
from beamvis.prediction import Condition
from beamvis_edge.v1 import beam_service_pb2 as pb

SAME_FADE_S = 0.5  # A fade that returns within this time is of the same person.


class Switching:
    def __init__(self, ways: Sequence[str], switch_s: float) -> None:
        """`ways` are the station's links and backup. Without hand-over, the traffic would take the first."""
        self.way = self._first = ways[0]
        self.cause: pb.Cause = pb.CAUSE_UNSPECIFIED
        self.seconds = dict.fromkeys(ways, 0.0)
        self.switches = self.fades = self.avoided_fades = 0
        self._switch_s = switch_s
        self._heard_s: float | None = None
        self._faded_s = -math.inf
        self._left_s = math.inf
        """When the traffic was sent away from the first way; infinite while that is the chosen one."""

    def hear(self, way: str, first: Condition, now_s: float) -> None:
        """Note the chosen `way`, and the condition of the `first` way."""
        self.seconds[self.way] += now_s - (now_s if self._heard_s is None else self._heard_s)
        self.switches += way != self.way
        self.way, self._heard_s = way, now_s
        self._left_s = math.inf if way == self._first else min(self._left_s, now_s)
        self.cause = self._cause(first)
        if first.is_faded:
            is_new = now_s > self._faded_s + SAME_FADE_S
            self.fades += is_new
            self.avoided_fades += is_new and self._left_s + self._switch_s <= now_s
            self._faded_s = now_s

    def _cause(self, first: Condition) -> pb.Cause:
        if self.way == self._first:
            return pb.CAUSE_UNSPECIFIED
        if first.is_faded:
            return pb.CAUSE_FADED
        return pb.CAUSE_FORESEEN if first.chance >= SAFE else pb.CAUSE_WORSE
