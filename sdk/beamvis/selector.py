"""Choosing beams from the frames of one moment: stage 1 finds the radios, and stage 2 ranks the pairs."""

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
        """What training learned about the site. `site.delays_ms` has each camera's delay, if it was found."""
        self.cameras = tuple(site.cameras)
        """The names of the cameras that the site was surveyed with."""
        self.pipeline = site.pipeline(networks)
        """For the package's own use: the `compact` or `paper` pipeline that the bundle holds."""
        self.observer = Observer(site.cameras, self.pipeline, check_color(color))
        """For the package's own use: it checks and aligns frames, and runs stage 1."""
        self._predictor = networks[PREDICTOR]
        self.grid = PairGrid(site.pairs)
        """For the package's own use: the beam pairs as a table of tx beams by rx beams."""
        self.ranker = Ranker(site.pairs, site.codebooks, top_k)
        """For the package's own use: it turns stage 2's scores into candidates."""
        self._lock = threading.Lock()  # A TFLite interpreter serves one thread at a time.

    def predict(self, frame: Frames, *, current: Candidate | None = None) -> Prediction:
        """Choose beams from the frames of one moment. This is `observe` followed by `choose`.

        Each frame is first aligned with the surveyed view, which undoes a small knock to the camera. With
        several cameras, one that cannot be aligned or sees a look-alike is left out, and the others answer if
        they can.

        Args:
            frame: A uint8 array in the selector's `color`; or `{camera: array}` for any of its cameras. Only
                the pixels that are read get converted. It may have any resolution, and may be squeezed into
                another aspect ratio by a factor of under 1.5. A cropped frame is declined as `VIEW_CHANGED`.
            current: The candidate in use. It stays first while it has at least half the probability of the
                best, so that the beam does not flap.

        Returns:
            Up to `top_k` beam pairs, best first, with detections in the frame's own pixels. If the frames
            cannot be trusted, there are no candidates and `reason` says why. Let the radio sweep then.

        Raises:
            BeamvisError: A frame has the wrong type, shape or aspect ratio; a camera is unknown or was
                surveyed without frames; or `current` is not a `Candidate`.
        """
        return self.choose(self.observer.observe(self.observer.check_frames(frame)), current=current)

    def predict_from_boxes(self, boxes: GivenBoxes, *, current: Candidate | None = None) -> Prediction:
        """Choose beams from your own detector's boxes, by stage 2 of `compact` alone.

        Without a frame, it cannot notice that a camera has moved.

        Args:
            boxes: `{camera: {device: (x0, y0, x1, y1)}}` in the pixels of the survey's frames, where a device
                is "tx" or "rx". A radio may have a list of boxes, but one moment cannot tell which is the
                radio.
            current: The candidate in use, as for `predict`.

        Returns:
            A prediction, as from `predict`. It has no offsets.

        Raises:
            BeamvisError: A camera, device or box is not valid; the bundle is `paper`, which needs frames; or
                `current` is not a `Candidate`.
        """
        return self.choose(self.observe_boxes(boxes), current=current)

    def observe(self, frame: Frames) -> Observation:
        """Find the radios. This is the first half of `predict`, and takes nearly all of its time.

        Args:
            frame: A frame, or frames by camera name, as for `predict`.

        Returns:
            An observation for `choose`, or for the `see` of any number of trackers. It holds no pixels,
            except for a thumbnail in which to find people if the bundle warns of blockages.

        Raises:
            BeamvisError: A frame or a camera's name is not valid, as for `predict`.
        """
        warnings = self.site.warnings
        return self.observer.observe(
            self.observer.check_frames(frame), warnings.view.camera if warnings else None
        )

    def observe_boxes(self, boxes: GivenBoxes) -> Observation:
        """Make an observation from your own detector's boxes. This is the first half of `predict_from_boxes`.

        Args:
            boxes: `{camera: {device: (x0, y0, x1, y1)}}`, as for `predict_from_boxes`.

        Returns:
            An observation for `choose` or a tracker. Each of its detections has a score of 1.

        Raises:
            BeamvisError: A camera, device or box is not valid, or the bundle is `paper`.
        """
        return self.observer.observe_boxes(boxes)

    def choose(self, observation: Observation, *, current: Candidate | None = None) -> Prediction:
        """Rank the beams for an observation, or decline. This is the second half of `predict`.

        Args:
            observation: The result of `observe` or `observe_boxes`, from a selector with the same bundle.
            current: The candidate in use, as for `predict`.

        Returns:
            A prediction, as from `predict`. Its `timing_ms` includes the time that the observation took.

        Raises:
            BeamvisError: `current` is not a `Candidate`.
        """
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
        """For the package's own use: run stage 2, without checking that it can be trusted.

        Args:
            findings: The `findings` of an observation.

        Returns:
            A logit for each of `site.pairs` and, if the bundle has them, SNRs in dB. Each has shape (pairs,).
        """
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
        """For the package's own use: look up a candidate's pair.

        Args:
            current: A candidate, or `None`.

        Returns:
            Its index in `site.pairs`; or `None` if there is no candidate, or the site lacks its pair.

        Raises:
            BeamvisError: `current` is neither a `Candidate` nor `None`.
        """
        if not (current is None or isinstance(current, Candidate)):
            raise BeamvisError(f"expected a Candidate or None for current, found {current!r}")
        return self.ranker.numbers.get(current.pair) if current else None


class BeamSelector(Selector):
    """Chooses beams from camera frames, with a bundle that was trained for one site.

    Each call stands alone, whereas a `BeamTracker` remembers. A selector is safe from many threads. A forked
    child may use or replace it, whatever its `threads`, if no call was under way at the fork.

    Args:
        bundle: The path of a `.beamvis` file, or a loaded bundle.
        top_k: The most candidates in a prediction.
        threads: The number of threads for each network. One is the fastest for `compact`.
        color: The frames' pixel format, in OpenCV's layouts. "bgr" and "rgb" are (height, width, 3), and a
            fourth channel is ignored. "grey" is (height, width). "nv12" and "i420" are (height * 3 / 2,
            width). "yuyv" is (height, width, 2). YUV is read as BT.601 in its limited range. Train a
            monochrome camera on its own survey, since a bundle that learned a marker by its colour may
            decline every grey frame.
        delegate: The library of an accelerator's TFLite delegate. Without one, the networks run on the CPU.
        delegate_options: That delegate's settings, by name.

    Raises:
        BeamvisError: An argument is not valid; the bundle is missing, damaged or of a later format; no TFLite
            runtime or delegate loads; or it gets the bundle's known answers wrong by over 5% of their range.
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
        """The loaded bundle. `bundle.identity` is the SHA-256 that it was given at export."""
        self.networks = networks = {
            name: LiteNetwork(model, threads, delegate, delegate_options)
            for name, model in self.bundle.models.items()
        }
        """For the package's own use: the bundle's TFLite networks, by name."""
        self.sample_errors = {name: self.bundle.samples[name].error(net) for name, net in networks.items()}
        """By network: its largest error on the bundle's known answers, as a share of their range."""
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
