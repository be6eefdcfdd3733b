"""A tracker's whole work for each frame of a survey, as calls to be timed."""

from collections.abc import Callable, Sequence
from functools import partial

from beamvis import BeamSelector, BeamTracker
from beamvis.images import Frame
from beamvis.prediction import Pair
from beamvis.selector import Selector
from beamvis.survey import Survey

HALL_FRAMES = 600  # half a minute, with several blockages

Calls = Sequence[Callable[[], object]]


def without_warnings(selector: BeamSelector) -> Selector:
    return Selector(selector.site.model_copy(update={"warnings": None}), selector.networks)


def tracked_steps(selector: Selector, survey: Survey) -> Calls:
    """Seeing a frame, probing, predicting and warning. Each round of the benchmark steps the clock back."""
    tracker = BeamTracker(selector)

    def step(frames: dict[str, Frame], radio: dict[Pair, float], now_s: float) -> None:
        tracker.see(frames, now_s)
        while probes := tracker.probes(now_s):
            tracker.hear({probe.pair: radio[probe.pair] for probe in probes}, now_s)
        if not tracker.predict(now_s).best:
            tracker.hear(radio, now_s, swept=True)
        tracker.blockage(now_s)

    calls = []
    for capture in survey.captures[:HALL_FRAMES]:
        radio = dict(zip(survey.sweeps.pairs, survey.sweeps.values[capture.name].tolist(), strict=True))
        calls.append(partial(step, survey.frames(capture, selector.cameras), radio, capture.time_s or 0))
    return calls
