"""Self-training: a half-trained detector labels more frames, and then learns from those too.

Twenty boxed frames show few of the ways in which people and posters can look like a marker. Where the
detector is sure of the radio, anything fainter that it also saw is such a look-alike.
"""

from collections.abc import Sequence

from beamvis.sampling import evenly_spaced
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Region
from beamvis.vision.compact.search import RadioSearch
from beamvis.vision.compact.votes import Vote
from beamvis.vision.network import Network
from beamvis.vision.view.aligner import AlignedFrame
from beamvis_convert.progress import progress
from beamvis_convert.training.compact.architecture import VOTING
from beamvis_convert.training.compact.sources import Label
from beamvis_convert.training.plan import TrainingPlan

MAX_FRAMES = 1500
# A region keeps this many frames without a look-alike, and this many with one.
MAX_PLAIN, MAX_MISLEADING = 60, 120
# These thresholds keep even the faintest look-alikes.
KEEN_VOTING = VOTING.model_copy(update={"vote_score": 0.1, "rival_score": 0})


def label_frames(
    plan: TrainingPlan, regions: Sequence[Region], detectors: Sequence[Network]
) -> list[dict[str, Label]]:
    """For each of one camera's regions, labels for some of the training captures that have no boxes."""
    name = regions[0].camera
    camera = plan.cameras[name]
    assert camera
    searches = [
        RadioSearch(region, camera.size, KEEN_VOTING, detector)
        for region, detector in zip(regions, detectors, strict=True)
    ]
    unboxed = evenly_spaced(
        [c for c in plan.training if name in c.images and name not in c.boxes], MAX_FRAMES
    )
    labels: list[dict[str, Label]] = [{} for _ in regions]
    for capture in progress(unboxed, "Finding look-alikes") if unboxed else ():
        frame = AlignedFrame(CameraFrame(plan.survey.frame(capture, name)))
        for search, own in zip(searches, labels, strict=True):
            if label := _label(search.in_window(frame)):
                own[capture.name] = label
    return [_choose(own) for own in labels]


def _label(votes: Sequence[Vote]) -> Label | None:
    if (
        not votes
        or votes[0].score < VOTING.sure_score
        or any(v.score >= VOTING.rival_score for v in votes[1:])
    ):
        return None
    return Label(votes[0].box, [(vote.x, vote.y) for vote in votes[1:]], is_exact=False)


def _choose(labels: dict[str, Label]) -> dict[str, Label]:
    plain = [name for name, label in labels.items() if not label.look_alikes]
    misleading = [name for name, label in labels.items() if label.look_alikes]
    return {
        name: labels[name]
        for name in evenly_spaced(plain, MAX_PLAIN) + evenly_spaced(misleading, MAX_MISLEADING)
    }
