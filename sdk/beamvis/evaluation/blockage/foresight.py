"""Scoring blockage warnings against a survey's fades. docs/blockage.md explains the figures."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from beamvis.bundle.figures import WarningScore
from beamvis.evaluation.blockage.fades import (
    MAX_INTERVAL_S,
    TOUCHED_DB,
    Fades,
    measure_fades,
    sliding,
    usual_interval_s,
)
from beamvis.evaluation.over_time.timeline import LEAST_DELAY_S, ROUNDING_S
from beamvis.evaluation.scoring import Outcome
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.tracker import BeamTracker
from beamvis.vision.people.viewpoint import Array

NEEDED = "5 timed frames a second or more, and blockages that its SNR or signal shows"
LEAD_S, LONG_LEAD_S = 0.25, 0.5  # Warnings are scored at these times before a blockage starts.
# A warning is not false if the link fades between this long before it and this long after it.
NEAR_BEFORE_S, NEAR_AFTER_S = 0.5, 1.5


def timed_frames(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes that have a frame and a time, in the order of time."""
    timed = [outcome for outcome in outcomes if outcome.capture.time_s is not None and outcome.from_frames]
    return sorted(timed, key=lambda outcome: outcome.capture.time_s or 0)


def fades_to_foresee(selector: Selector, survey: Survey, outcomes: Sequence[Outcome]) -> Fades | None:
    """The fades at the `timed_frames`, if the bundle warns and the survey has what is `NEEDED`."""
    timed = timed_frames(outcomes)
    times_s = np.array([outcome.capture.time_s for outcome in timed], float)
    if not selector.site.warnings or usual_interval_s(times_s) > MAX_INTERVAL_S:
        return None
    fades = measure_fades(selector, survey, timed)
    return fades if len(fades.onsets()) else None


def late_tracker(selector: Selector, timed: Sequence[Outcome]) -> Callable[[float], BeamTracker]:
    """Make a function that gives a tracker for a time, which must rise from one call to the next.

    The tracker has no readings. It has seen the frames that a live camera would have delivered by then.
    """
    tracker, delay_s = BeamTracker(selector), selector.site.delay_s
    on_the_way = deque(((one.capture.time_s or 0) - delay_s, one.observation) for one in timed)

    def at(now_s: float) -> BeamTracker:
        while on_the_way and on_the_way[0][0] + max(delay_s, LEAST_DELAY_S) - ROUNDING_S <= now_s:
            taken_s, observation = on_the_way.popleft()
            if observation:
                tracker.see(observation, taken_s)
        return tracker

    return at


def warnings_over(selector: Selector, timed: Sequence[Outcome]) -> Array:
    """The seconds until a blockage that the tracker warns of at each moment, (moments,); or NaN for none."""
    tracker_at, times_s = late_tracker(selector, timed), [outcome.capture.time_s or 0 for outcome in timed]
    warnings = (tracker_at(now_s).blockage(now_s) for now_s in times_s)
    return np.array([coming.in_s if coming else np.nan for coming in warnings])


def judge(fades: Fades, in_s: Array) -> WarningScore | None:
    """Score warnings, as `warnings_over` gives them, against the fades. It is `None` with no blockages."""
    times_s, onsets, is_warned = fades.times_s, fades.onsets(), ~np.isnan(in_s)
    if not len(onsets):
        return None

    def foreseen(lead_s: float) -> list[tuple[int, int]]:
        """For each blockage with a warning from `lead_s` before: the indices of that moment and its onset."""
        befores = np.searchsorted(times_s, times_s[onsets] - lead_s + ROUNDING_S, side="right") - 1
        spans = zip(befores.tolist(), onsets.tolist(), strict=True)
        return [(before, onset) for before, onset in spans if is_warned[before:onset].all()]

    errors_s = [abs(times_s[before] + in_s[before] - times_s[onset]) for before, onset in foreseen(LEAD_S)]
    deepest_db = sliding(np.fmax.reduce, times_s, fades.depths_db, NEAR_BEFORE_S, NEAR_AFTER_S)
    is_clear = deepest_db < TOUCHED_DB
    return WarningScore(
        blockages=len(onsets),
        foreseen=len(errors_s) / len(onsets),
        foreseen_early=len(foreseen(LONG_LEAD_S)) / len(onsets),
        false_time=float(is_warned[is_clear].mean()) if is_clear.any() else None,
        timing_error_s=float(np.median(errors_s)) if errors_s else None,
    )
