"""Time a frame's work on one thread: a tracked step, a camera that has moved, and raw 1080p frames.

TEST is a timed survey with SNR. MOVED is one whose camera has been turned, such as hall/bumped.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from beamvis import BeamSelector, BeamTracker
from beamvis.console import PATH
from beamvis.images import Frame
from beamvis.prediction import Pair
from beamvis.selector import Selector
from beamvis.survey import Survey
from disturbances import in_format
from timing import Calls, compare

FRAMES = 600  # This is half a minute of the hall, which has several blockages.
RAW_FRAMES, RAW_SIZE = 100, (1920, 1080)
ROUNDS = 5
DELAY_S = 0.1

Levels = Mapping[Pair, float]


class Link:
    """A tracker, and radios whose levels are given at each step."""

    def __init__(self, selector: Selector) -> None:
        self._tracker = BeamTracker(selector)
        self._pair = selector.site.pairs[0]

    def step_with_probes(self, frame: Frame, levels_db: Levels, now_s: float) -> None:
        tracker = self._tracker
        tracker.see(frame, now_s - DELAY_S)
        while probes := tracker.probes(now_s):
            tracker.hear({probe.pair: levels_db[probe.pair] for probe in probes}, now_s)
        if not tracker.predict(now_s).best:
            tracker.hear(levels_db, now_s, swept=True)
        tracker.blockage(now_s)

    def step_with_stock_radios(self, frame: Frame, levels_db: Levels, now_s: float) -> None:
        tracker = self._tracker
        tracker.see(frame, now_s - DELAY_S)
        tracker.hear_signal(self._pair, levels_db[self._pair], now_s)
        if best := tracker.predict(now_s).best:
            self._pair = best.pair
        else:
            self._pair = max(levels_db, key=levels_db.__getitem__)
            tracker.hear_signal(self._pair, levels_db[self._pair], now_s, swept=True)
        tracker.blockage(now_s)


def first_frames(survey: Survey, count: int) -> list[Frame]:
    return [survey.frame(capture, survey.cameras[0]) for capture in survey.captures[:count]]


def time_tracking(selector: BeamSelector, survey: Survey) -> None:
    captures, frames = survey.captures[:FRAMES], first_frames(survey, FRAMES)
    sweeps = survey.sweeps
    levels = [dict(zip(sweeps.pairs, sweeps.values[one.name].tolist(), strict=True)) for one in captures]
    moments = list(zip(frames, levels, (capture.time_s or 0 for capture in captures), strict=True))

    def steps(step: Callable[[Frame, Levels, float], None]) -> Calls:
        """Each round steps the clock back, at which the tracker starts afresh."""
        return [partial(step, *moment) for moment in moments]

    jpegs = [np.fromfile(capture.images[survey.cameras[0]], np.uint8) for capture in captures]
    unwarned = Selector(selector.site.model_copy(update={"warnings": None}), selector.networks)
    trials: dict[str, Calls] = {
        "decoding the frame": [partial(cv2.imdecode, jpeg, cv2.IMREAD_COLOR) for jpeg in jpegs],
        "a step, with radios that probe": steps(Link(selector).step_with_probes),
        "a step, with stock radios": steps(Link(selector).step_with_stock_radios),
        "with probes, and no warnings": steps(Link(unwarned).step_with_probes),
    }
    compare(trials, ROUNDS)


def time_moved_camera(selector: Selector, in_place: Survey, moved: Survey) -> None:
    trials: dict[str, Calls] = {
        name: [partial(selector.predict, frame) for frame in first_frames(survey, FRAMES)]
        for name, survey in (("predict, camera in place", in_place), ("predict, camera moved", moved))
    }
    compare(trials, ROUNDS)


def time_raw_frames(bundle: Path, survey: Survey) -> None:
    enlarged = (np.asarray(cv2.resize(one, RAW_SIZE), np.uint8) for one in first_frames(survey, RAW_FRAMES))
    frames = [in_format(frame, "nv12") for frame in enlarged]
    for_bgr, for_nv12 = BeamSelector(bundle), BeamSelector(bundle, color="nv12")

    def convert_and_predict(frame: Frame) -> None:
        for_bgr.predict(np.asarray(cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12), np.uint8))

    trials: dict[str, Calls] = {
        "convert 1080p NV12, and predict": [partial(convert_and_predict, frame) for frame in frames],
        "predict on 1080p NV12": [partial(for_nv12.predict, frame) for frame in frames],
    }
    compare(trials, ROUNDS)


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("test", type=PATH)
@click.argument("moved", type=PATH)
def main(bundle: Path, test: Path, moved: Path) -> None:
    cv2.setNumThreads(1)
    selector, survey = BeamSelector(bundle), Survey.load(test)
    time_tracking(selector, survey)
    time_moved_camera(selector, survey, Survey.load(moved))
    time_raw_frames(bundle, survey)


if __name__ == "__main__":
    main()
