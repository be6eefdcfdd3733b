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
from beamvis.evaluation.report.misses import KINDS, Judged, find_misses, has_no_radios, judge
from beamvis.evaluation.report.pictures import gallery
from beamvis.evaluation.report.position_map import PositionMap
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
    """`seen` is how many of the captures the bundle was trained on. Without sweeps there is no `score`.

    `is_validation` says that the `selector` has the models by which the bundle's training was validated.
    """
    site, cameras = selector.site, selector.cameras
    judged = judge(outcomes, survey)
    misses = find_misses(outcomes, judged, cameras, survey.sweeps.has_snr)
    opening = (
        verdict.of_scored(score, tables.hits(judged), over_time, seen, bool(site.cameras_with_frames))
        if score
        else verdict.of_unscored(outcomes)
    )
    templates = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(pair=describe, percent="{:.1%}".format, number="{:g}".format)
    return templates.get_template("page.html").render(
        bundle=bundle,
        is_validation=is_validation,
        survey=survey,
        score=score,
        seen=seen,
        verdict=opening,
        doubts=list(find_doubts(survey)),
        left_out=len(survey.captures) - len(outcomes),
        without_radios=fates(outcome for outcome in outcomes if has_no_radios(outcome, cameras)),
        without_sweep=fates(o for o in outcomes if o.capture.name not in survey.sweeps.values),
        over_time=over_time,
        foresight=foresight,
        outages=outages,
        plot=over_time and plot.lay_out(over_time),
        kinds=KINDS,
        miss_counts=Counter(miss.kind for miss in misses),
        maps=[PositionMap(site, camera, survey, outcomes).lay_out(misses) for camera in cameras],
        gallery=gallery(misses, survey, site.cameras_with_frames),
        **(_tables(selector, survey, judged, score) if score else {}),
    )


def _tables(selector: Selector, survey: Survey, judged: Sequence[Judged], score: Score) -> dict[str, Any]:
    by_brightness, by_camera = tables.breakdowns(selector, survey, judged)
    return {
        "groups": len({one.outcome.capture.group for one in judged}),
        "accuracy": tables.accuracy(judged, score),
        "loss": tables.loss_counts(judged),
        "confusion": tables.confusion(judged),
        "by_brightness": by_brightness,
        "by_camera": by_camera,
    }
