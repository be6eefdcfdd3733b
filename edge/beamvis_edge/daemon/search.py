"""Searching each new frame once, for radios and people, on behalf of all the links that it serves."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from beamvis.scene.scene import Scene
from beamvis.vision.observer import Observation
from beamvis.vision.people.sharing import SharedWalkers
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.frame_lease import FrameLease
from beamvis_edge.daemon.settings import LinkSettings

Shots = Mapping[str, Shot]
"""One frame from each of several cameras, by camera name."""


class SearchResult(NamedTuple):
    observation: Observation
    shots: Shots
    taken_s: float


class FrameSearch:
    """Feeds the cameras' frames to the model, and keeps the scene and the lease that its links share.

    It runs on the event loop. The model runs on a thread until it has proved quick enough for the loop.
    """

    def __init__(
        self, links: Sequence[str], settings: LinkSettings, model: Model, cameras: Mapping[str, Camera]
    ) -> None:
        """`links` names the links that share this search, and `settings` are those of any one of them."""
        self.links = links
        self.settings = settings
        self.model = model
        self.cameras = cameras
        self.scene = Scene(model.selector)
        self._shared: Mapping[str, SharedWalkers] = {}
        self.lease = FrameLease(links, model.selector.site, settings.set_lease_s)
        self.listeners: list[Callable[[float], None]] = []
        """Called whenever the lease is renewed or withdrawn. All are given the same time."""
        self._searched_s: dict[str, float] = {}
        """The time of each camera's last frame that was searched."""
        self._is_due = False
        self._searching: asyncio.Task[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        for camera in cameras.values():
            camera.listeners.append(self._on_frame)
        self._request_widths()

    def change_model(self, model: Model) -> None:
        self.model = model
        self.scene = Scene(model.selector)
        self.scene.share_people(self._shared)
        self.lease.change_bundle(model.selector.site)
        self._request_widths()

    def share_people(self, shared: Mapping[str, SharedWalkers]) -> None:
        """Share the people found with other searches, by camera name. Call it before the first frame."""
        self._shared = shared
        self.scene.share_people(shared)

    def _request_widths(self) -> None:
        """Tell each camera the least width that the model needs, so that it may decode smaller frames."""
        site = self.model.selector.site
        for name, camera in self.cameras.items():
            surveyed = site.cameras[name]
            assert surveyed, "a link's cameras are among those with frames"
            camera.least_widths[self] = site.layout.least_width(name, surveyed.size)

    def _fail(self, failure: Exception) -> None:
        """End these links' lease because the model raised an error, as an accelerator may."""
        self.lease.fail(failure, time.monotonic())
        self._notify_links()

    def _on_frame(self) -> None:
        """Schedule a search after any frames already queued, so that a busy daemon takes only the newest."""
        for name, camera in self.cameras.items():
            if camera.shot:
                self.lease.length.hear_frame(name, camera.shot.time_s)
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._search_newest)

    def _search_newest(self) -> None:
        self._is_due = False
        if self._searching:
            return
        shots = {name: camera.shot for name, camera in self.cameras.items() if camera.shot}
        live = self.lease.usable(shots, time.monotonic())
        if not live:
            self._notify_links()
        elif not (batches := self._new_batches(live)):
            return
        elif self.lease.length.model_is_quick:
            self._apply_results(*self._search(self.scene, batches), live)
        else:
            self._searching = asyncio.create_task(self._search_on_a_thread(batches, live))

    def _new_batches(self, live: Shots) -> list[Shots]:
        """Group the frames that have not been searched yet into the model's inputs.

        A `compact` model takes each camera's frame alone. A `paper` model takes simultaneous frames together.
        """
        new = {name: shot for name, shot in live.items() if shot.time_s != self._searched_s.get(name)}
        self._searched_s |= {name: shot.time_s for name, shot in new.items()}
        if not new or self.model.selector.site.layout.arch == "compact":
            return [{name: shot} for name, shot in new.items()]
        oldest_s = max(shot.time_s for shot in live.values()) - self.settings.max_skew_ms / 1000
        return [{name: shot for name, shot in live.items() if shot.time_s >= oldest_s}]

    async def _search_on_a_thread(self, batches: list[Shots], live: Shots) -> None:
        scene = self.scene
        try:
            outcome, duration_s = await asyncio.to_thread(self._search, scene, batches)
        finally:
            self._searching = None
        if scene is self.scene:
            self._apply_results(outcome, duration_s, live)
        if any(camera.shot is not live.get(name) for name, camera in self.cameras.items()):
            self._search_newest()

    def _search(self, scene: Scene, batches: list[Shots]) -> tuple[list[SearchResult] | Exception, float]:
        """Run the model on each batch. Return the results or the error, and the time that it took."""
        started_s = time.monotonic()
        outcome: list[SearchResult] | Exception
        try:
            outcome = [self._look(scene, shots) for shots in batches]
        except Exception as failure:
            # A traceback would keep the frames alive, and with them the camera's memory slots.
            outcome = failure.with_traceback(None)
        return outcome, time.monotonic() - started_s

    def _look(self, scene: Scene, shots: Shots) -> SearchResult:
        taken_s = min(shot.time_s - self._delay_s(name) for name, shot in shots.items())
        observation = scene.look({name: shot.pixels for name, shot in shots.items()}, taken_s)
        for name, shot in shots.items():
            if shot.reduction > 1:
                observation = observation.enlarged(name, shot.reduction)
        return SearchResult(observation, shots, taken_s)

    def _delay_s(self, camera: str) -> float:
        """How late the camera's frames are: as the settings say, or else as training measured."""
        set_ms = self.settings.cameras[camera].delay_ms
        found_ms = max(self.model.selector.site.delays_ms.get(camera, 0), 0)
        return (found_ms if set_ms is None else set_ms) / 1000

    def _apply_results(self, outcome: list[SearchResult] | Exception, duration_s: float, live: Shots) -> None:
        """Update the scene with a search's results, and renew the lease."""
        if isinstance(outcome, Exception):
            self._fail(outcome)
            return
        length = self.lease.length
        length.hear_search(duration_s, is_whole=any(seen.observation.cameras for seen in outcome))
        usable = [seen for seen in outcome if not self._another_may_see(seen, live)]
        try:
            for observation, shots, taken_s in usable:
                expiry_s = min(shot.time_s for shot in shots.values()) + length.lease_s(shots)
                self.scene.see(observation, taken_s, serves_s=expiry_s - taken_s)
        except Exception as failure:
            self._fail(failure)
            return
        if searched := {name: shot for seen in usable for name, shot in seen.shots.items()}:
            self.lease.renew(searched, live, time.monotonic())
            self._notify_links()

    def _another_may_see(self, seen: SearchResult, live: Shots) -> bool:
        """Whether to ignore a result that shows no radios, because another camera's frames do show them.

        A `paper` model keeps no tracks, so a blind camera would otherwise end the other camera's decision.
        """
        selector = self.model.selector
        if selector.site.layout.arch == "compact" or len(seen.shots) == len(live):
            return False
        is_blind = selector.pipeline.reason_to_decline(seen.observation.findings) is not None
        return is_blind and bool(self.scene.at(time.monotonic()).placements)

    def _expire(self) -> None:
        self.lease.expire(model_is_busy=self._searching is not None, now_s=time.monotonic())
        self._notify_links()

    def _notify_links(self) -> None:
        """Set the timer for the lease's expiry, and tell the links that the lease has changed."""
        now_s = time.monotonic()
        if self._expiry:
            self._expiry.cancel()
        if self.lease.expiry_s < math.inf:
            self._expiry = asyncio.get_running_loop().call_later(self.lease.expiry_s - now_s, self._expire)
        for listener in self.listeners:
            listener(now_s)
