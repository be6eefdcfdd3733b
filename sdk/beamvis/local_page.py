"""Serving a page on loopback that no other site's page can read or write through. It needs aiohttp."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from beamvis.errors import BeamvisError
from beamvis.loopback import is_loopback_host

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    own, headers = f"http://{request.host}", request.headers
    # Another site's name can be made to resolve to loopback, and its pages would then count as this origin.
    named_rightly = is_loopback_host(request.url.host or "")
    from_here = headers.get("Origin", own) == own and headers.get("Sec-Fetch-Site", "none") in (
        "none",
        "same-origin",
    )
    if not (named_rightly and (from_here or (request.method, request.path) == ("GET", "/"))):
        raise web.HTTPForbidden(text="This page answers only itself, on loopback.")
    try:
        response = await handler(request)
    except (BeamvisError, OSError) as error:
        response = web.Response(status=400, text=str(error))
    response.headers.update(HEADERS)
    return response


@asynccontextmanager
async def serve_page(
    folder: Path, routes: Iterable[web.RouteDef], host: str, port: int
) -> AsyncIterator[str]:
    """Serves `page.html` and `page.js` from `folder` beside the routes, and gives the page's URL."""

    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(folder / (request.path[1:] or "page.html"))

    app = web.Application(middlewares=[_guard])
    app.add_routes([web.get("/", file), web.get("/page.js", file), *routes])
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=0.2)).setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as failure:
            raise BeamvisError(f"cannot serve a page on port {port}: {failure.strerror}") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
