"""Training both stages of `compact`."""

from collections.abc import Mapping, Sequence

import keras

from beamvis.errors import SurveyError
from beamvis.prediction import End
from beamvis.survey import Capture
from beamvis.vision.compact.layout import Centres, Region, detector_name, unambiguous
from beamvis.vision.compact.pipeline import CompactPipeline
from beamvis.vision.network import PREDICTOR
from beamvis.vision.view import ViewCheck
from beamvis_convert.progress import progress, tell
from beamvis_convert.training.compact.architecture import make_layout
from beamvis_convert.training.compact.detector import for_window, train_detector
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.predictor import train_predictor
from beamvis_convert.training.compact.regions import plan_regions
from beamvis_convert.training.fitting import as_network
from beamvis_convert.training.plan import MIN_CAPTURES, Trained, TrainingPlan

Heads = dict[tuple[str, End], tuple[keras.Model, int]]
"""For a camera and a radio: the trained network, and the number of that radio's head."""


def train_compact(plan: TrainingPlan) -> tuple[Trained, Trained]:
    """Models that owe nothing to the held-out captures; and the same with windows and stage 2 from all."""
    final_regions = plan_regions(plan, plan.survey.captures)
    trial_regions = plan_regions(plan, plan.training)
    heads: Heads = {}
    for camera in plan.cameras:
        if searched := [region for region in trial_regions if region.camera == camera and region.window]:
            network = train_detector(plan, searched)
            heads |= {(camera, region.device): (network, head) for head, region in enumerate(searched)}

    final_detectors = _detectors(heads, final_regions)
    located = _locate(plan, plan.survey.captures, final_regions, final_detectors)
    _check_located(plan, len(located))
    positions = Positions(final_regions, located)
    predictor = train_predictor(plan, positions, "Stage 2")
    final = Trained(plan.site(positions.layout()), {**final_detectors, PREDICTOR: predictor})
    if len(plan.training) == len(plan.survey.captures):
        return final, final

    trial_detectors = _detectors(heads, trial_regions)
    if not (located := _locate(plan, plan.training, trial_regions, trial_detectors)):
        raise SurveyError(
            f"{plan.survey.folder}: every radio is boxed or found only in the captures that are held out for "
            "validation; box more captures, in several groups"
        )
    positions = Positions(trial_regions, located)
    predictor = train_predictor(plan, positions, "Stage 2, to validate")
    return Trained(plan.site(positions.layout()), {**trial_detectors, PREDICTOR: predictor}), final


def _detectors(heads: Heads, regions: Sequence[Region]) -> dict[str, keras.Model]:
    return {
        detector_name(number): for_window(*heads[region.camera, region.device], region.window)
        for number, region in enumerate(regions)
        if region.window
    }


def _check_located(plan: TrainingPlan, count: int) -> None:
    swept = sum(capture.name in plan.survey.sweeps.values for capture in plan.survey.captures)
    if count < swept:
        tell(
            f"{swept - count} of {swept} swept captures are left out, since a radio is neither boxed nor "
            "found in them. If the radios stand somewhere new there, box a few of those captures."
        )
    if count < MIN_CAPTURES:
        raise SurveyError(
            f"{plan.survey.folder}: expected at least {MIN_CAPTURES} swept captures in which every radio is "
            f"boxed or found, and there are {count}; box more captures, or record more"
        )


def _locate(
    plan: TrainingPlan,
    captures: Sequence[Capture],
    regions: list[Region],
    detectors: Mapping[str, keras.Model],
) -> list[tuple[Capture, Centres]]:
    """The swept captures that show every radio, with positions from boxes or else from stage 1."""
    cameras = {name: camera for name, camera in plan.cameras.items() if camera}
    views = {name: ViewCheck(camera.view) for name, camera in cameras.items()}
    pipeline = CompactPipeline(
        make_layout(regions, surveyed=[], tolerance=1),
        {name: camera.size for name, camera in cameras.items()},
        {name: as_network(model) for name, model in detectors.items()},
    )
    located: list[tuple[Capture, Centres]] = []
    swept = [capture for capture in captures if capture.name in plan.survey.sweeps.values]
    for capture in progress(swept, "Locating the radios"):
        frames = plan.survey.frames(capture, [name for name in cameras if name not in capture.boxes])
        unmoved = {name: frame for name, frame in frames.items() if views[name].matches(frame)}
        _, found = pipeline.find_in_frames(unmoved, rgb=False)
        _, boxed = pipeline.find_in_boxes(capture.boxes)
        centres = unambiguous({**found, **boxed})
        if {device for _, device in centres} == {region.device for region in regions}:
            located.append((capture, centres))
    return located
