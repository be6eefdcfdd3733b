"""Training both stages of `paper`."""

from collections.abc import Sequence
from dataclasses import replace

from beamvis.errors import SurveyError
from beamvis.vision.network import PREDICTOR
from beamvis.vision.paper.layout import DETECTOR, Grid, PaperLayout
from beamvis_convert.training.networks import as_network
from beamvis_convert.training.paper.convolutional import fully_convolutional
from beamvis_convert.training.paper.detector import score_detector, train_detector
from beamvis_convert.training.paper.heads import as_logits
from beamvis_convert.training.paper.predictor import bit_maps, train_predictor
from beamvis_convert.training.paper.thresholds import plan_layout
from beamvis_convert.training.plan import MIN_CAPTURES, Trained, TrainingPlan

GRID = Grid()


def train_paper(plan: TrainingPlan) -> tuple[Trained, Trained]:
    """Models that owe nothing to the held-out captures; and the same with thresholds and stage 2 from all."""
    sizes = {name: camera.size for name, camera in plan.cameras.items() if camera}
    swept = [
        c for c in plan.survey.captures if c.name in plan.survey.sweeps.values and c.images.keys() & sizes
    ]
    training = {capture.name for capture in plan.training}
    trial = [at for at, capture in enumerate(swept) if capture.name in training]
    framed = {name for capture in plan.training for name in capture.images}
    if not framed >= plan.cameras.keys() or len(swept) < MIN_CAPTURES or not trial:
        raise SurveyError(
            f"{plan.survey.folder}: paper needs frames from every camera, and {MIN_CAPTURES} captures with "
            f"a frame and a sweep; found {len(swept)}. Train compact, which can learn from boxes"
        )
    classifier = train_detector(plan, GRID)
    whole = as_network(fully_convolutional(classifier, GRID))
    figures = score_detector(
        plan, [c for c in plan.survey.captures if c.name not in training], GRID, classifier, whole
    )
    layout = plan_layout(plan.survey, sizes, GRID, whole, needs_every_camera=False)
    cells = bit_maps(plan, swept, layout, classifier, whole)

    def finish(plan: TrainingPlan, rows: Sequence[int], layout: PaperLayout, title: str) -> Trained:
        detector = fully_convolutional(as_logits(classifier, layout.floor), GRID)
        predictor = train_predictor(plan, [swept[at] for at in rows], cells[list(rows)], layout, title)
        return Trained(plan.site(layout, figures), {DETECTOR: detector, PREDICTOR: predictor})

    final = finish(plan, range(len(swept)), layout, "Stage 2")
    if len(trial) == len(swept):
        return final, final
    without_held_out = replace(plan.survey, captures=plan.training)
    trial_layout = plan_layout(without_held_out, sizes, GRID, whole, needs_every_camera=False)
    return finish(plan.to_validate(), trial, trial_layout, "Stage 2, to validate"), final
