"""What the live view shows of a link that is being recorded."""

import math
from typing import Any

from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.live.camera_move import move_panel
from beamvis_edge.daemon.live.link_view import LinkView, Status
from beamvis_edge.recording.folder import RecordingFolder

GRACE_S = 1.5  # A capture may be this overdue before the page says so, since one is skipped now and then.


class RecordingView(LinkView):
    """The link's recorder keeps the public attributes up to date."""

    announces_end = True

    def __init__(self, link: Link, folder: RecordingFolder, wanted: int | None, period_s: float) -> None:
        """`wanted` is the number of captures at which the recording stops, if there is one."""
        super().__init__(link)
        self.obstacle = ""
        """Why the last attempt made no capture. It is empty if that attempt succeeded."""
        self.saved_s = -math.inf
        """When the last capture was saved, on the monotonic clock."""
        self.advice = ""
        """What the survey still needs, or that it has enough."""
        self.failure = ""
        """The error that ended the recording, if one did."""
        self._folder = folder
        self._wanted = wanted
        self._period_s = period_s

    def status(self, now_s: float) -> Status:
        count = f"{self._folder.count} of {self._wanted}" if self._wanted else str(self._folder.count)
        if self.failure:
            return Status("bad", f"Recording failed. Captures: {count}", f"{self.failure}.")
        if self.has_ended:
            where = f"They are in the folder {self._folder.path}."
            return Status("good", f"Recording ended. Captures: {count}", where)
        if now_s < self.saved_s + self._period_s + GRACE_S:
            return Status("good", f"Recording. Captures: {count}", self.advice)
        obstacle = self.obstacle or "waiting for the radios' measurement"
        return Status("bad", f"Not recording. Captures: {count}", f"In the way: {obstacle}.")

    def details(self, now_s: float) -> dict[str, Any]:
        return {}

    def overlay(self, camera: str, now_s: float) -> dict[str, Any]:
        if not (view := self._folder.views.get(camera)):
            return {}
        size = self.link.cameras[camera].size
        return {"move": move_panel(camera, view.offset, size, size, has_picture=view.picture is not None)}

    def surveyed_picture(self, camera: str) -> bytes | None:
        view = self._folder.views.get(camera)
        return view.picture if view else None
