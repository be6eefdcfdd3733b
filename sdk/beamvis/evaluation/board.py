"""Whether a bundle runs rightly on this machine, and how fast."""

import multiprocessing
import platform
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np

from beamvis.bundle.archive import Bundle
from beamvis.bundle.runtime import load_runtime
from beamvis.errors import BundleError
from beamvis.images import decode_image
from beamvis.prediction import NEAR_TIE, Prediction, describe
from beamvis.selector import BeamSelector

MIN_CALLS = 20


def describe_machine() -> dict[str, str]:
    package = import_module(load_runtime().__name__.partition(".")[0])
    listing = path.read_text() if (path := Path("/proc/cpuinfo")).exists() else ""
    names = re.findall(r"^(?:model name|Hardware|Model)\s*: (.+)", listing, re.MULTILINE)
    return {
        "runtime": f"{package.__name__} {package.__version__}, Python {platform.python_version()}",
        "processor": f"{names[-1] if names else platform.processor() or 'unnamed'}, {platform.machine()}",
    }


def example_call(selector: BeamSelector) -> Callable[[], Prediction]:
    """A call that puts the bundle's own example to the selector."""
    example = selector.bundle.manifest.example
    frames = dict(zip(example.cameras, map(decode_image, selector.bundle.pictures), strict=True))
    return (
        partial(selector.predict, frames) if frames else partial(selector.predict_from_boxes, example.boxes)
    )


def check_apart(path: Path, delegate: str | None, options: dict[str, str]) -> list[tuple[str, str]]:
    """What was checked and how it went. It runs in another process, since a delegate may crash that."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(check, path, delegate, options).result()
        except BrokenProcessPool:
            culprit = f"the delegate {delegate} crashed; it must be built for" if delegate else "reinstall"
            raise BundleError(f"the check died: {culprit} {describe_machine()['runtime']}") from None


def check(
    path: Path, delegate: str | None = None, options: dict[str, str] | None = None
) -> list[tuple[str, str]]:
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
    import resource  # which Windows lacks

    cv2.setNumThreads(threads)
    started = perf_counter()
    selector = BeamSelector(
        Bundle.load(path).facing_ahead(), threads=threads, delegate=delegate, delegate_options=options
    )
    load_ms, call = (perf_counter() - started) * 1e3, example_call(selector)
    first, times, end = call().timing_ms, list[list[float]](), perf_counter() + seconds
    while len(times) < MIN_CALLS or perf_counter() < end:
        times.append(list(call().timing_ms.values()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    middles, tails = np.percentile(times, [50, 99], axis=0).tolist()
    return {
        "load_ms": load_ms,
        "first_call_ms": first["total"],
        "calls": len(times),
        "ms": {
            stage: {"p50": p50, "p99": p99} for stage, p50, p99 in zip(first, middles, tails, strict=True)
        },
        "peak_memory_mb": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    }
