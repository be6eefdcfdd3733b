"""How deeply a link had faded at each moment of a survey, from the radios' own measurements."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.evaluation.over_time.timeline import MAX_GAP_S
from beamvis.evaluation.scoring import Outcome
from beamvis.scene.placements import make_placer
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.signals import best_levels_db
from beamvis.vision.people.viewpoint import Array

# This allows 5 frames a second, with some jitter. Between slower frames, a person moves too far to follow.
MAX_INTERVAL_S = 0.22
LONGEST_FADE_S = 6.0  # A longer dip is put down to the radios' own movement.
SAME_PATH_DB = 3.0  # Pairs whose expected level is within this of the best are taken to be on its path.
TOUCHED_DB = 3.0  # A link is clear until it has lost half its power. Less is within a stock radio's noise.
# A link is blocked once it has lost `BLOCKED_DB`. A radio that turns to a reflection may never lose so much,
# so the threshold falls to a share of the survey's usual fade, which is a quantile of its fades' depths.
BLOCKED_DB, LEAST_BLOCKED_DB = 10.0, 4.0
USUAL_QUANTILE, USUAL_SHARE = 0.75, 0.7
APART_S = 1.0  # Fades that are closer together than this count as one blockage.


class Fades(NamedTuple):
    """A link's fades over a survey."""

    times_s: Array
    """The time of each moment, (moments,), in rising order."""
    depths_db: Array
    """How far the link was below its clear level, (moments,). It is NaN where nothing was measured."""

    @property
    def is_blocked(self) -> NDArray[np.bool_]:
        """Whether the fade is deep enough to count as a blockage, (moments,)."""
        touched_db = self.depths_db[self.depths_db > LEAST_BLOCKED_DB]
        usual_db = np.quantile(touched_db, USUAL_QUANTILE) if len(touched_db) else BLOCKED_DB
        return np.asarray(self.depths_db >= np.clip(USUAL_SHARE * usual_db, LEAST_BLOCKED_DB, BLOCKED_DB))

    def onsets(self) -> NDArray[np.intp]:
        """The indices of the moments at which a blockage starts, after `APART_S` of clear recording."""
        is_after_gap = np.diff(self.times_s, prepend=-np.inf) > MAX_GAP_S
        is_blocked = self.is_blocked
        breaks = np.flatnonzero(is_blocked | is_after_gap)
        starts = breaks[1:][np.diff(self.times_s[breaks]) > APART_S]
        return starts[is_blocked[starts] & ~is_after_gap[starts]]


def measure_fades(selector: Selector, survey: Survey, timed: Sequence[Outcome]) -> Fades:
    """Measure the fade at each of the `timed` outcomes, which are in the order of time.

    With SNR, this is the fade of the path that is usually strongest, even if another was stronger then.
    Otherwise it is the fade of the radios' best level.
    """
    times_s = np.array([outcome.capture.time_s for outcome in timed], float)
    best_db = dips_db(times_s, best_levels_db(survey, [outcome.capture.name for outcome in timed]))
    if not (survey.sweeps.has_snr and selector.site.has_snr) or selector.site.turning:
        return Fades(times_s, best_db)
    path_db = dips_db(times_s, _path_gains_db(selector, survey, timed))
    return Fades(times_s, np.where(np.isnan(path_db), best_db, path_db))


def usual_interval_s(times_s: Array) -> float:
    """The median interval between distinct times. It is infinite if there are fewer than two."""
    intervals_s = np.diff(np.unique(times_s))
    return float(np.median(intervals_s)) if len(intervals_s) else np.inf


def sliding(
    reduce: Callable[[Array], float], times_s: Array, values: Array, before_s: float, after_s: float
) -> Array:
    """Apply `reduce` to the values, (moments,), from `before_s` before each time to `after_s` after."""
    starts = np.searchsorted(times_s, times_s - before_s)
    ends = np.searchsorted(times_s, times_s + after_s, side="right")
    return np.array([reduce(values[start:end]) for start, end in zip(starts, ends, strict=True)])


def _path_gains_db(selector: Selector, survey: Survey, timed: Sequence[Outcome]) -> Array:
    """How far the strongest path was above stage 2's level, (moments,); NaN where the cameras cannot tell."""
    columns = {pair: column for column, pair in enumerate(survey.sweeps.pairs)}
    column_of = np.array([columns.get(pair, -1) for pair in selector.site.pairs])
    placer = make_placer(selector)
    gains_db = np.full(len(timed), np.nan)
    for at, outcome in enumerate(timed):
        assert outcome.observation and outcome.capture.time_s is not None
        placer.see(outcome.observation, outcome.capture.time_s)
        snapshot, sweep = placer.at(outcome.capture.time_s), survey.sweeps.values.get(outcome.capture.name)
        if sweep is None or not snapshot.placements or snapshot.crowd > 1:
            continue
        expected_db = snapshot.placements[0].pair_scores.snrs_db
        assert expected_db is not None
        on_path = column_of[(expected_db > expected_db.max() - SAME_PATH_DB) & (column_of >= 0)]
        gains_db[at] = np.fmax.reduce(sweep[on_path], initial=np.nan) - expected_db.max()
    return gains_db


def dips_db(times_s: Array, levels_db: Array) -> Array:
    """How far each level, (moments,), is below the clear level. It is NaN where the level is NaN.

    The clear level is the levels' morphological closing, which follows any slope and bridges short dips.
    """
    depths_db = np.full(len(times_s), np.nan)
    if (known := ~np.isnan(levels_db)).any():
        half_s = LONGEST_FADE_S / 2
        highest_db = sliding(np.max, times_s[known], levels_db[known], half_s, half_s)
        below_db = sliding(np.min, times_s[known], highest_db, half_s, half_s) - levels_db[known]
        noise_db = np.quantile(below_db, 0.25)  # The closing follows the noise's peaks, which adds this much.
        depths_db[known] = below_db - noise_db
    return depths_db
