"""Which of a station's links should carry its traffic: it leaves one before somebody blocks it."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Protocol, runtime_checkable

from beamvis.errors import BeamvisError
from beamvis.prediction import Condition
from beamvis.rates import rates_at

UNSAFE, SAFE = 0.3, 0.2
"""A link becomes unsafe above the first chance of blockage, which is low since lost packets are worse than
slow ones. It stays so until the chance falls to the second, and that hysteresis prevents flapping.
"""
PREFERENCE = 0.8  # Each link's expected rate counts for this share of that of the link before it.
SWITCH_GAIN = 1.1  # A switch may reorder packets, so a safe link is left only for so many times its rate.

WARNING_S = 0.1  # It looks this much further ahead than a switch takes, since the next choice comes later.
BETTER_S = 0.3  # A link must be the best for so long to take over from a safe one, since there is no hurry.
ROUNDING_S = 1e-6  # A wait of a whole number of moments must not miss its end by a float's error.
RELAPSE_S = 0.5  # If a link fades this soon after traffic returned to it, the next return is delayed.
# That delay starts at the first of these, and doubles with each relapse up to the second.
FIRST_WAIT_S, LONGEST_WAIT_S = 0.1, 2.0


@runtime_checkable
class Watched(Protocol):
    """A link as `Handover` sees it. A `BeamTracker` is one."""

    def condition(self, now_s: float, ahead_s: float) -> Condition: ...


class Handover:
    """Chooses which of a station's links carries its traffic, and leaves one before somebody blocks it.

    It weighs each link's expected rate and chance of blockage against the cost of a switch. The caller feeds
    the trackers, and moves the traffic. With no frames it is a plain failover. Like a tracker, it reads no
    clock and does no I/O, and is for one thread at a time. See docs/handover.md.

    Args:
        links: `{name: BeamTracker}`, in order of preference. Each link's rate counts for 0.8 of what it would
            in the place before.
        backup: The name of a slower route that people cannot block, such as 5 GHz Wi-Fi, if there is one.
        switch_s: How many seconds a switch takes. It looks 0.1 s further ahead than this.

    Raises:
        BeamvisError: There are no links, one is not a tracker, `backup` is a link's name, or `switch_s` is
            negative or not finite.
    """

    def __init__(
        self, links: Mapping[str, Watched], backup: str | None = None, switch_s: float = 0.1
    ) -> None:
        if not (
            isinstance(links, Mapping) and links and all(isinstance(one, Watched) for one in links.values())
        ):
            raise BeamvisError(f"expected links as {{name: BeamTracker}}, found {links!r}")
        if not (backup is None or isinstance(backup, str)) or backup in links:
            raise BeamvisError(f"expected None, or a name that no link has, for backup; found {backup!r}")
        if not (isinstance(switch_s, (float, Real)) and 0 <= switch_s < math.inf):
            raise BeamvisError(f"expected a number of seconds from 0 for switch_s, found {switch_s!r}")
        self._links, self._backup = dict(links), backup
        self._ahead_s = float(switch_s) + WARNING_S
        self._in_use: str | None = None
        self._switched_s = self._asked_s = -math.inf
        self._better: tuple[str, float] | None = None
        """The route that is waiting to take over, and since when it has been the best."""
        self._wait_s = 0.0
        self._unsafe: set[str] = set()
        self.conditions: dict[str, Condition] = {}
        """Each link's `Condition` at the last `choose`, by name. It is empty until then."""

    def choose(self, now_s: float) -> str:
        """Choose the route for the traffic. Call it whenever the trackers have been given frames or readings.

        It leaves a link at once if that has faded or its chance of blockage is over 0.3, and another route is
        safer. It leaves a safe link only for one that has been over 1.1 times as good for 0.3 s.

        Args:
            now_s: The present time, in seconds on the trackers' clock.

        Returns:
            The name of a link, or that of the backup.

        Raises:
            BeamvisError: The time is not finite.
        """
        self.conditions = {name: link.condition(now_s, self._ahead_s) for name, link in self._links.items()}
        if now_s < self._asked_s:  # The clock has stepped back.
            self._switched_s, self._better = -math.inf, None
        self._asked_s = now_s

        limits = {name: SAFE if name in self._unsafe else UNSAFE for name in self._links}
        self._unsafe = {name for name, limit in limits.items() if self._risk(name) > limit}
        rates = self._expected_rates()
        best = self._best(rates)
        if self._in_use is None or self._must_leave(self._in_use, best):
            self._switch(best, now_s)
        elif best == self._in_use or not self._is_worth_it(self._in_use, best, rates):
            self._better = None
        elif self._has_waited(best, now_s):
            self._switch(best, now_s)
        return self._in_use or best

    def _risk(self, name: str) -> float:
        """The chance that a route carries nothing. It is 0 for the backup."""
        condition = self.conditions.get(name, Condition())
        return 1.0 if condition.is_faded else condition.chance

    def _expected_rates(self) -> dict[str, float]:
        """Each link's rate, discounted by its risk and rank. Rates are equal unless every map has SNR."""
        snrs_db = [condition.snr_db for condition in self.conditions.values() if condition.snr_db is not None]
        rates = rates_at(snrs_db).tolist()
        if len(rates) < len(self.conditions) or not any(rates):
            rates = [1.0] * len(self.conditions)
        ranked = enumerate(zip(self.conditions, rates, strict=True))
        return {name: rate * (1 - self._risk(name)) * PREFERENCE**rank for rank, (name, rate) in ranked}

    def _best(self, rates: Mapping[str, float]) -> str:
        """The quickest safe link; or else the backup; or else the link that is least at risk."""
        if safe := [name for name in rates if name not in self._unsafe]:
            return max(safe, key=rates.__getitem__)
        return min(rates, key=self._risk) if self._backup is None else self._backup

    def _must_leave(self, name: str, best: str) -> bool:
        """Traffic leaves a link that is in danger at once, if another way is clearly safer."""
        is_safer = best not in self._unsafe or self._risk(name) - self._risk(best) > UNSAFE - SAFE
        return name in self._unsafe and is_safer

    def _is_worth_it(self, name: str, best: str, rates: Mapping[str, float]) -> bool:
        """Whether `best` is enough quicker than `name` to switch. Any link is quicker than the backup."""
        return name == self._backup or rates.get(best, 0) > SWITCH_GAIN * rates[name]

    def _has_waited(self, best: str, now_s: float) -> bool:
        if not self._better or self._better[0] != best:
            self._better = best, now_s
        wait_s = self._wait_s if self._in_use == self._backup else max(self._wait_s, BETTER_S)
        return now_s - self._better[1] >= wait_s - ROUNDING_S

    def _switch(self, name: str, now_s: float) -> None:
        """A link that keeps fading is returned to ever later, which is route flap damping."""
        if (left := self.conditions.get(self._in_use or "")) is not None:
            has_relapsed = left.is_faded and now_s - self._switched_s < RELAPSE_S
            self._wait_s = min(max(2 * self._wait_s, FIRST_WAIT_S), LONGEST_WAIT_S) if has_relapsed else 0.0
        self._in_use, self._switched_s, self._better = name, now_s, None
