"""The traffic that a survey's blockages would lose, with hand-over and without. docs/handover.md has more."""

from collections.abc import Sequence
from dataclasses import replace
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
SWITCH_S = 0.1


class SurveyedLink(NamedTuple):
    """One of a station's, with its own survey of the same walk."""

    selector: Selector
    survey: Survey
    outcomes: Sequence[Outcome]
    fades: Fades
    """At the times of its `timed_frames`."""


class Outage(Schema):
    lost_s_a_minute: float
    on_backup: float
    """The share of the time."""
    switches_a_minute: float


class Outages(Schema):
    switch_s: float
    links: int
    alone: Outage
    """Of the first link, with no other way."""
    reacting: Outage
    """With a failover that leaves a link once its level has fallen by 3 dB."""
    foreseeing: Outage

    def rows(self) -> dict[str, Outage]:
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


class Played:
    """A link of stock radios. Its readings and, if it has a camera, its frames come as time goes on."""

    def __init__(self, link: SurveyedLink, has_camera: bool) -> None:
        timed = timed_frames(link.outcomes)
        levels_db = best_levels_db(link.survey, [outcome.capture.name for outcome in timed])
        levels_db[[outcome.capture.name in link.survey.sweeps.lost for outcome in timed]] = -np.inf
        readings = np.column_stack([link.fades.times_s, levels_db])[~np.isnan(levels_db)]
        self._readings: list[list[float]] = readings[::-1].tolist()
        self._tracker_at = late_tracker(link.selector, timed if has_camera else [])
        self._dips = Dips()

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        while self._readings and self._readings[-1][0] <= now_s + ROUNDING_S:
            time_s, level_db = self._readings.pop()
            self._dips.hear(level_db, time_s)
        return replace(self._tracker_at(now_s).condition(now_s, ahead_s), is_faded=self._dips.is_faded(now_s))


def compare_outages(links: Sequence[SurveyedLink], switch_s: float = SWITCH_S) -> Outages:
    """The first link is the preferred one, and its moments are the ones that are played."""

    def outage(has_camera: bool) -> Outage:
        played: dict[str, Watched] = {str(n): Played(link, has_camera) for n, link in enumerate(links)}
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
    """`chosen` has the number of a link, or one more for the backup, at each moment of the first link's.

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
    """By its nearest capture. A link with none near that time carries nothing."""
    nearest = np.rint(np.interp(times_s, fades.times_s, np.arange(len(fades.times_s)))).astype(int)
    return np.asarray(fades.is_blocked[nearest] | (np.abs(fades.times_s[nearest] - times_s) > MAX_GAP_S))
