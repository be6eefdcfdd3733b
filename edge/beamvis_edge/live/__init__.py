"""The live view. The page asks for each state and picture, so nothing is done while nobody looks."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from aiohttp import web

from beamvis.images import as_jpeg
from beamvis.local_page import serve_page
from beamvis_edge.config import split_address
from beamvis_edge.lifetime import idle_worker
from beamvis_edge.link import Link
from beamvis_edge.messages import control_name, reason_name

PICTURE_WIDTH_PX = 1000


def serve_view(address: str, links: Mapping[str, Link]) -> AbstractAsyncContextManager[str]:
    encoder, turn = idle_worker("view"), asyncio.Lock()

    async def state(_: web.Request) -> web.Response:
        return web.json_response({"time_s": time.monotonic(), "links": list(map(_describe, links.values()))})

    async def picture(request: web.Request) -> web.Response:
        link = links.get(request.query.get("link", ""))
        camera = link.cameras.get(request.query.get("camera", "")) if link else None
        async with turn:  # however many look, they hold one of a camera's slots
            if not (camera and (shot := camera.shot)):
                raise web.HTTPNotFound
            jpeg = await asyncio.get_running_loop().run_in_executor(
                encoder, as_jpeg, shot.pixels, PICTURE_WIDTH_PX
            )
        return web.Response(body=jpeg, content_type="image/jpeg")

    routes = [web.get("/state", state), web.get("/picture", picture)]
    return serve_page(Path(__file__).parent, routes, *split_address(address))


def _describe(link: Link) -> dict[str, Any]:
    cameras = []
    for name, camera in link.cameras.items():
        site = link.model.selector.site if link.model else None
        areas = site.layout.areas(name, known.size) if site and (known := site.cameras[name]) else []
        size = camera.shot.pixels.shape[1::-1] if camera.shot else None
        cameras.append({"name": name, "size": size, "frames": camera.frames, "areas": areas})
    return {
        "name": link.name,
        "control": control_name(link.decision.control),
        "reason": reason_name(link.decision.reason) if link.model else None,
        "prediction": link.prediction and link.prediction.as_dict(),
        "latency_ms": link.prediction and link.latency_s * 1e3,
        "audits": link.monitor and {kind: link.monitor.events[f"{kind}_audit"] for kind in ("good", "bad")},
        "cameras": cameras,
        "ends": [
            {
                "end": end,
                **(
                    {"agent": s.name, "beam": s.applied_beam, "fault": s.fault}
                    if (s := link.seats.get(end))
                    else {}
                ),
            }
            for end in link.offers
        ],
    }
