"""From a trained site and its survey to warnings that have been cross-validated, or the reason for none."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from beamvis.bundle.blockage import Warnings
from beamvis.bundle.figures import WarningScore
from beamvis.bundle.site import Site
from beamvis.evaluation.blockage.fades import MAX_INTERVAL_S, Fades, dips_db, measure_fades, usual_interval_s
from beamvis.evaluation.scoring import in_time_order
from beamvis.prediction import End
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis.survey.signals import best_levels_db
from beamvis.vision.compact.layout import CompactLayout, Region
from beamvis.vision.network import Network
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.people_observer import PERIOD_S
from beamvis_convert.training.blockage.fitter import Fitter
from beamvis_convert.training.blockage.watching import study_camera, watch

MIN_BLOCKAGES = 10  # Fewer blockages may place the link, but are too few to validate it.
# With worse figures than these, an application would learn to ignore the warnings.
MIN_FORESEEN, MAX_FALSE_TIME = 0.6, 0.08
# In choosing a camera, 1% of time in false warnings cancels this many percent of blockages foreseen.
FALSE_TIME_COST = 5


class NoWarningsError(Exception):
    """The site gets no warnings. The message completes the sentence "no warnings, since ..."."""


def with_warnings(site: Site, networks: Mapping[str, Network], survey: Survey, seed: int) -> Site:
    """The site with blockage warnings, or with the reason why it has none. `survey` must be aligned."""
    try:
        return site.model_copy(
            update={"warnings": _learn(site, networks, survey, seed), "why_no_warnings": ""}
        )
    except NoWarningsError as cause:
        return site.model_copy(update={"why_no_warnings": str(cause)})


def _learn(site: Site, networks: Mapping[str, Network], survey: Survey, seed: int) -> Warnings:
    if not isinstance(site.layout, CompactLayout):
        raise NoWarningsError("only the compact pipeline knows where the radios are")
    timed = _timed_captures(site, survey)
    selector = Selector(site, networks)
    views = list(_views(selector, survey, site.layout.regions, timed))
    if not views:
        raise NoWarningsError(
            "no camera shows both the radios that move and enough people walking by themselves"
        )
    by_view = watch(selector, survey, views, timed)
    fades = measure_fades(selector, survey, by_view[0])
    _require_blockages(fades, MIN_BLOCKAGES)

    fitters = [
        Fitter(site, networks, view, own, fades, seed) for view, own in zip(views, by_view, strict=True)
    ]
    figures, fitter = max(((one.cross_validate(), one) for one in fitters), key=lambda pair: _merit(pair[0]))
    if figures.foreseen < MIN_FORESEEN or _false_time(figures) > MAX_FALSE_TIME:
        raise NoWarningsError(f"they would be too poor to use: {figures}")
    warnings = fitter.fit(range(len(timed)))
    assert warnings
    return warnings.model_copy(update={"held_out": figures})


def _timed_captures(site: Site, survey: Survey) -> list[Capture]:
    """The captures in time order. A survey that cannot teach warnings is refused before any frame is read."""
    framed = [capture for capture in survey.captures if capture.images.keys() & site.cameras_with_frames]
    timed = in_time_order(capture for capture in framed if capture.time_s is not None)
    timed = _thinned(_without_lone_ones(timed))
    times_s = np.array([capture.time_s for capture in timed], float)
    if len(set(times_s)) <= MIN_BLOCKAGES:
        raise NoWarningsError("they need frames with times, in the column time_s of captures.csv")
    if (interval_s := usual_interval_s(times_s)) > MAX_INTERVAL_S:
        raise NoWarningsError(f"the captures are {interval_s:.2g} s apart; record with --rate 10 or more")
    depths_db = dips_db(times_s, best_levels_db(survey, [capture.name for capture in timed]))
    if np.isnan(depths_db).all():
        raise NoWarningsError("the survey has neither SNR nor signal strength, so it shows no fades")
    # A reflection hides some blockages from this early count, so only half as many are required.
    _require_blockages(Fades(times_s, depths_db), MIN_BLOCKAGES // 2)
    return timed


def _thinned(timed: list[Capture]) -> list[Capture]:
    """The captures at which a tracker would look for people, if the camera is faster than that."""
    kept: list[Capture] = []
    due_s = -math.inf
    for capture in timed:
        assert capture.time_s is not None
        if capture.time_s >= due_s:
            kept.append(capture)
            due_s = capture.time_s + PERIOD_S
        elif capture.time_s == kept[-1].time_s:  # Several cameras' captures may share a time.
            kept.append(capture)
    return kept


def _without_lone_ones(timed: list[Capture]) -> list[Capture]:
    """A serving daemon adds captures a second apart or more. However many, they show nobody coming."""
    is_close = np.diff(np.array([capture.time_s for capture in timed], float)) <= 2 * MAX_INTERVAL_S
    has_neighbour = np.append(is_close, False) | np.insert(is_close, 0, False)
    in_stretches = list(compress(timed, has_neighbour))
    return in_stretches if len(in_stretches) > MIN_BLOCKAGES else timed


def _require_blockages(fades: Fades, least: int) -> None:
    if (count := len(fades.onsets())) < least:
        raise NoWarningsError(f"the survey shows {count} of the {MIN_BLOCKAGES} blockages that they need")


def _views(
    selector: Selector, survey: Survey, regions: Sequence[Region], timed: Sequence[Capture]
) -> Iterator[WatchedView]:
    """The view of each camera that shows people and every radio that moves."""
    moving: set[End] = {region.device for region in regions if not region.is_fixed}
    for camera in selector.site.cameras_with_frames:
        own = [region for region in regions if region.camera == camera and not region.is_fixed]
        if {region.device for region in own} != moving:
            continue
        view = study_camera(selector, survey, camera, own, timed)
        if view and view.station_shapes.keys() == moving:
            yield view


def _false_time(figures: WarningScore) -> float:
    """A link that was never clear shows nothing of false warnings, so the worst is assumed."""
    return 1.0 if figures.false_time is None else figures.false_time


def _merit(figures: WarningScore) -> float:
    return figures.foreseen - FALSE_TIME_COST * _false_time(figures)
