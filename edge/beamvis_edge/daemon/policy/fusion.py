"""One decision from several cameras, whose frames do not come at the same moment."""

from collections.abc import Mapping
from typing import NamedTuple

from beamvis.prediction import Candidate, Prediction, Reason
from beamvis.selector import Selector
from beamvis_edge.cameras.shot import Shot

ABOUT_THE_PLACE = Reason.OUTSIDE_SURVEY, Reason.UNCERTAIN
"""With these reasons the radios were seen, so another camera's view of them does not help."""


class Fused(NamedTuple):
    prediction: Prediction
    shots: Mapping[str, Shot]
    """The frames that it rests on."""


def fuse(
    selector: Selector, live: Mapping[str, Shot], max_skew_s: float, current: Candidate | None
) -> Fused | None:
    """The answer for each live camera's newest frame; `None` if the present decision should stand."""

    def predict(shots: Mapping[str, Shot]) -> Fused:
        frames = {name: shot.pixels for name, shot in shots.items()}
        return Fused(selector.predict(frames, current=current), shots)

    newest_s = max(shot.time_s for shot in live.values())
    newest = predict({name: shot for name, shot in live.items() if shot.time_s >= newest_s - max_skew_s})
    if len(newest.shots) == len(live):
        return newest

    if not (best := newest.prediction.best):
        another_may_see = current and newest.prediction.reason not in ABOUT_THE_PLACE
        return None if another_may_see else newest
    if current and best.pair == current.pair:
        return newest
    # Cameras that disagree would take turns to move the beam, so the others have a say in every change.
    joint = predict(live)
    if joint_best := joint.prediction.best:
        return newest if joint_best.pair == best.pair else joint
    return joint if joint.prediction.reason in ABOUT_THE_PLACE else newest
