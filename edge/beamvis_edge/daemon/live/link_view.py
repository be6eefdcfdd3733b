"""What the page is told of any link, whether it is served or recorded."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from beamvis.prediction import End
from beamvis_edge.daemon.link import Link
from beamvis_edge.logs import FailureLog, describe_failure

SAMPLE_S = 0.2
RATE_SAMPLES = 11  # The frame rate is averaged over these samples, which span 2 s, so that it is steady.


class Status(NamedTuple):
    tone: Literal["good", "waiting", "bad"]
    """The headline's colour. A `waiting` state needs no action unless it lasts."""
    headline: str
    cause: str = ""
    remedy: str = ""


class LinkView(ABC):
    """Describes one link to the page. It runs on the link's event loop, and never changes the link."""

    announces_end = False
    """Whether the page should wait to be told how the process ended, as it does for a recording."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.has_ended = False
        """Whether the work on this link is over, so that its present status is the final one."""
        self._frames: Mapping[str, deque[tuple[float, int]]] = defaultdict(lambda: deque(maxlen=RATE_SAMPLES))
        """For each camera, the recent samples' times and its frame count at each."""

    def sample(self, now_s: float) -> None:
        """Record the link's present state. Call it every `SAMPLE_S`, starting before the page is served."""
        for name, camera in self.link.cameras.items():
            self._frames[name].append((now_s, camera.frames))

    def describe(self, now_s: float) -> dict[str, Any]:
        cameras = [self._describe_camera(name) | self.overlay(name, now_s) for name in self.link.cameras]
        return {
            "name": self.link.name,
            "status": self.status(now_s)._asdict(),
            "agents": [self._describe_agent(end) for end in self.link.offers],
            "cameras": cameras,
            "announces_end": self.announces_end,
            "has_ended": self.has_ended,
            **self.details(now_s),
        }

    @abstractmethod
    def status(self, now_s: float) -> Status: ...

    @abstractmethod
    def details(self, now_s: float) -> dict[str, Any]:
        """The panels that this kind of link has."""

    @abstractmethod
    def overlay(self, camera: str, now_s: float) -> dict[str, Any]:
        """What is drawn on that camera's picture, and said under it."""

    def history(self, now_s: float) -> list[dict[str, Any]]:
        """The last minute's samples for the charts. It is empty if this kind of link has no charts."""
        return []

    def surveyed_picture(self, camera: str) -> bytes | None:
        """A JPEG of the camera's surveyed view, if there is one."""
        return None

    def _describe_camera(self, name: str) -> dict[str, Any]:
        camera = self.link.cameras[name]
        if not camera.shot:
            return {"name": name, "source": camera.name, "size": None, "caption": f"{name}: {camera.fault}"}
        width, height = camera.size
        (then_s, before), (now_s, frames) = self._frames[name][0], self._frames[name][-1]
        rate = (frames - before) / max(now_s - then_s, SAMPLE_S)
        caption = f"{name}: {width} x {height}, {rate:.0f} frames a second"
        return {"name": name, "source": camera.name, "size": (width, height), "caption": caption}

    def _describe_agent(self, end: End) -> str:
        agent = self.link.agents.get(end)
        if not agent or agent.confirmed is None:
            refusal = self.link.refusals.get(end)
            return f"{end}: its agent was refused, since {refusal}" if refusal else f"{end}: no agent"
        beam = agent.applied_beam
        state = "free, so it sweeps by itself" if beam is None else f"locked to beam {beam}"
        return f"{end}: {agent.fault or state} (agent {agent.name})"


class IsolatedView:
    """Keeps a failure of one link's view from the daemon, and from the other links on the page."""

    def __init__(self, view: LinkView) -> None:
        self._view = view
        self._failures = FailureLog(f"the live view cannot show link {view.link.name}")
        self._sampling_failure = ""
        """The error that prevented the latest sample, if any. Older samples must not pass for the present."""

    def sample(self, now_s: float) -> None:
        try:
            self._view.sample(now_s)
            self._sampling_failure = ""
        except Exception as failure:
            self._failures.add(failure)
            self._sampling_failure = describe_failure(failure)

    def describe(self, now_s: float) -> dict[str, Any]:
        if self._sampling_failure:
            return self._describe_unknown(self._sampling_failure)
        try:
            description = self._view.describe(now_s)
            # One NaN would make the browser reject every link's state.
            json.dumps(description, allow_nan=False)
            return description
        except Exception as failure:
            self._failures.add(failure)
            return self._describe_unknown(describe_failure(failure))

    def _describe_unknown(self, cause: str) -> dict[str, Any]:
        status = Status("bad", "State unknown", f"Showing it raised {cause}.", "The link itself goes on.")
        return {"name": self._view.link.name, "status": status._asdict(), "agents": [], "cameras": []}
