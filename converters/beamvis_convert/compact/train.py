"""Training both stages of `compact`."""

from collections.abc import Mapping, Sequence

import keras

from beamvis.compact.layout import Centres, Layout, Track, detector_name
from beamvis.compact.pipeline import CompactPipeline
from beamvis.errors import SurveyError
from beamvis.pipeline import PREDICTOR
from beamvis.prediction import End
from beamvis.survey import Capture
from beamvis.view import ViewCheck
from beamvis_convert.compact.detector import for_window, train_detector
from beamvis_convert.compact.positions import Positions
from beamvis_convert.compact.predictor import train_predictor
from beamvis_convert.compact.tracks import plan_tracks
from beamvis_convert.fitting import as_network
from beamvis_convert.job import MIN_CAPTURES, Job, Trained
from beamvis_convert.progress import progress, tell

Heads = dict[tuple[str, End], tuple[keras.Model, int]]
"""For a camera and a radio: the trained network, and the number of that radio's head."""


def train_compact(job: Job) -> tuple[Trained, Trained]:
    """Models that owe nothing to the held-out captures; and the same with windows and stage 2 from all."""
    final_tracks = plan_tracks(job, job.survey.captures)
    trial_tracks = plan_tracks(job, job.training)
    heads: Heads = {}
    for camera in job.cameras:
        if watched := [track for track in trial_tracks if track.camera == camera and track.window]:
            network = train_detector(job, watched)
            heads |= {(camera, track.device): (network, head) for head, track in enumerate(watched)}

    final_detectors = _detectors(heads, final_tracks)
    located = _locate(job, job.survey.captures, final_tracks, final_detectors)
    _check_located(job, len(located))
    positions = Positions.of(final_tracks, located)
    predictor = train_predictor(job, positions, "Stage 2")
    final = Trained(job.site(positions.layout()), {**final_detectors, PREDICTOR: predictor})
    if len(job.training) == len(job.survey.captures):
        return final, final

    trial_detectors = _detectors(heads, trial_tracks)
    if not (located := _locate(job, job.training, trial_tracks, trial_detectors)):
        raise SurveyError(
            f"{job.survey.folder}: every radio is boxed or found only in the captures that are held out for "
            "validation; box more captures, in several groups"
        )
    positions = Positions.of(trial_tracks, located)
    predictor = train_predictor(job, positions, "Stage 2, to validate")
    return Trained(job.site(positions.layout()), {**trial_detectors, PREDICTOR: predictor}), final


def _detectors(heads: Heads, tracks: Sequence[Track]) -> dict[str, keras.Model]:
    return {
        detector_name(number): for_window(*heads[track.camera, track.device], track)
        for number, track in enumerate(tracks)
        if track.window
    }


def _check_located(job: Job, count: int) -> None:
    swept = sum(capture.name in job.survey.sweeps.values for capture in job.survey.captures)
    if count < swept:
        tell(
            f"{swept - count} of {swept} swept captures are left out, since a radio is neither boxed nor "
            "found in them. If the radios stand somewhere new there, box a few of those captures."
        )
    if count < MIN_CAPTURES:
        raise SurveyError(
            f"{job.survey.folder}: expected at least {MIN_CAPTURES} swept captures in which every radio is "
            f"boxed or found, and there are {count}; box more captures, or record more"
        )


def _locate(
    job: Job, captures: Sequence[Capture], tracks: list[Track], detectors: Mapping[str, keras.Model]
) -> list[tuple[Capture, Centres]]:
    """The swept captures that show every radio, with positions from boxes or else from stage 1."""
    cameras = {name: camera for name, camera in job.cameras.items() if camera}
    views = {name: ViewCheck(camera.view) for name, camera in cameras.items()}
    pipeline = CompactPipeline(
        Layout(tracks=tracks, surveyed=[], tolerance=1),
        {name: camera.size for name, camera in cameras.items()},
        {name: as_network(model) for name, model in detectors.items()},
    )
    located: list[tuple[Capture, Centres]] = []
    swept = [capture for capture in captures if capture.name in job.survey.sweeps.values]
    for capture in progress(swept, "Locating the radios"):
        frames = job.survey.frames(capture, [name for name in cameras if name not in capture.boxes])
        _, found, _ = pipeline.find(
            {name: f for name, f in frames.items() if views[name].holds(f)}, rgb=False
        )
        centres = {**found, **pipeline.read(capture.boxes)[1]}
        if {device for _, device in centres} == {track.device for track in tracks}:
            located.append((capture, centres))
    return located
