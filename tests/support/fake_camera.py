"""A motion JPEG camera on loopback, with a login."""

import base64
import hashlib
import struct
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np

from beamvis.images import as_jpeg

FPS, PASSWORD = 30, "hünter2@x"
NOISE = as_jpeg(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8), 64)


def with_comment(picture, comment):
    return picture[:2] + b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment + picture[2:]


def taken_s(picture):
    return struct.unpack_from("d", picture, 6)[0]


def stamp_since_boot(taken_s):
    """As an ESP32 writes it, on a clock that has another origin than this machine's."""
    return f"{taken_s + 1234:.6f}"


class Handler(BaseHTTPRequestHandler):
    """Sends each client every picture from its request on, however far behind that falls."""

    def do_GET(self):
        camera = self.server
        if not self._is_welcome():
            self.send_response(401)
            self.send_header("WWW-Authenticate", camera.challenge)
            return self.end_headers()
        camera.requests += 1
        if camera.whole_answer is not None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(camera.whole_answer)))
            self.end_headers()
            return self.wfile.write(camera.whole_answer)
        if not camera.clients.acquire(blocking=False):
            return self.send_error(503)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        with suppress(OSError):
            self._stream(camera)
        return camera.clients.release()

    def _stream(self, camera):
        time.sleep(next(camera.start_delays_s, 0))
        due_s = time.monotonic()
        while camera.flowing.wait():
            time.sleep(max(due_s - time.monotonic(), 0))
            picture = camera.spoil(with_comment(camera.picture, struct.pack("d", due_s)))
            stamp = f"X-Timestamp: {camera.stamp(due_s)}\r\n".encode() if camera.stamp else b""
            part = b"--next\r\nContent-Length: %d\r\n%b\r\n%b\r\n" % (len(picture), stamp, picture)
            for piece in np.array_split(np.frombuffer(part, np.uint8), camera.pieces):
                time.sleep(1 / camera.fps / camera.carried / camera.pieces)
                self.wfile.write(piece.tobytes())
            camera.sent += 1
            due_s += 1 / camera.fps

    def _is_welcome(self):
        scheme, _, answer = self.headers.get("Authorization", "").partition(" ")
        if self.server.challenge.startswith("Basic"):
            return answer == base64.b64encode(f"cam:{PASSWORD}".encode()).decode()
        if scheme != "Digest":
            return False

        def digest(*parts):
            return hashlib.sha256(":".join(parts).encode()).hexdigest()

        given = parse_keqv_list(parse_http_list(answer))
        middle = (given[key] for key in ("nonce", "nc", "cnonce", "qop"))
        return given["response"] == digest(digest("cam", "a", PASSWORD), *middle, digest("GET", "/video"))

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as camera:
        camera.picture, camera.spoil, camera.challenge = NOISE, bytes, 'Basic realm="a"'
        camera.fps, camera.carried, camera.pieces = FPS, 100, 1
        camera.flowing, camera.clients = threading.Event(), threading.Semaphore(99)
        camera.flowing.set()
        camera.start_delays_s = iter([])
        camera.stamp, camera.whole_answer, camera.requests = None, None, 0
        camera.sent = 0
        url = f"http://127.0.0.1:{camera.server_port}/video"
        camera.settings = {"source": url, "username": "cam", "password": PASSWORD}
        camera.table = f"{{ source = '{url}', username = 'cam', password = '{PASSWORD}' }}"
        threading.Thread(target=camera.serve_forever, args=[0.02], daemon=True).start()
        yield camera
        camera.shutdown()
