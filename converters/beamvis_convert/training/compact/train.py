"""Training both stages of `compact`."""

from collections.abc import Mapping, Sequence

import keras

from beamvis.errors import SurveyError
from beamvis.prediction import End
from beamvis.survey import Capture
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Centres, Region, Sightings, detector_name, displaced, place
from beamvis.vision.compact.pipeline import CompactPipeline
from beamvis.vision.network import PREDICTOR
from beamvis.vision.view.aligner import AlignedFrame
from beamvis_convert.progress import progress, tell_left_out
from beamvis_convert.training.compact.architecture import make_layout
from beamvis_convert.training.compact.detector import for_window, train_detector
from beamvis_convert.training.compact.motion import measure_motion
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.predictor import train_predictor
from beamvis_convert.training.compact.regions import plan_regions
from beamvis_convert.training.compact.surroundings import with_surroundings
from beamvis_convert.training.compact.targets import Targets, prepare_targets
from beamvis_convert.training.networks import as_lite_network, as_lite_networks
from beamvis_convert.training.plan import MIN_CAPTURES, Trained, TrainingPlan
from beamvis_convert.training.run_index import RADIO_NOT_FOUND

SEARCHES = 2  # The second search has windows that reach a little past all that the first found.

Heads = dict[tuple[str, End], tuple[keras.Model, int]]
"""For a camera and a radio: the trained network, and the number of that radio's head."""
Found = Mapping[str, Sightings]
"""By the name of a swept capture: its boxes' centres or, from a camera without boxes, what stage 1 saw."""
Located = list[tuple[Capture, Centres]]


def train_compact(plan: TrainingPlan) -> tuple[Trained, Trained]:
    """Models that owe nothing to the held-out captures; and the same with windows and stage 2 from all."""
    captures = plan.survey.captures
    plan_regions(plan, captures, {})  # This call refuses a radio that is boxed only in held-out captures.
    heads = _train_detectors(plan)
    found_in_training = _find_radios(plan, plan.training, heads, {})
    found = _find_radios(plan, captures, heads, found_in_training)

    regions = plan_regions(plan, captures, found)
    detectors = _detectors(heads, regions)
    regions = [
        with_surroundings(plan, region, as_lite_network(detectors[detector_name(number)]), found)
        if region.window
        else region
        for number, region in enumerate(regions)
    ]
    located = _locate(captures, regions, found)
    _check_located(plan, located)
    targets = prepare_targets(plan.survey, Positions(regions, located))
    final = _with_predictor(plan, targets, detectors, "Stage 2")
    # If a station turns, single frames are declined anyway, so there is nothing to validate.
    if len(plan.training) == len(captures) or targets.turning:
        return final, final

    regions = plan_regions(plan, plan.training, found_in_training)
    if not (located := _locate(plan.training, regions, found_in_training)):
        raise SurveyError(
            f"{plan.survey.folder}: every radio is boxed or found only in the captures that are held out for "
            "validation; box more captures, in several groups"
        )
    targets = prepare_targets(plan.survey, Positions(regions, located))
    detectors = _detectors(heads, regions)
    return _with_predictor(plan.to_validate(), targets, detectors, "Stage 2, to validate"), final


def _train_detectors(plan: TrainingPlan) -> Heads:
    regions = plan_regions(plan, plan.training, {})
    heads: Heads = {}
    for camera in plan.cameras:
        if searched := [region for region in regions if region.camera == camera and region.window]:
            network = train_detector(plan, searched)
            heads |= {(camera, region.device): (network, head) for head, region in enumerate(searched)}
    return heads


def _detectors(heads: Heads, regions: Sequence[Region]) -> dict[str, keras.Model]:
    return {
        detector_name(number): for_window(*heads[region.camera, region.device], region.window)
        for number, region in enumerate(regions)
        if region.window
    }


def _find_radios(plan: TrainingPlan, captures: Sequence[Capture], heads: Heads, known: Found) -> Found:
    """Adds to what is `known`, for each swept capture in which some radio has not been seen yet."""
    sizes = {name: camera.size for name, camera in plan.cameras.items() if camera}
    swept = [capture for capture in captures if capture.name in plan.survey.sweeps.values]
    found = dict(known)
    for _ in range(SEARCHES):
        regions = plan_regions(plan, captures, found)
        networks = as_lite_networks(_detectors(heads, regions))
        pipeline = CompactPipeline(make_layout(regions, surveyed=[], tolerance=1), sizes, networks)
        if not (wanting := [capture for capture in swept if pipeline.unseen(found.get(capture.name, {}))]):
            break
        for capture in progress(wanting, "Locating the radios"):
            frames = plan.survey.frames(capture, [name for name in sizes if name not in capture.boxes])
            aligned = {name: AlignedFrame(CameraFrame(frame)) for name, frame in frames.items()}
            _, seen = pipeline.find_in_frames(aligned, earlier=None)
            drawn = {name: {end: [box] for end, box in own.items()} for name, own in capture.boxes.items()}
            _, boxed = pipeline.find_in_boxes(drawn)
            found[capture.name] = {**seen, **boxed}
    return found


def _locate(captures: Sequence[Capture], regions: list[Region], found: Found) -> Located:
    """The swept captures that show every radio. Even a fixed one must show, or it may have been elsewhere."""
    devices = {region.device for region in regions}
    located = []
    for capture in captures:
        sightings = found.get(capture.name, {})
        centres = place(regions, sightings)
        shown = {device for _, device in centres.keys() & sightings.keys()}
        if shown == devices and not displaced(regions, sightings):
            located.append((capture, centres))
    return located


def _check_located(plan: TrainingPlan, located: Located) -> None:
    names = [capture.name for capture in plan.survey.captures]
    cameras = plan.cameras.keys()
    usable = {c.name for c in plan.survey.captures if cameras & (c.images.keys() | c.boxes.keys())}
    missing = (usable & plan.survey.sweeps.values.keys()) - {capture.name for capture, _ in located}
    why = "a radio is hidden, has a look-alike or stands somewhere new. If it is in plain view, box it there."
    tell_left_out(why, missing, names)
    plan.left_out.update(dict.fromkeys(sorted(missing), RADIO_NOT_FOUND))
    if len(located) < MIN_CAPTURES:
        raise SurveyError(
            f"{plan.survey.folder}: expected at least {MIN_CAPTURES} swept captures in which every radio is "
            f"boxed or found, and there are {len(located)}; box more captures, or record more"
        )


def _with_predictor(
    plan: TrainingPlan, targets: Targets, detectors: Mapping[str, keras.Model], title: str
) -> Trained:
    predictor = train_predictor(plan, targets, title)
    learned = {
        "paths": predictor.paths,
        "pattern": predictor.pattern,
        "edge_steps": predictor.edge_steps,
        "motion": measure_motion(targets.positions),
        "turning": targets.turning,
        "profiles_db": targets.profiles_db,
        "delays_ms": targets.delays_ms,
    }
    site = plan.site(targets.positions.layout()).model_copy(update=learned)
    return Trained(site, {**detectors, PREDICTOR: predictor.model})
