"""Going through a timed survey once, to find the radios and the people in every frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from beamvis.evaluation.scoring import Outcome
from beamvis.images import Frame
from beamvis.prediction import End
from beamvis.sampling import evenly_spaced
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Region
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.people_observer import PeopleObserver
from beamvis.vision.people.thumbnail import make_thumbnail, thumbnail_size
from beamvis.vision.people.viewpoint import Array
from beamvis.vision.view.aligner import AlignedFrame
from beamvis_convert.progress import progress
from beamvis_convert.training.blockage.view import StudiedFrame, learn_view

MAX_SNAPSHOTS = 400


def study_camera(
    selector: Selector, survey: Survey, camera: str, moving: Sequence[Region], timed: Sequence[Capture]
) -> WatchedView | None:
    """`moving` are the camera's regions of radios that move."""
    surveyed = selector.site.cameras[camera]
    assert surveyed
    zoom = thumbnail_size(surveyed.size)[0] / surveyed.size[0]
    snapshots = []
    framed = [capture for capture in timed if camera in capture.images]
    for capture in progress(evenly_spaced(framed, MAX_SNAPSHOTS), f"Studying people in {camera}"):
        frame = survey.frame(capture, camera)
        findings = selector.observe({camera: frame}).findings
        assert isinstance(findings, Mapping)
        boxes: dict[End, Array] = {}
        for region in moving:
            if len(centres := findings.get((camera, region.device), ())) == 1:
                boxes[region.device] = zoom * (centres[0] + np.outer((-0.5, 0.5), region.radio_size))
        snapshots.append(StudiedFrame(_thumbnail(frame), boxes))
    return learn_view(camera, zoom, snapshots) if snapshots else None


def watch(
    selector: Selector, survey: Survey, views: Sequence[WatchedView], timed: Sequence[Capture]
) -> list[list[Outcome]]:
    """For each view: every capture's outcome, with the walkers that this view shows."""
    people_observers = [PeopleObserver(view, period_s=0) for view in views]
    outcomes: list[list[Outcome]] = [[] for _ in views]
    for capture in progress(timed, "Following people"):
        assert capture.time_s is not None
        frames = survey.frames(capture, selector.site.cameras_with_frames)
        observation = selector.observe(frames)
        prediction = selector.choose(observation)
        for view, people_observer, own in zip(views, people_observers, outcomes, strict=True):
            thumbnail = _thumbnail(frames[view.camera]) if view.camera in frames else None
            watched = people_observer.see(
                replace(observation, thumbnail=thumbnail), capture.time_s - selector.site.delay_s
            )
            own.append(Outcome(capture, prediction, from_frames=True, observation=watched))
    return outcomes


def _thumbnail(frame: Frame) -> Frame:
    """Training's frames are aligned already."""
    aligned = AlignedFrame(CameraFrame(frame))
    return make_thumbnail(aligned, thumbnail_size(aligned.frame.size))
