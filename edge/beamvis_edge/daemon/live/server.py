"""The live view's routes. Their threads ask the event loop, which alone may touch a link."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent import futures
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path

from beamvis.images import as_jpeg
from beamvis.local_page import NOT_FOUND, Reply, Request, Route, json_reply, serve_page
from beamvis_edge.address import split_address
from beamvis_edge.daemon.live.link_view import SAMPLE_S, IsolatedView, LinkView
from beamvis_edge.lifetime import background, idle_worker

PICTURE_WIDTH_PX = 1000
LOOP_TIMEOUT_S = 2.0  # the page has given up by then


@asynccontextmanager
async def serve_view(address: str, views: Sequence[LinkView]) -> AsyncIterator[str]:
    """Gives the page's URL."""
    loop = asyncio.get_running_loop()
    by_name = {view.link.name: view for view in views}
    cameras = {camera.name: camera for view in views for camera in view.link.cameras.values()}
    isolated = [IsolatedView(view) for view in views]
    encoder = idle_worker("view")
    one_at_a_time = threading.Lock()  # however many look, they hold one of a camera's slots

    def ask_loop(question: Callable[[float], object]) -> Reply:
        async def ask() -> object:
            return question(time.monotonic())

        try:
            return json_reply(asyncio.run_coroutine_threadsafe(ask(), loop).result(LOOP_TIMEOUT_S))
        except futures.TimeoutError:
            return Reply(b"The daemon is stuck.", status=HTTPStatus.SERVICE_UNAVAILABLE)

    def state(_: Request) -> Reply:
        return ask_loop(lambda now_s: [view.describe(now_s) for view in isolated])

    def history(request: Request) -> Reply:
        view = by_name.get(request.values.get("link", ""))
        return ask_loop(view.history) if view else NOT_FOUND

    def picture(request: Request) -> Reply:
        camera = cameras.get(request.values.get("source", ""))
        with one_at_a_time:
            if not (camera and (shot := camera.shot)):
                return NOT_FOUND
            return Reply(encoder.submit(as_jpeg, shot.pixels, PICTURE_WIDTH_PX).result(), "image/jpeg")

    def surveyed(request: Request) -> Reply:
        view = by_name.get(request.values.get("link", ""))
        jpeg = view.surveyed_picture(request.values.get("camera", "")) if view else None
        return Reply(jpeg, "image/jpeg") if jpeg else NOT_FOUND

    def sample_all() -> None:
        now_s = time.monotonic()
        for view in isolated:
            view.sample(now_s)

    async def keep_sampling() -> None:
        while True:
            await asyncio.sleep(SAMPLE_S)
            sample_all()

    sample_all()
    routes = [
        Route("GET", "/state", state),
        Route("GET", "/history", history),
        Route("GET", "/picture", picture),
        Route("GET", "/surveyed", surveyed),
    ]
    with serve_page(Path(__file__).parent / "page", routes, *split_address(address)) as url:
        async with background(keep_sampling()):
            yield url
