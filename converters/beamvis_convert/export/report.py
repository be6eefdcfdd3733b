"""The report that `build` writes. A bundle has seen its whole survey, so this is of its validation."""

from pathlib import Path

from beamvis.bundle.archive import Bundle
from beamvis.evaluation.over_time.comparison import CURVE_PRICES_DB, compare
from beamvis.evaluation.over_time.traffic import TIMINGS
from beamvis.evaluation.report import render
from beamvis.evaluation.scoring import predict_captures, score
from beamvis.files import replacing
from beamvis.sampling import evenly_spaced
from beamvis_convert.training.train import MAX_SCORED, Validation


def write_report(path: Path, bundle: Bundle, validation: Validation) -> None:
    """Write the report. If no group was held out, it scores some training captures, and says so."""
    selector, survey, outcomes, is_held_out = validation
    outcomes = outcomes or list(
        predict_captures(selector, survey, evenly_spaced(survey.captures, MAX_SCORED))
    )
    warnings = bundle.manifest.site.warnings
    page = render(
        bundle,
        selector,
        survey,
        outcomes,
        score(outcomes, survey.sweeps),
        seen=0 if is_held_out else len(outcomes),
        over_time=compare(selector, survey, outcomes, TIMINGS, CURVE_PRICES_DB),
        foresight=warnings.held_out if warnings else None,
        is_validation=True,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
