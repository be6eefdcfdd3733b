"""The figures for warnings. See docs/blockage.md for their meaning."""

from collections.abc import Sequence

import numpy as np

from beamvis.bundle.figures import Foresight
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


def evaluate_warnings(selector: Selector, survey: Survey, outcomes: Sequence[Outcome]) -> Foresight | None:
    """Of `predict_captures`'s outcomes. It needs a bundle that warns, and a survey as `NEEDED`."""
    timed = [outcome for outcome in outcomes if outcome.capture.time_s is not None and outcome.from_frames]
    times_s = np.array([outcome.capture.time_s for outcome in timed], float)
    if not selector.site.warnings or usual_interval_s(times_s) > MAX_INTERVAL_S:
        return None
    return judge(measure_fades(selector, survey, timed), warnings_over(selector, timed))


def warnings_over(selector: Selector, timed: Sequence[Outcome]) -> Array:
    """At each moment, `in_s` or NaN, from a tracker that has no readings and whose camera is late."""
    delay_s = selector.site.delay_s
    times_s = np.array([outcome.capture.time_s for outcome in timed], float)
    arrivals_s = times_s - delay_s + max(delay_s, LEAST_DELAY_S) - ROUNDING_S
    tracker, seen = BeamTracker(selector), 0
    in_s = np.full(len(timed), np.nan)
    for at, now_s in enumerate(times_s):
        while seen < len(timed) and arrivals_s[seen] <= now_s:
            if observation := timed[seen].observation:
                tracker.see(observation, times_s[seen] - delay_s)
            seen += 1
        if coming := tracker.blockage(now_s):
            in_s[at] = coming.in_s
    return in_s


def judge(fades: Fades, in_s: Array) -> Foresight | None:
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
    return Foresight(
        blockages=len(onsets),
        foreseen=len(errors_s) / len(onsets),
        foreseen_early=len(foreseen(LONG_LEAD_S)) / len(onsets),
        false_time=float(is_warned[is_clear].mean()) if is_clear.any() else None,
        timing_error_s=float(np.median(errors_s)) if errors_s else None,
    )
