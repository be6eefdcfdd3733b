"""One self-contained page that shows whether to trust a bundle."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from beamvis.bundle.archive import Bundle
from beamvis.bundle.figures import Score, WarningScore
from beamvis.evaluation.blockage.outage import Outages
from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.report import plot, tables, verdict
from beamvis.evaluation.report.misses import (
    KINDS,
    Judged,
    find_misses,
    is_labelled_empty,
    judge,
    may_show_station,
)
from beamvis.evaluation.report.pictures import gallery
from beamvis.evaluation.report.position_map import CameraMapper
from beamvis.evaluation.scoring import Outcome, fates
from beamvis.prediction import describe
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.doubts import find_doubts


def render(
    bundle: Bundle,
    selector: Selector,
    survey: Survey,
    outcomes: Sequence[Outcome],
    score: Score | None,
    seen: int,
    over_time: Comparison | None,
    foresight: WarningScore | None,
    outages: Outages | None = None,
    is_validation: bool = False,
) -> str:
    """Make the page's HTML.

    Args:
        bundle: The bundle that the page is about.
        selector: The selector that made the `outcomes`.
        survey: The survey that was scored.
        outcomes: The prediction for each capture that had a frame or a box.
        score: The figures for single frames; `None` for a survey without sweeps.
        seen: How many of the captures the bundle was trained on.
        over_time: The tracker beside the radios alone, if the survey allows that.
        foresight: The figures for blockage warnings, if there are any.
        outages: The figures for hand-over, if there are any.
        is_validation: Whether the selector has the models that validated training, and not the bundle's own.
    """
    site, cameras = selector.site, selector.cameras
    judged = judge(outcomes, survey)
    unswept = [outcome for outcome in outcomes if outcome.capture.name not in survey.sweeps.values]
    misses = find_misses(outcomes, judged, site, survey.sweeps.has_snr)
    miss_counts = Counter(miss.kind for miss in misses)
    if score:
        opening = verdict.of_scored(
            score, tables.hits(judged), over_time, seen, bool(site.cameras_with_frames)
        )
    else:
        with_station = sum(may_show_station(outcome.capture, site) for outcome in outcomes)
        opening = verdict.of_unscored(outcomes, miss_counts, with_station)
    maps = [one for camera in cameras for one in CameraMapper(site, camera, survey, outcomes).maps(misses)]
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(pair=describe, percent="{:.1%}".format, number="{:g}".format, counted=_counted)
    return templates.get_template("page.html").render(
        bundle=bundle,
        is_validation=is_validation,
        survey=survey,
        score=score,
        seen=seen,
        verdict=opening,
        about_cameras=list(verdict.about_cameras(outcomes, cameras)),
        doubts=list(find_doubts(survey)),
        left_out=len(survey.captures) - len(outcomes),
        labelled_empty=fates(outcome for outcome in unswept if is_labelled_empty(outcome.capture, site)),
        without_sweep=fates(unswept),
        over_time=over_time,
        foresight=foresight,
        outages=outages,
        plot=over_time and plot.lay_out(over_time),
        kinds=KINDS,
        miss_counts=miss_counts,
        maps=maps,
        ringed={ring.miss.kind for one in maps for ring in one.rings},
        gallery=gallery(misses, survey, site.cameras_with_frames),
        **(_tables(selector, survey, judged, score) if score else {}),
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _tables(selector: Selector, survey: Survey, judged: Sequence[Judged], score: Score) -> dict[str, Any]:
    return {
        "accuracy": tables.accuracy(judged, score),
        "loss": tables.loss_counts(judged),
        "by_brightness": tables.by_brightness(judged),
        "by_camera": tables.by_camera(selector, survey, judged),
    }
