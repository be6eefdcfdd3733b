"""Serving a page on loopback that no other site's page can read or write through."""

import json
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from beamvis.errors import BeamvisError
from beamvis.loopback import is_loopback_host

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MAX_BODY_BYTES = 2**20
IDLE_TIMEOUT_S = 30
STOP_POLL_S = 0.1


class Request(NamedTuple):
    values: Mapping[str, str]
    """Its query, and the named groups of its route."""
    body: bytes


class Reply(NamedTuple):
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


NOT_FOUND = Reply(b"Not found.", status=HTTPStatus.NOT_FOUND)


class Route(NamedTuple):
    method: str
    path: str
    """A regular expression."""
    answer: Callable[[Request], Reply]
    """Runs on the connection's own thread."""


def json_reply(value: object, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return Reply(json.dumps(value).encode(), "application/json", status)


@contextmanager
def serve_page(folder: Path, routes: Sequence[Route], host: str, port: int) -> Iterator[str]:
    """Serves `folder`, whose page is `index.html`, beside the routes. Gives the page's URL."""
    files = [_file_route(path) for path in folder.iterdir() if path.suffix in CONTENT_TYPES]
    try:
        server = _Server(host, port, [*files, *routes])
    except OSError as failure:
        raise BeamvisError(f"cannot serve a page on port {port}: {failure.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[STOP_POLL_S], daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/"
        finally:
            server.shutdown()


def _file_route(path: Path) -> Route:
    reply = Reply(path.read_bytes(), f"{CONTENT_TYPES[path.suffix]}; charset=utf-8")
    return Route("GET", "/" if path.name == "index.html" else re.escape(f"/{path.name}"), lambda _: reply)


class _Server(ThreadingTCPServer):
    """Not `HTTPServer`, which looks its own name up, and so starts slowly on a board with no DNS."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, routes: Sequence[Route]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.routes = routes
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = IDLE_TIMEOUT_S

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page has gone
            super().handle()

    def do_GET(self) -> None:
        try:
            reply = self._answer()
        except (BeamvisError, OSError, ValueError) as error:
            reply = Reply(str(error).encode(errors="replace"), status=HTTPStatus.BAD_REQUEST)
        self.send_response(reply.status)
        for name, value in HEADERS.items():
            self.send_header(name, value)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_PUT(self) -> None:
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass

    @property
    def _method(self) -> str:
        return "GET" if self.command == "HEAD" else self.command

    def _answer(self) -> Reply:
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            return Reply(b"Too large.", status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        body = self.rfile.read(length)
        if not self._is_welcome(url.path):
            return Reply(b"This page answers only itself, on loopback.", status=HTTPStatus.FORBIDDEN)
        for route in self.server.routes:
            match = re.fullmatch(route.path, url.path)
            if match and route.method == self._method:
                return route.answer(Request(dict(parse_qsl(url.query)) | match.groupdict(), body))
        return NOT_FOUND

    def _is_welcome(self, path: str) -> bool:
        own_origin = f"http://{self.headers.get('Host', '')}"
        # In DNS rebinding, another site's name resolves to loopback, and its pages count as this origin.
        if not is_loopback_host(urlsplit(own_origin).hostname or ""):
            return False
        if (self._method, path) == ("GET", "/"):
            return True  # any page may link to this one
        same_origin = self.headers.get("Origin", own_origin) == own_origin
        return same_origin and self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
