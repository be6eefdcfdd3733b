"""From frames to beams."""

import math
import os
import threading
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Literal

import numpy as np

from beamvis.bundle import SAMPLE_TOLERANCE, Bundle
from beamvis.errors import BeamvisError, BundleError, FrameError
from beamvis.images import Frame, check_frame
from beamvis.pipeline import PREDICTOR, Scene
from beamvis.prediction import ENDS, NEAR_TIE, Box, Candidate, End, Prediction, Reason
from beamvis.runtime import Floats, LiteNetwork, Network
from beamvis.site import Site
from beamvis.view import ViewCheck

Color = Literal["bgr", "rgb"]


class Selector:
    """Chooses beams for a site with any networks: a bundle's, or the Keras models that they must match."""

    def __init__(
        self, site: Site, networks: Mapping[str, Network], top_k: int = 5, color: Color = "bgr"
    ) -> None:
        _check_count("top_k", top_k)
        if color not in ("bgr", "rgb"):
            raise BeamvisError(f"expected 'bgr' or 'rgb' for color, found {color!r}")
        self.site = site
        self.cameras = tuple(site.cameras)
        """The names of the cameras that the site was surveyed with."""
        self.seeing = tuple(site.seeing)
        """Those of them that `predict` takes. The others are known by their boxes alone."""
        self._top_k, self._rgb = top_k, color == "rgb"
        self._pipeline, self._predictor = site.pipeline(networks), networks[PREDICTOR]
        self._views = {name: (c.size, ViewCheck(c.view)) for name, c in site.cameras.items() if c}
        self._outputs = {pair: output for output, pair in enumerate(site.pairs)}
        self._weights = [
            [
                None if beam is None else site.codebooks[end].weights[beam]
                for end, beam in zip(ENDS, pair, strict=True)
            ]
            for pair in site.pairs
        ]
        self._lock = threading.Lock()

    def predict(self, frame: Frame | Mapping[str, Frame], *, current: Candidate | None = None) -> Prediction:
        """Choose beams from a uint8 (height, width, 3) frame, or from one or more by camera name.

        Frames may have any resolution with the survey's aspect ratio; a fourth channel is ignored.
        `current`, the candidate in use, stays first through a near tie, so that the beam does not flap.
        """
        started = perf_counter()
        frames = self._check_frames(frame)
        trusted = {name: frame for name, frame in frames.items() if self._views[name][1].holds(frame)}
        with self._lock:
            checked = perf_counter()
            scene = self._pipeline.look(trusted, self._rgb)
            if len(trusted) < len(frames) and scene.features is Reason.NOT_SEEN:
                scene = Scene(scene.detections, Reason.VIEW_CHANGED)
            return self._choose(scene, current, started, checked)

    def predict_from_boxes(
        self, boxes: Mapping[str, Mapping[End, Sequence[float]]], *, current: Candidate | None = None
    ) -> Prediction:
        """Choose beams from your own detector's `{camera: {device: (x0, y0, x1, y1)}}`.

        Boxes are in the pixels of the survey's frames. Without a frame, a moved camera goes unnoticed.
        """
        started = perf_counter()
        if not isinstance(boxes, Mapping) or not all(isinstance(b, Mapping) for b in boxes.values()):
            raise FrameError(f"expected boxes as {{camera: {{device: (x0, y0, x1, y1)}}}}, found {boxes!r}")
        valid = {
            self._check_camera(camera): {device: _check_box(device, box) for device, box in seen.items()}
            for camera, seen in boxes.items()
        }
        with self._lock:
            checked = perf_counter()
            return self._choose(self._pipeline.place(valid), current, started, checked)

    def _check_camera(self, name: str) -> str:
        if name not in self.site.cameras:
            raise FrameError(f"expected a camera among {list(self.cameras)}, found {name!r}")
        return name

    def _check_frames(self, given: Frame | Mapping[str, Frame]) -> dict[str, Frame]:
        if isinstance(given, np.ndarray) or not isinstance(given, Mapping):
            if len(self.cameras) > 1:
                raise FrameError(
                    f"expected frames by camera name, as in {{{self.cameras[0]!r}: frame}}, since the bundle "
                    f"has the cameras {list(self.cameras)}; found {type(given).__name__}"
                )
            given = {self.cameras[0]: given}
        if not given:
            raise FrameError(f"expected a frame from at least one of {list(self.cameras)}, found none")
        for name in given:
            if self._check_camera(name) not in self._views:
                raise FrameError(f"camera {name!r} was surveyed without frames; use predict_from_boxes")
        return {name: check_frame(frame, name, self._views[name][0]) for name, frame in given.items()}

    def _choose(self, scene: Scene, current: Candidate | None, started: float, checked: float) -> Prediction:
        found = perf_counter()
        features = scene.features
        reason = features if isinstance(features, Reason) else None
        candidates = () if isinstance(features, Reason) else self._rank(self._predictor(features), current)
        done = perf_counter()
        timing_ms = {
            "checks": (checked - started) * 1e3,
            "stage1": (found - checked) * 1e3,
            "stage2": (done - found) * 1e3,
            "total": (done - started) * 1e3,
        }
        return Prediction(candidates, reason, scene.detections, timing_ms)

    def _rank(self, logits: Floats, current: Candidate | None) -> tuple[Candidate, ...]:
        logits, best = logits.ravel(), []
        odds = np.exp(logits - logits[logits.argmax()])
        total, remaining = float(odds.sum()), min(self._top_k, len(odds))
        if current is not None:
            if not isinstance(current, Candidate):
                raise BeamvisError(f"expected a Candidate or None for current, found {current!r}")
            kept = self._outputs.get(current.pair)
            if kept is not None and odds[kept] >= NEAR_TIE:
                best.append(self._take(odds, kept, total))
        while len(best) < remaining:  # for a few of many, this beats sorting
            best.append(self._take(odds, int(odds.argmax()), total))
        return tuple(best)

    def _take(self, odds: Floats, output: int, total: float) -> Candidate:
        probability, odds[output] = odds.item(output) / total, -1
        return Candidate(*self.site.pairs[output], probability, *self._weights[output])


