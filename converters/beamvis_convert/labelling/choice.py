"""Choosing the frames that the labelling page lists, and those that it asks the user to box."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.survey import Capture, Survey
from beamvis.survey.reader import BoxesByFrame
from beamvis_convert.training.label_notes import Answers, FrameName
from beamvis_convert.training.run_index import RADIO_NOT_FOUND

SWEEP_BINS = 64  # Neighbouring beam pairs are summed into about so many bins, which still tell places apart.


def frames_to_list(
    survey: Survey,
    answers: Mapping[FrameName, Answers],
    count: int,
    left_out: Mapping[str, str],
    found: BoxesByFrame,
) -> dict[FrameName, bool]:
    """The page's frames in order, each with whether it is suggested.

    The suggested ones come first. Then come the frames that have answers, led by those that training left
    out, whose boxes may be wrong. The other frames that training left out come last.
    """
    suggested = []
    for camera in survey.cameras:
        labelled = {
            name for (name, its_camera), one in answers.items() if its_camera == camera and one.is_labelled
        }
        suggested += [(name, camera) for name in _suggest(survey, camera, labelled, count, left_out, found)]
    frames = [
        (one.name, camera) for camera in survey.cameras for one in survey.captures if camera in one.images
    ]
    others = [frame for frame in frames if frame in answers or frame[0] in left_out]
    others.sort(key=lambda frame: (frame not in answers, frame[0] not in left_out))
    listed = dict.fromkeys(suggested, True)
    for frame in others:
        listed.setdefault(frame, False)
    return listed


def _suggest(
    survey: Survey,
    camera: str,
    labelled: Collection[str],
    count: int,
    left_out: Mapping[str, str],
    found: BoxesByFrame,
) -> list[str]:
    """The names of the captures to box for one camera, so that each pool of captures has `count` labelled.

    If training found boxes, the one pool is the captures that have them. Otherwise the captures in which it
    missed a radio are a first pool, and all the captures are a second.
    """
    captures = [capture for capture in survey.captures if camera in capture.images]
    proposed = [capture for capture in captures if camera in found.get(capture.name, {})]
    missed = [capture for capture in captures if left_out.get(capture.name) == RADIO_NOT_FOUND]
    suggested: list[str] = []
    for pool in [proposed] if proposed else [missed, captures]:
        taken = {capture.name for capture in pool} & {*labelled, *suggested}
        suggested += [capture.name for capture in well_spread(survey, pool, count - len(taken), taken)]
    return suggested


def well_spread(
    survey: Survey, captures: Sequence[Capture], count: int, taken: Collection[str] = ()
) -> list[Capture]:
    """Choose `count` captures by farthest-point sampling over their sweeps and their order.

    Sweeps change with the radios' positions, so the chosen captures cover the site however early the user
    stops. They also keep away from the captures that are named in `taken`.
    """
    if not captures or count < 1:
        return []
    points = _points(survey, captures)
    squares = (points**2).sum(axis=1)
    gaps = np.full(len(captures), np.inf)  # Each capture's squared distance to the nearest taken one.

    def take(at: int) -> None:
        np.minimum(gaps, squares + squares[at] - 2 * points @ points[at], out=gaps)
        gaps[at] = -np.inf

    for at, capture in enumerate(captures):
        if capture.name in taken:
            take(at)
    chosen: list[Capture] = []
    while len(chosen) < count and gaps.max() > -np.inf:
        at = int(gaps.argmax())
        take(at)
        chosen.append(captures[at])
    return chosen


def _points(survey: Survey, captures: Sequence[Capture]) -> NDArray[np.float64]:
    """Each capture's binned sweep, scaled to a total variance of 1, and its place in the list from 0 to 1.

    Shape (captures, bins + 1).
    """
    pairs = len(survey.sweeps.pairs)
    starts = np.arange(0, pairs, max(pairs // SWEEP_BINS, 1))
    sweeps = np.zeros((len(captures), len(starts)))
    for at, capture in enumerate(captures):
        if capture.name in survey.sweeps.values:
            sweeps[at] = np.add.reduceat(np.nan_to_num(survey.sweeps.values[capture.name]), starts)
    scale = float(np.sqrt(sweeps.var(axis=0).sum())) or 1
    return np.column_stack([sweeps / scale, np.linspace(0, 1, len(captures))])
