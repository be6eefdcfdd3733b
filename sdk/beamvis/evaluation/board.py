"""Whether a bundle runs rightly on this machine, and how fast."""

import multiprocessing
import platform
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import cv2
import numpy as np

from beamvis.bundle.archive import Bundle
from beamvis.bundle.runtime import load_runtime
from beamvis.errors import BundleError
from beamvis.images import Frame, decode_image
from beamvis.prediction import NEAR_TIE, Prediction, describe
from beamvis.selector import BeamSelector
from beamvis.tracker import BeamTracker

MIN_CALLS = 20  # Even a slow board makes this many calls, so that their percentiles mean something.
FRAMES_PER_S = 30

T = TypeVar("T")


def describe_machine() -> dict[str, str]:
    """Name this machine's TFLite runtime and its processor."""
    package = import_module(load_runtime().__name__.partition(".")[0])
    listing = path.read_text() if (path := Path("/proc/cpuinfo")).exists() else ""
    names = re.findall(r"^(?:model name|Hardware|Model)\s*: (.+)", listing, re.MULTILINE)
    return {
        "runtime": f"{package.__name__} {package.__version__}, Python {platform.python_version()}",
        "processor": f"{names[-1] if names else platform.processor() or 'unnamed'}, {platform.machine()}",
    }


def example_frames(selector: BeamSelector) -> dict[str, Frame]:
    """The BGR frames of the bundle's own example, by camera. A bundle for boxes alone has none."""
    cameras = selector.bundle.manifest.example.cameras
    return dict(zip(cameras, map(decode_image, selector.bundle.pictures), strict=True))


def example_call(selector: BeamSelector) -> Callable[[], Prediction]:
    """Make a function that predicts the bundle's own example."""
    if frames := example_frames(selector):
        return partial(selector.predict, frames)
    return partial(selector.predict_from_boxes, selector.bundle.manifest.example.boxes)


def tracked_steps_ms(selector: BeamSelector) -> Iterator[float]:
    """Time a tracker's steps without end, in milliseconds.

    The bundle's example is played as a still video, and every probe reads as expected. So these are the steps
    of a link on which nothing goes wrong.
    """
    tracker, frames = BeamTracker(selector), example_frames(selector)
    for now_s in count(step=1 / FRAMES_PER_S):
        started_s = perf_counter()
        tracker.see(frames or selector.observe_boxes(selector.bundle.manifest.example.boxes), now_s)
        while probes := tracker.probes(now_s):
            tracker.hear({probe.pair: probe.snr_db or 0.0 for probe in probes}, now_s)
        tracker.predict(now_s)
        tracker.blockage(now_s)
        yield (perf_counter() - started_s) * 1e3


def repeat_for(seconds: float, call: Callable[[], T]) -> list[T]:
    """Call a function for that many seconds, and at least `MIN_CALLS` times, and collect its results."""
    results: list[T] = []
    end_s = perf_counter() + seconds
    while len(results) < MIN_CALLS or perf_counter() < end_s:
        results.append(call())
    return results


def check_apart(path: Path, delegate: str | None, options: dict[str, str]) -> list[tuple[str, str]]:
    """Run `check` in another process, since a faulty delegate may crash the one that loads it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(check, path, delegate, options).result()
        except BrokenProcessPool:
            culprit = f"the delegate {delegate} crashed; it must be built for" if delegate else "reinstall"
            raise BundleError(f"the check died: {culprit} {describe_machine()['runtime']}") from None


def check(
    path: Path, delegate: str | None = None, options: dict[str, str] | None = None
) -> list[tuple[str, str]]:
    """Replay a bundle's known answers and its example, and give the name and result of each check.

    It raises `BundleError` if this machine gets any of them wrong.
    """
    bundle = Bundle.load(path).facing_ahead()
    selector = BeamSelector(bundle, top_k=100, delegate=delegate, delegate_options=options)
    rows = []
    for name, network in selector.networks.items():
        left = ", ".join(network.operators().undelegated)
        share = f"{left} not delegated" if left else f"all delegated to {delegate or 'XNNPACK'}"
        rows.append(
            (name, f"known answers within {selector.sample_errors[name]:.1%} of their range; {share}")
        )
    prediction, expected = example_call(selector)(), selector.bundle.manifest.example.pair
    best = prediction.best
    if not (
        best
        and any(
            c.pair == expected and c.probability >= NEAR_TIE * best.probability for c in prediction.candidates
        )
    ):
        found = describe(best.pair) if best else prediction.reason
        raise BundleError(f"{path}: expected {describe(expected)} for its example, found {found}")
    return [*rows, ("example", f"{describe(best.pair)}, as at export")]


def bench(
    path: Path, seconds: float, threads: int, delegate: str | None, options: dict[str, str]
) -> dict[str, Any]:
    """Time a bundle's loading, predictions and tracked steps, and read the process's peak memory."""
    import resource  # Windows lacks this module, and the other commands must work there.

    cv2.setNumThreads(threads)
    started = perf_counter()
    selector = BeamSelector(
        Bundle.load(path).facing_ahead(), threads=threads, delegate=delegate, delegate_options=options
    )
    load_ms, call = (perf_counter() - started) * 1e3, example_call(selector)
    first = call().timing_ms
    times = repeat_for(seconds / 2, lambda: list(call().timing_ms.values()))
    steps_ms = repeat_for(seconds / 2, partial(next, tracked_steps_ms(selector)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    middles, tails = np.percentile(times, [50, 99], axis=0).tolist()
    return {
        "load_ms": load_ms,
        "first_call_ms": first["total"],
        "calls": len(times),
        "ms": {
            stage: {"p50": p50, "p99": p99} for stage, p50, p99 in zip(first, middles, tails, strict=True)
        },
        "tracked_step_ms": {"mean": float(np.mean(steps_ms)), "p99": float(np.percentile(steps_ms, 99))},
        "peak_memory_mb": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    }
