"""A station with several ways for its traffic. It asks `Handover` whenever one of its links has news."""

import asyncio
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from beamvis.handover import Handover, Watched
from beamvis.prediction import Condition
from beamvis_edge.daemon.policy.switching import Switching
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import StationSettings
from beamvis_edge.daemon.watchers import Watchers
from beamvis_edge.messages import microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb

LEASE_S = 0.5  # A way's lease outlasts four lost reports from an agent, and is about as long as a blockage.
IDLE_S = 0.05  # A way is chosen this often even without news, since a link may have fallen silent.


@dataclass(eq=False)
class Router:
    """An agent that moves the traffic."""

    info: pb.RouterInfo = field(default_factory=pb.RouterInfo)
    stamp_us: int = 0
    heard_s: float = -math.inf
    """When the message with `stamp_us` arrived."""


class FurtherLink(NamedTuple):
    """A link after the station's first. It counts as faded while a real fade would go unnoticed."""

    link: ServingLink

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        return (
            self.link.condition(now_s, ahead_s) if self.link.is_watched(now_s) else Condition(is_faded=True)
        )


class Station:
    """Chooses the way for one station's traffic, and leases it to route agents. It runs on the event loop."""

    def __init__(self, name: str, settings: StationSettings, links: Mapping[str, ServingLink]) -> None:
        self.name, self.settings = name, settings
        self.routers: list[Router] = []
        self.watchers = Watchers()
        self.switching = Switching(settings.ways, settings.switch_ms / 1000)
        self._links = {link: links[link] for link in settings.links}
        first, *further = settings.links
        watched: dict[str, Watched] = {
            first: links[first],
            **{one: FurtherLink(links[one]) for one in further},
        }
        self._handover = Handover(watched, settings.backup, settings.switch_ms / 1000)
        self._expiry_s = -math.inf
        self._has_news = asyncio.Event()
        for link in self._links.values():
            link.news_listeners.append(self._has_news.set)

    async def keep_choosing(self) -> None:
        while True:
            self._has_news.clear()
            self._choose(time.monotonic())
            timer = asyncio.get_running_loop().call_later(IDLE_S, self._has_news.set)
            await self._has_news.wait()
            timer.cancel()

    def choice(self, router: Router | None = None) -> pb.Choice:
        """The choice with its lease as of now, for `router` or, if that is `None`, a watcher."""
        switching, now_s = self.switching, time.monotonic()
        choice = pb.Choice(
            station=self.name, sequence=switching.switches, way=switching.way, cause=switching.cause
        )
        if now_s < self._expiry_s:
            choice.lease.stamp_us = router.stamp_us if router else 0
            choice.lease.valid_for_us = microseconds(self._expiry_s - (router.heard_s if router else now_s))
        return choice

    def info(self) -> pb.StationInfo:
        switching = self.switching
        return pb.StationInfo(
            choice=self.choice(),
            ways=[
                pb.WayInfo(name=way, is_backup=way == self.settings.backup, chosen_s=chosen_s)
                for way, chosen_s in switching.seconds.items()
            ],
            routers=[router.info for router in self.routers],
            fades=switching.fades,
            avoided_fades=switching.avoided_fades,
        )

    def _choose(self, now_s: float) -> None:
        """Choose the way. A link gets no lease if it has faded, or if a fade would go unnoticed."""
        before = self.switching.way, self.switching.cause, now_s < self._expiry_s
        way = self._handover.choose(now_s)
        self.switching.hear(way, self._handover.conditions[self.settings.links[0]], now_s)
        link = self._links.get(way)
        is_leased = not link or (link.is_watched(now_s) and not self._handover.conditions[way].is_faded)
        self._expiry_s = now_s + LEASE_S if is_leased else -math.inf
        if (way, self.switching.cause, is_leased) != before:
            self.watchers.wake()
