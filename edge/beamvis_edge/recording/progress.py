"""How a recording is going, as the live view shows it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from beamvis.errors import FrameError
from beamvis.images import Frame, read_image
from beamvis.sampling import evenly_spaced
from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.live.link_view import LinkView, Status
from beamvis_edge.recording.covered_area import CoveredArea
from beamvis_edge.recording.folder import RecordingFolder

PATIENCE_S = 1.5  # beyond the time between captures. One that is skipped now and then stops nothing
RECALLED = 100  # of a continued survey's frames. Each takes some milliseconds to decode
OFTEN = 3  # captures, as in the report's map


class Progress(LinkView):
    def __init__(self, link: Link, folder: RecordingFolder, wanted: int | None, period_s: float) -> None:
        super().__init__(link)
        self.obstacle = ""
        """Why the last capture was not made, if it was not."""
        self.saved_s = -math.inf
        self.advice = ""
        self._folder = folder
        self._wanted = wanted
        self._period_s = period_s
        self._areas: dict[str, CoveredArea] = {}

    def watch_area(self) -> None:
        """Only a live view needs it. It begins with what the survey had covered before."""
        for camera in self.link.cameras:
            area = self._areas[camera] = CoveredArea()
            for path in evenly_spaced(self._folder.earlier_pictures.get(camera, []), RECALLED):
                with suppress(FrameError):  # training will name a damaged picture
                    area.add(read_image(path))

    def cover(self, frames: Mapping[str, Frame]) -> None:
        """Those of a capture that was saved. It may run on a thread."""
        for camera, area in self._areas.items():
            if camera in frames:
                area.add(frames[camera])

    def status(self, now_s: float) -> Status:
        count = f"{self._folder.count} of {self._wanted}" if self._wanted else str(self._folder.count)
        if now_s < self.saved_s + self._period_s + PATIENCE_S:
            return Status("good", f"Recording. Captures: {count}", self.advice)
        obstacle = self.obstacle or "waiting for the radios' measurement"
        return Status("bad", f"Not recording. Captures: {count}", f"In the way: {obstacle}.")

    def details(self, now_s: float) -> dict[str, Any]:
        return {}

    def overlay(self, camera: str, now_s: float) -> dict[str, Any]:
        counts = self._areas[camera].counts
        cells = {"seldom": (counts > 0) & (counts < OFTEN), "often": counts >= OFTEN}
        covered = {kind: np.argwhere(is_kind).tolist() for kind, is_kind in cells.items()}
        return {"covered": {"shape": counts.shape, **covered}}
