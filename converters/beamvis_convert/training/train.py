"""From a survey to a run."""

from collections.abc import Sequence
from typing import NamedTuple

from beamvis.bundle.figures import Score
from beamvis.errors import SurveyError
from beamvis.evaluation.scoring import Outcome, predict_captures, score
from beamvis.prediction import End
from beamvis.sampling import evenly_spaced
from beamvis.selector import Selector
from beamvis.survey.doubts import require_no_doubt
from beamvis.survey.fingerprints import fingerprints
from beamvis.survey.reader import BoxesByFrame, Capture, Survey
from beamvis_convert.progress import progress
from beamvis_convert.training.blockage.train import with_warnings
from beamvis_convert.training.compact.train import train_compact
from beamvis_convert.training.finding.station import default_station, find_station
from beamvis_convert.training.fitting import seed_everything
from beamvis_convert.training.found_boxes import contact_sheet, with_boxes
from beamvis_convert.training.networks import as_lite_networks, as_networks, float_selector
from beamvis_convert.training.paper.train import train_paper
from beamvis_convert.training.plan import MIN_CAPTURES, TrainingPlan
from beamvis_convert.training.run import Run
from beamvis_convert.training.split import hold_out
from beamvis_convert.training.view import align_survey
from beamvis_convert.training.wrong_boxes import without_wrong_boxes

VALIDATION_SHARE = 0.2
MAX_SCORED = 300
TRAINERS = {"compact": train_compact, "paper": train_paper}


class Validation(NamedTuple):
    """The models that were trained without the held-out captures, and what they made of those."""

    selector: Selector
    survey: Survey
    outcomes: list[Outcome]
    is_held_out: bool
    """False if the survey has one group or its station turns. The run's own models then stand in."""


def train(
    survey: Survey,
    cameras: Sequence[str] = (),
    seed: int = 0,
    arch: str = "compact",
    effort: float = 1.0,
    station: End | None = None,
) -> Run:
    """Train on the named cameras, or on all. `effort` scales the number of training steps.

    `station` is the end to find, in any camera whose frames have no boxes.
    """
    return train_and_validate(survey, cameras, seed, arch, effort, station)[0]


def train_and_validate(
    given: Survey, cameras: Sequence[str], seed: int, arch: str, effort: float, station: End | None
) -> tuple[Run, Validation]:
    if unknown := [name for name in cameras if name not in given.cameras]:
        raise SurveyError(f"{given.folder}: expected a camera among {given.cameras}, found {unknown[0]!r}")
    require_no_doubt(given)
    cameras = list(dict.fromkeys(cameras)) or given.cameras

    def swept(capture: Capture) -> bool:
        seen = any(name in capture.images or capture.boxes.get(name) for name in cameras)
        return seen and capture.name in given.sweeps.values

    def boxed(capture: Capture) -> bool:
        return any(name in capture.images and name in capture.boxes for name in cameras)

    aligned, views = align_survey(given, cameras)
    by_capture = zip(given.captures, aligned.captures, strict=True)
    unaligned = [old.name for old, new in by_capture if old.images != new.images]
    survey, left_out = without_wrong_boxes(aligned, cameras)
    left_out |= dict.fromkeys(unaligned, "it cannot be aligned")
    found: BoxesByFrame = {}
    if arch == "compact":  # The paper's pipeline must be shown every radio that is in view.
        found, cameras = find_station(survey, cameras, station or default_station(survey))
        survey, views = with_boxes(survey, found), {name: views[name] for name in cameras}
    if (count := sum(map(swept, survey.captures))) < MIN_CAPTURES:
        raise SurveyError(
            f"{survey.folder}: expected at least {MIN_CAPTURES} captures with a sweep and a frame or box, "
            f"found {count}; record more positions"
        )
    rng = seed_everything(seed)
    training, held_out = hold_out(survey.captures, VALIDATION_SHARE, rng, counts=swept, precious=boxed)
    plan = TrainingPlan(survey, views, training, rng, effort, left_out)
    trial, final = TRAINERS[arch](plan)

    # The paper's large networks run no faster in TFLite, and converting them would take over a gigabyte.
    to_networks = as_lite_networks if arch == "compact" else as_networks
    selector = Selector(trial.site, to_networks(trial.models))
    outcomes = list(predict_captures(selector, survey, filter(swept, held_out)))
    used = (old for old, new in zip(given.captures, survey.captures, strict=True) if swept(new) or boxed(new))
    provenance = {
        "validation": score(outcomes, survey.sweeps),
        "trained_on": sorted({mark for capture in used for mark in fingerprints(survey, capture, cameras)}),
    }
    networks = to_networks(final.models)
    site = with_warnings(final.site.model_copy(update=provenance), networks, survey, seed)
    found = aligned.in_own_frames(found, views)
    run = Run(site, final.models, survey.folder, plan.left_out, found, contact_sheet(given, found))
    return run, Validation(selector, survey, outcomes, is_held_out=trial is not final)


def score_run(run: Run, survey: Survey) -> Score | None:
    """The full-precision models on a sample of the survey's swept captures."""
    swept = evenly_spaced(
        [capture for capture in survey.captures if capture.name in survey.sweeps.values], MAX_SCORED
    )
    selector = float_selector(run.site, run.models)
    outcomes = predict_captures(selector, survey, progress(swept, "Scoring"))
    return score(list(outcomes), survey.sweeps)
