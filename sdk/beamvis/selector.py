"""From frames to beams."""

import os
import threading
from collections.abc import Mapping
from time import perf_counter

import numpy as np

from beamvis.bundle.archive import SAMPLE_TOLERANCE, Bundle
from beamvis.bundle.runtime import LiteNetwork
from beamvis.bundle.site import Site
from beamvis.edges import is_at_edge
from beamvis.errors import BeamvisError, BundleError
from beamvis.pair_grid import PairGrid
from beamvis.prediction import Candidate, Prediction, Reason
from beamvis.ranking import PairScores, Ranker
from beamvis.vision.camera_frame import Color, check_color
from beamvis.vision.network import PREDICTOR, Network
from beamvis.vision.observer import Frames, GivenBoxes, Observation, Observer


class Selector:
    """Chooses beams for a site with any networks: a bundle's, or the Keras models that they must match."""

    def __init__(
        self, site: Site, networks: Mapping[str, Network], top_k: int = 5, color: Color = "bgr"
    ) -> None:
        _check_count("top_k", top_k)
        self.site = site
        self.cameras = tuple(site.cameras)
        """The names of the cameras that the site was surveyed with."""
        self.pipeline = site.pipeline(networks)
        self.observer = Observer(site.cameras, self.pipeline, check_color(color))
        self._predictor = networks[PREDICTOR]
        self.grid = PairGrid(site.pairs)
        self.ranker = Ranker(site.pairs, site.codebooks, top_k)
        self._lock = threading.Lock()  # an interpreter serves one thread at a time

    def predict(self, frame: Frames, *, current: Candidate | None = None) -> Prediction:
        """Choose beams from a uint8 frame in the selector's `color`, or from one or more by camera name.

        A frame may have any resolution, and be squeezed into another shape, if it shows the surveyed view.
        `current`, the candidate in use, stays first through a near tie, so that the beam does not flap.
        """
        return self.choose(self.observer.observe(self.observer.check_frames(frame)), current=current)

    def predict_from_boxes(self, boxes: GivenBoxes, *, current: Candidate | None = None) -> Prediction:
        """Choose beams from your own detector's `{camera: {device: (x0, y0, x1, y1)}}`.

        Boxes are in the pixels of the survey's frames. Without a frame, a moved camera goes unnoticed.
        A radio may have a list of boxes; one frame cannot tell which of several it is.
        """
        return self.choose(self.observe_boxes(boxes), current=current)

    def observe(self, frame: Frames) -> Observation:
        """The first half of `predict`, and nearly all of its time: find the radios.

        If the bundle warns of blockages, the result has a thumbnail too, for a tracker to find people in.
        """
        warnings = self.site.warnings
        return self.observer.observe(
            self.observer.check_frames(frame), warnings.view.camera if warnings else None
        )

    def observe_boxes(self, boxes: GivenBoxes) -> Observation:
        """The first half of `predict_from_boxes`."""
        return self.observer.observe_boxes(boxes)

    def choose(self, observation: Observation, *, current: Candidate | None = None) -> Prediction:
        """The second half of `predict`: rank the beams for one of this bundle's observations, or decline."""
        in_use = self.number_of(current)
        started_s = perf_counter()
        reason = self.pipeline.reason_to_decline(observation.findings)
        if reason is Reason.NOT_SEEN and observation.moved_cameras:
            reason = Reason.VIEW_CHANGED
        candidates: tuple[Candidate, ...] = ()
        if not reason:
            pair_scores = self.expect(observation.findings)
            if self._is_uncertain(observation.findings, pair_scores):
                reason = Reason.UNCERTAIN
            else:
                candidates = self.ranker.rank(pair_scores, self.ranker.choose(pair_scores, in_use))
        stage2_ms = (perf_counter() - started_s) * 1e3
        timing_ms = {"checks": observation.checks_ms, "stage1": observation.stage1_ms, "stage2": stage2_ms}
        timing_ms["total"] = sum(timing_ms.values())
        unseen = () if reason is Reason.VIEW_CHANGED else self.pipeline.unseen(observation.findings)
        return Prediction(candidates, reason, observation.detections, timing_ms, unseen, observation.offsets)

    def expect(self, findings: object) -> PairScores:
        """Stage 2 alone, whether or not it can be trusted with these findings."""
        inputs = self.pipeline.encode(findings)
        with self._lock:
            outputs = self._predictor(inputs)
        if meaning := self.site.paths:
            paths = meaning.read(outputs, self.grid, self.site.pattern)
            levels_db = paths.pair_levels_db(self.grid)
            return PairScores(
                levels_db * meaning.logits_per_db, levels_db if meaning.has_snr else None, paths=paths
            )
        return self.site.snr.read(outputs) if self.site.snr else PairScores(outputs.ravel(), None)

    def _is_uncertain(self, findings: object, pair_scores: PairScores) -> bool:
        """One frame cannot show which way a station faces, nor on which side of a shadow's edge it stands."""
        site = self.site
        if pair_scores.is_uncertain or site.turning:
            return True
        if not isinstance(findings, Mapping):
            return False
        return is_at_edge(
            self.expect, site.regions, site.edge_steps, findings, int(pair_scores.logits.argmax())
        )

    def number_of(self, current: Candidate | None) -> int | None:
        """A caller's candidate, by its place among the site's pairs, if it has one."""
        if not (current is None or isinstance(current, Candidate)):
            raise BeamvisError(f"expected a Candidate or None for current, found {current!r}")
        return self.ranker.numbers.get(current.pair) if current else None


class BeamSelector(Selector):
    """Chooses beams with a bundle. Each call stands alone, and it is safe from many threads.

    top_k: the most candidates in a prediction.
    threads: for each network. One is the fastest for `compact`.
    color: the frames' pixel format, in OpenCV's layouts. "bgr" and "rgb" are (height, width, 3), and a fourth
        channel is ignored; "grey" is (height, width); "nv12" and "i420" are (height * 3 / 2, width); "yuyv"
        is (height, width, 2).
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
        """How far each network was from its known answers, as a fraction of their range."""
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
