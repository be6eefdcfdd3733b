"""How long decisions from the latest frames stay valid, or why no decision can be made."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence

from beamvis.bundle.site import Site
from beamvis.errors import FrameError
from beamvis.vision.camera_frame import check_frame
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.policy.lease_length import LeaseLength
from beamvis_edge.logs import describe_failure
from beamvis_edge.v1 import beam_service_pb2 as pb

log = logging.getLogger(__name__)


class FrameLease:
    """The lease of all the links that share a `FrameSearch`. Only a new frame renews it."""

    def __init__(self, links: Sequence[str], site: Site, set_lease_s: float | None) -> None:
        self._links = ", ".join(links)
        self._site = site
        self.length = LeaseLength(set_lease_s, len(links))
        self.frame_s: float | None = None
        """When the oldest of the frames in use was decoded; `None` while no frames can be used."""
        self.reason: pb.Reason = pb.REASON_NO_FRAME
        """Why no frames can be used, while `frame_s` is `None`."""
        self.trouble = ""
        """The latest problem, worded to follow the link's name in the log."""
        self.misfits: dict[str, str] = {}
        """For each camera whose frames do not fit the survey, a sentence that says why."""
        self.lease_s = self.length.shortest_s
        self.expiry_s = math.inf
        """When to call `expire`, unless a frame renews the lease first."""
        self._troubles_logged: set[object] = set()

    def change_bundle(self, site: Site) -> None:
        """Switch to a new bundle. New codebooks end the lease, since they renumber the beams."""
        if site.codebooks != self._site.codebooks:
            self._withdraw(pb.REASON_NO_FRAME)
        self._site = site
        self._troubles_logged.clear()
        self.length.forget_model()

    def usable(self, shots: Mapping[str, Shot], now_s: float) -> dict[str, Shot]:
        """Return the shots that are less than a lease old, and whose size fits the survey."""
        lease_s = self.length.lease_s
        live = {name: shot for name, shot in shots.items() if now_s < shot.time_s + lease_s([name])}
        fitting = {name: shot for name, shot in live.items() if self._fits(name, shot)}
        if live and not fitting:
            self._withdraw(pb.REASON_BAD_FRAME, until_s=now_s + lease_s(live))
        return fitting

    def renew(self, searched: Mapping[str, Shot], live: Collection[str], now_s: float) -> None:
        """Start a new lease from the `searched` frames, unless decisions come too slowly for any lease.

        `live` names all the cameras with usable frames, since the quickest of them sets the pace.
        """
        if self.length.is_too_slow(live):
            self._log_once("pace", f"is not steered: {self.length.explain(live)}")
            self._withdraw(pb.REASON_TOO_SLOW, until_s=now_s + self.length.needed_s(live))
            return
        self.frame_s = min(shot.time_s for shot in searched.values())
        self.reason = pb.REASON_UNSPECIFIED
        self.lease_s = self.length.lease_s(searched)
        self.expiry_s = self.frame_s + self.lease_s

    def fail(self, failure: Exception, now_s: float) -> None:
        self._log_once("failure", f"is not steered: its model failed with {describe_failure(failure)}")
        self.length.forget_model()
        self._withdraw(pb.REASON_MODEL_FAILED, until_s=now_s + self.length.longest_s)

    def expire(self, model_is_busy: bool, now_s: float) -> None:
        if model_is_busy:  # A frame has come, so the camera is not to blame.
            self.trouble = "is not steered: its model takes longer than a lease, or hangs"
            if self.reason == pb.REASON_TOO_SLOW:  # The model was already too slow at the last expiry.
                self._log_once("pace", "is not steered: its model takes far longer than a lease, or hangs")
            self._withdraw(pb.REASON_TOO_SLOW, until_s=now_s + self.length.longest_s)
        else:
            self._withdraw(pb.REASON_NO_FRAME)

    def _withdraw(self, reason: pb.Reason, until_s: float = math.inf) -> None:
        """End the lease. `reason` stands until `until_s`, when `expire` is due again."""
        self.frame_s = None
        self.reason = reason
        self.expiry_s = until_s

    def _fits(self, name: str, shot: Shot) -> bool:
        camera = self._site.cameras[name]
        assert camera, "a link's cameras are among those with frames"
        try:
            check_frame(shot.pixels, name, camera.size)
        except FrameError as error:
            self._log_once((name, shot.pixels.shape), f"cannot use {error}")
            self.misfits[name] = f"Cannot use {error}."
            return False
        self.misfits.pop(name, None)
        return True

    def _log_once(self, kind: object, trouble: str) -> None:
        self.trouble = trouble
        if kind not in self._troubles_logged:
            log.warning("link %s %s", self._links, trouble)
        self._troubles_logged.add(kind)
