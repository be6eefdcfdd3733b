"""The traffic that a survey's blockages would lose, with hand-over and without. docs/handover.md has more."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beamvis.evaluation.blockage.fades import Fades, usual_interval_s
from beamvis.evaluation.blockage.foresight import late_tracker, timed_frames
from beamvis.evaluation.over_time.timeline import MAX_GAP_S, ROUNDING_S
from beamvis.evaluation.scoring import Outcome
from beamvis.handover import Handover, Watched
from beamvis.link.dips import Dips
from beamvis.prediction import Condition
from beamvis.schema import Schema
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.signals import best_levels_db
from beamvis.vision.people.viewpoint import Array

BACKUP = "backup"
SWITCH_S = 0.1  # This is how long a switch takes by default, as in `Handover`.


class SurveyedLink(NamedTuple):
    """One of a station's links, with its own bundle and its own survey of the same walk."""

    selector: Selector
    survey: Survey
    outcomes: Sequence[Outcome]
    fades: Fades
    """The link's fades, at the times of its `timed_frames`."""


class Outage(Schema):
    """What one way of choosing routes loses and costs."""

    lost_s_a_minute: float
    on_backup: float
    """The share of the time for which the backup carried the traffic."""
    switches_a_minute: float


class Outages(Schema):
    """The outage with each way of choosing among the links and a backup. A switch takes `switch_s`."""

    switch_s: float
    links: int
    alone: Outage
    """The outage of the first link, with no other route."""
    reacting: Outage
    """The outage with a failover that leaves a link once its level has fallen by 3 dB."""
    foreseeing: Outage
    """The outage with hand-over, which also leaves a link when the camera foresees a blockage."""

    def rows(self) -> dict[str, Outage]:
        """The outages, by their names in a table."""
        return {
            "the link alone": self.alone,
            "a failover that reacts": self.reacting,
            "hand-over": self.foreseeing,
        }

    def __str__(self) -> str:
        title = f"A switch takes {self.switch_s * 1e3:.0f} ms"
        lines = [f"{title:<26}seconds lost a minute  on the backup  switches a minute"]
        lines += [
            f"{name:<26}{one.lost_s_a_minute:>21.2f}{one.on_backup:>15.0%}{one.switches_a_minute:>19.0f}"
            for name, one in self.rows().items()
        ]
        return "\n".join(lines)


class PlayedLink:
    """A surveyed link as `Handover` would see it on stock radios. It must be asked at rising times.

    Its fades come from the survey's levels alone. Only a link with a camera can foresee a blockage.
    """

    def __init__(self, link: SurveyedLink, has_camera: bool) -> None:
        timed = timed_frames(link.outcomes)
        levels_db = best_levels_db(link.survey, [outcome.capture.name for outcome in timed])
        levels_db[[outcome.capture.name in link.survey.sweeps.lost for outcome in timed]] = -np.inf
        readings = np.column_stack([link.fades.times_s, levels_db])[~np.isnan(levels_db)]
        self._readings = deque(readings.tolist())
        """The time and level of each reading that is still to come."""
        self._tracker_at = late_tracker(link.selector, timed) if has_camera else None
        self._dips = Dips()

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        """Take in all that has arrived by `now_s`, and answer as `BeamTracker.condition` does."""
        while self._readings and self._readings[0][0] <= now_s + ROUNDING_S:
            time_s, level_db = self._readings.popleft()
            self._dips.hear(level_db, time_s)
        foreseen = self._tracker_at(now_s).condition(now_s, ahead_s) if self._tracker_at else Condition()
        return Condition(self._dips.is_faded(now_s), foreseen.chance, foreseen.snr_db)


def compare_outages(links: Sequence[SurveyedLink], switch_s: float = SWITCH_S) -> Outages:
    """Play the links with hand-over and without. The first is preferred, and its survey sets the moments."""

    def outage(has_camera: bool) -> Outage:
        played: dict[str, Watched] = {str(n): PlayedLink(link, has_camera) for n, link in enumerate(links)}
        handover = Handover(played, BACKUP, switch_s)
        names = [*played, BACKUP]
        return _judge(links, [names.index(handover.choose(now_s)) for now_s in times_s.tolist()], switch_s)

    times_s = links[0].fades.times_s
    return Outages(
        switch_s=switch_s,
        links=len(links),
        alone=_judge(links, [0] * len(times_s), switch_s),
        reacting=outage(has_camera=False),
        foreseeing=outage(has_camera=True),
    )


def _judge(links: Sequence[SurveyedLink], chosen: Sequence[int], switch_s: float) -> Outage:
    """Score a series of routes. `chosen` has a link's index for each moment, or `len(links)` for the backup.

    A choice takes effect at the first moment after its switch has ended.
    """
    times_s = links[0].fades.times_s
    in_use = np.array(chosen)[np.maximum(times_s.searchsorted(times_s - switch_s + ROUNDING_S) - 1, 0)]
    is_down = np.array([*(_is_down(link.fades, times_s) for link in links), np.zeros(len(times_s), bool)])
    minutes = len(times_s) * usual_interval_s(times_s) / 60
    return Outage(
        lost_s_a_minute=60 * float(is_down[in_use, np.arange(len(times_s))].mean()),
        on_backup=float(np.mean(in_use == len(links))),
        switches_a_minute=np.count_nonzero(np.diff(in_use)) / minutes,
    )


def _is_down(fades: Fades, times_s: Array) -> Array:
    """Whether a link is blocked at each time, by its nearest capture. With none near, it is blocked."""
    nearest = np.rint(np.interp(times_s, fades.times_s, np.arange(len(fades.times_s)))).astype(int)
    return np.asarray(fades.is_blocked[nearest] | (np.abs(fades.times_s[nearest] - times_s) > MAX_GAP_S))
