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
LOOP_TIMEOUT_S = 2.0  # By this time the page already shows that the daemon does not answer.
LONG_POLL_S = 20.0  # A request for the final state is held this long, so a closed page soon frees its thread.
LAST_REPLY_S = 0.2  # The threads that hold such requests get this long to reply before the process exits.


@asynccontextmanager
async def serve_view(address: str, views: Sequence[LinkView]) -> AsyncIterator[str]:
    """Serve the live view during the block, and yield its URL."""
    loop = asyncio.get_running_loop()
    by_name = {view.link.name: view for view in views}
    cameras = {camera.name: camera for view in views for camera in view.link.cameras.values()}
    isolated = [IsolatedView(view) for view in views]
    encoder = idle_worker("view")
    # A frame holds a slot of its camera's shared memory, so all the pages together may hold only one.
    one_at_a_time = threading.Lock()
    final_state: futures.Future[object] = futures.Future()

    def ask_loop(question: Callable[[float], object]) -> Reply:
        async def ask() -> object:
            return question(time.monotonic())

        try:
            return json_reply(asyncio.run_coroutine_threadsafe(ask(), loop).result(LOOP_TIMEOUT_S))
        except futures.TimeoutError:
            return Reply(b"The daemon is stuck.", status=HTTPStatus.SERVICE_UNAVAILABLE)

    def describe_all(now_s: float) -> object:
        return [view.describe(now_s) for view in isolated]

    def state(_: Request) -> Reply:
        return ask_loop(describe_all)

    def ending(_: Request) -> Reply:
        """A long poll for the final state. It reaches even a hidden tab, which asks for nothing else."""
        try:
            return json_reply(final_state.result(LONG_POLL_S))
        except futures.TimeoutError:
            return json_reply(None)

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
        Route("GET", "/ending", ending),
        Route("GET", "/history", history),
        Route("GET", "/picture", picture),
        Route("GET", "/surveyed", surveyed),
    ]
    with serve_page(Path(__file__).parent / "page", routes, *split_address(address)) as url:
        try:
            async with background(keep_sampling()):
                yield url
        finally:
            if any(view.has_ended for view in views):
                final_state.set_result(describe_all(time.monotonic()))
                await asyncio.sleep(LAST_REPLY_S)
