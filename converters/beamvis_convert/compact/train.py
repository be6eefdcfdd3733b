"""Training both stages of `compact`."""

from collections.abc import Mapping

import keras

from beamvis.compact.layout import Centres, Layout, Track, detector_name
from beamvis.compact.pipeline import CompactPipeline
from beamvis.errors import SurveyError
from beamvis.pipeline import PREDICTOR
from beamvis.survey import Capture
from beamvis.view import ViewCheck
from beamvis_convert.compact.detector import train_detectors
from beamvis_convert.compact.positions import Positions
from beamvis_convert.compact.predictor import train_predictor
from beamvis_convert.compact.tracks import plan_tracks
from beamvis_convert.fitting import as_network
from beamvis_convert.job import MIN_CAPTURES, Job, Trained
from beamvis_convert.progress import progress, tell


def train_compact(job: Job) -> tuple[Trained, Trained]:
    """Models that never saw the held-out captures, and the same with stage 2 trained on every capture."""
    tracks = plan_tracks(job)
    detectors: dict[str, keras.Model] = {}
    for camera in job.cameras:
        if own := {detector_name(n): t for n, t in enumerate(tracks) if t.camera == camera and t.window}:
            detectors.update(zip(own, train_detectors(job, list(own.values())), strict=True))

    located = _locate(job, tracks, detectors)
    training = {capture.name for capture in job.training}
    trial = [(capture, centres) for capture, centres in located if capture.name in training]
    if len(located) < MIN_CAPTURES or not trial:
        raise SurveyError(
            f"{job.survey.folder}: expected at least {MIN_CAPTURES} swept captures in which every radio is "
            f"boxed or found, and there are {len(located)}; box more captures, or record more"
        )

    def finish(positions: Positions, title: str) -> Trained:
        site = job.site(positions.layout())
        return Trained(site, {**detectors, PREDICTOR: train_predictor(job, positions, title)})

    final = finish(Positions.of(tracks, located), "Stage 2")
    if len(trial) == len(located):
        return final, final
    return finish(Positions.of(tracks, trial), "Stage 2, to validate"), final


def _locate(
    job: Job, tracks: list[Track], detectors: Mapping[str, keras.Model]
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
    swept = [capture for capture in job.survey.captures if capture.name in job.survey.sweeps.values]
    for capture in progress(swept, "Locating the radios"):
        frames = job.survey.frames(capture, [name for name in cameras if name not in capture.boxes])
        _, found, _ = pipeline.find(
            {name: f for name, f in frames.items() if views[name].holds(f)}, rgb=False
        )
        centres = {**found, **pipeline.read(capture.boxes)[1]}
        if {device for _, device in centres} == {track.device for track in tracks}:
            located.append((capture, centres))
    if missed := len(swept) - len(located):
        tell(
            f"{missed} of {len(swept)} swept captures are left out, since a radio is neither boxed nor found "
            "in them. If the radios stand somewhere new there, box a few of those captures."
        )
    return located
