"""The figures for warnings. See docs/blockage.md for their meaning."""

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
LEAD_S, LONG_LEAD_S = 0.25, 0.5
NEAR_BEFORE_S, NEAR_AFTER_S = 0.5, 1.5  # a warning is not false if the link is touched this near to it


def timed_frames(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Those of `predict_captures`'s outcomes that have a frame and a time, in order."""
    timed = [outcome for outcome in outcomes if outcome.capture.time_s is not None and outcome.from_frames]
    return sorted(timed, key=lambda outcome: outcome.capture.time_s or 0)


def fades_to_foresee(selector: Selector, survey: Survey, outcomes: Sequence[Outcome]) -> Fades | None:
    """At the `timed_frames`. It needs a bundle that warns, and a survey as `NEEDED`."""
    timed = timed_frames(outcomes)
    times_s = np.array([outcome.capture.time_s for outcome in timed], float)
    if not selector.site.warnings or usual_interval_s(times_s) > MAX_INTERVAL_S:
        return None
    fades = measure_fades(selector, survey, timed)
    return fades if len(fades.onsets()) else None


def late_tracker(selector: Selector, timed: Sequence[Outcome]) -> Callable[[float], BeamTracker]:
    """For times that rise: a tracker with no readings, which has seen all that its late camera has sent."""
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
    """At each moment, `in_s` or NaN."""
    tracker_at, times_s = late_tracker(selector, timed), [outcome.capture.time_s or 0 for outcome in timed]
    warnings = (tracker_at(now_s).blockage(now_s) for now_s in times_s)
    return np.array([coming.in_s if coming else np.nan for coming in warnings])


def judge(fades: Fades, in_s: Array) -> WarningScore | None:
    times_s, onsets, is_warned = fades.times_s, fades.onsets(), ~np.isnan(in_s)
    if not len(onsets):
        return None

    def foreseen(lead_s: float) -> list[tuple[int, int]]:
        """Each such blockage's moment of `lead_s` before, and its onset."""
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
