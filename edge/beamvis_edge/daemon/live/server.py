"""What the page is told of each link, and its cameras' pictures."""

import asyncio
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import singledispatch
from pathlib import Path
from typing import Any

from beamvis.images import as_jpeg
from beamvis.local_page import NOT_FOUND, Reply, Request, Route, json_reply, serve_page
from beamvis_edge.address import split_address
from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.lifetime import idle_worker
from beamvis_edge.messages import control_name, reason_name
from beamvis_edge.summaries import describe_blockage, describe_tally

PICTURE_WIDTH_PX = 1000


def serve_view(address: str, links: Mapping[str, Link]) -> AbstractContextManager[str]:
    """Call it on the links' event loop."""
    loop = asyncio.get_running_loop()
    encoder = idle_worker("view")
    one_at_a_time = threading.Lock()  # however many look, they hold one of a camera's slots

    async def describe_all() -> dict[str, Any]:
        return {"time_s": time.monotonic(), "links": [describe(link) for link in links.values()]}

    def state(_: Request) -> Reply:
        return json_reply(asyncio.run_coroutine_threadsafe(describe_all(), loop).result())

    def picture(request: Request) -> Reply:
        link = links.get(request.values.get("link", ""))
        camera = link.cameras.get(request.values.get("camera", "")) if link else None
        with one_at_a_time:
            if not (camera and (shot := camera.shot)):
                return NOT_FOUND
            return Reply(encoder.submit(as_jpeg, shot.pixels, PICTURE_WIDTH_PX).result(), "image/jpeg")

    routes = [Route("GET", "/state", state), Route("GET", "/picture", picture)]
    return serve_page(Path(__file__).parent, routes, *split_address(address))


def _describe_any(link: Link) -> dict[str, Any]:
    cameras = [
        {"name": name, "size": camera.shot and camera.shot.pixels.shape[1::-1], "frames": camera.frames}
        for name, camera in link.cameras.items()
    ]
    ends: list[dict[str, Any]] = []
    for end in link.offers:
        agent = link.agents.get(end)
        state = {"agent": agent.name, "beam": agent.applied_beam, "fault": agent.fault} if agent else {}
        ends.append({"end": end, **state})
    return {
        "name": link.name,
        "control": control_name(link.decision.control),
        "cameras": cameras,
        "ends": ends,
    }


describe = singledispatch(_describe_any)


@describe.register
def _describe_serving(link: ServingLink) -> dict[str, Any]:
    site, prediction = link.model.selector.site, link.decider.prediction
    events = link.controller.monitor.events
    return _describe_any(link) | {
        "reason": reason_name(link.decision.reason),
        "prediction": prediction and prediction.as_dict(),
        "latency_ms": prediction and link.latency_s * 1e3,
        "audits": {"good": events["good_audit"], "bad": events["bad_audit"]},
        "blockage": describe_blockage(link.decision.blockage) if link.decision.HasField("blockage") else None,
        "gain": describe_tally(link.tally.message()),
        "areas": {
            name: site.layout.areas(name, camera.size) for name, camera in site.cameras.items() if camera
        },
    }
