"""A link's present decision: the frames that it may rest on, the model's answer, and when it runs out."""

import logging
import math
from collections import Counter
from collections.abc import Mapping

from beamvis.bundle.site import Site
from beamvis.errors import FrameError
from beamvis.images import check_frame
from beamvis.prediction import Candidate, Prediction
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.policy.fusion import Fused
from beamvis_edge.daemon.policy.lease_length import LeaseLength
from beamvis_edge.messages import reason_code, reason_name
from beamvis_edge.v1 import beam_service_pb2 as pb

Outcome = Fused | Exception | None
"""Of running the model: its answer, its error, or that the present decision should stand."""

log = logging.getLogger(__name__)


class Decider:
    def __init__(self, link: str, site: Site, set_lease_s: float | None) -> None:
        self._link = link
        self._site = site
        self.lease_length = LeaseLength(set_lease_s)
        self.prediction: Prediction | None = None
        self.reason: pb.Reason = pb.REASON_NO_FRAME
        self.frame_s: float | None = None
        """When the oldest frame behind the prediction was decoded."""
        self.latency_s = 0.0
        """From that frame to the decision."""
        self.lease_s = self.lease_length.shortest_s
        self.expiry_s = math.inf
        """When to call `expire`, if nothing has been decided since."""
        self.outcomes = Counter[str]()
        """How many decisions had a beam, or each reason for none."""
        self._troubles_logged: set[object] = set()

    @property
    def count(self) -> int:
        return self.outcomes.total()

    @property
    def best(self) -> Candidate | None:
        return self.prediction.best if self.prediction else None

    def change_bundle(self, site: Site) -> None:
        """With other codebooks, the present decision's beam numbers mean nothing."""
        if site.codebooks != self._site.codebooks:
            self._withdraw(pb.REASON_NO_FRAME)
        self._site = site
        self._troubles_logged.clear()
        self.lease_length.forget_model()

    def usable(self, shots: Mapping[str, Shot], now_s: float) -> dict[str, Shot]:
        """Those of the cameras' newest frames that are within a lease, and of the survey's shape."""
        lease_s = self.lease_length.lease_s
        live = {name: shot for name, shot in shots.items() if now_s < shot.time_s + lease_s([name])}
        fitting = {name: shot for name, shot in live.items() if self._fits(name, shot)}
        if live and not fitting:
            self._withdraw(pb.REASON_BAD_FRAME, until_s=now_s + lease_s(live))
        return fitting

    def decide(self, outcome: Outcome, duration_s: float, now_s: float) -> None:
        lease_length = self.lease_length
        if isinstance(outcome, Exception):
            self._log_once(
                "failure", f"is not steered: its model failed with {type(outcome).__name__}: {outcome}"
            )
            lease_length.forget_model()
            self._withdraw(pb.REASON_MODEL_FAILED, until_s=now_s + lease_length.longest_s)
            return
        lease_length.hear_prediction(duration_s, answered=bool(outcome and outcome.prediction.best))
        if not outcome:
            return  # the lease is neither renewed nor ended
        prediction, shots = outcome
        if prediction.best and lease_length.is_too_slow(shots):
            self._log_once("pace", f"is not steered: {lease_length.explain(shots)}")
            self._withdraw(pb.REASON_TOO_SLOW, until_s=now_s + lease_length.needed_s(shots))
            return
        self.prediction = prediction
        self.reason = reason_code(prediction.reason)
        self.frame_s = min(shot.time_s for shot in shots.values())
        self.latency_s = now_s - self.frame_s
        self.lease_s = lease_length.lease_s(shots)
        self.expiry_s = self.frame_s + self.lease_s
        self.outcomes[str(prediction.reason or "BEAM")] += 1

    def expire(self, model_is_busy: bool, now_s: float) -> None:
        if model_is_busy:  # a frame has come, so the camera is not to blame
            if self.reason == pb.REASON_TOO_SLOW:  # and it was busy a whole lease ago
                self._log_once("pace", "is not steered: its model takes far longer than a lease, or hangs")
            self._withdraw(pb.REASON_TOO_SLOW, until_s=now_s + self.lease_length.longest_s)
        else:
            self._withdraw(pb.REASON_NO_FRAME)

    def _withdraw(self, reason: pb.Reason, until_s: float = math.inf) -> None:
        """Decide on no beam. If nothing more has come by `until_s`, the reason is no longer this one."""
        self.prediction = self.frame_s = None
        self.reason = reason
        self.expiry_s = until_s
        self.outcomes[reason_name(reason)] += 1

    def _fits(self, name: str, shot: Shot) -> bool:
        camera = self._site.cameras[name]
        assert camera, "a link's cameras are among those with frames"
        try:
            check_frame(shot.pixels, name, camera.size)
        except FrameError as error:
            self._log_once((name, shot.pixels.shape), f"cannot use {error}")
            return False
        return True

    def _log_once(self, kind: object, trouble: str) -> None:
        if kind not in self._troubles_logged:
            log.warning("link %s %s", self._link, trouble)
        self._troubles_logged.add(kind)