class BeamSelector(Selector):
    """Chooses beams with a bundle. It keeps no state between calls, and is safe from many threads.

    top_k: the most candidates in a prediction.
    threads: for each network. One is the fastest for `compact`.
    color: the order of the frames' channels. OpenCV's is "bgr".
    delegate, delegate_options: an accelerator's TFLite delegate library, and its settings.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | Bundle,
        *,
        top_k: int = 5,
        threads: int = 1,
        color: Color = "bgr",
        delegate: str | None = None,
        delegate_options: Mapping[str, str] | None = None,
    ) -> None:
        _check_count("threads", threads)
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
        self.networks = networks = {
            name: LiteNetwork(model, threads, delegate, delegate_options)
            for name, model in self.bundle.models.items()
        }
        self.sample_errors = {name: self.bundle.samples[name].error(net) for name, net in networks.items()}
        """How far each network was from its known answers, as a share of their range."""
        for name, error in self.sample_errors.items():
            if not error <= SAMPLE_TOLERANCE:
                raise BundleError(
                    f"{f'the delegate {delegate}' if delegate else 'the runtime'} computes {name} wrongly: "
                    f"expected its known answers within {SAMPLE_TOLERANCE:.0%}, found them {error:.0%} off"
                )
        super().__init__(self.bundle.manifest.site, networks, top_k, color)


def _check_count(name: str, count: object) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise BeamvisError(f"expected a whole number from 1 for {name}, found {count!r}")


def _check_box(device: End, box: Sequence[float]) -> Box:
    if device not in ENDS:
        raise FrameError(f"expected 'tx' or 'rx' for a device, found {device!r}")
    try:
        x0, y0, x1, y1 = map(float, box)
        if x0 < x1 and y0 < y1 and math.isfinite(x0 + y0 + x1 + y1):
            return x0, y0, x1, y1
    except (TypeError, ValueError):
        pass
    raise FrameError(f"expected (x0, y0, x1, y1) with x0 < x1 and y0 < y1 for {device}, found {box!r}")
