import base64
import hashlib
import signal
import socket
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamvis.images import as_jpeg
from beamvis_edge.cameras import motion_jpeg
from beamvis_edge.cameras.jpeg_stream import JpegStream
from beamvis_edge.cameras.settings import CameraError, CameraSettings
from outside import until
from rig import link, strike

FPS, PASSWORD = 30, "hünter2@x"
NOISE = as_jpeg(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8), 64)


def with_comment(picture, comment):
    return picture[:2] + b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment + picture[2:]


def taken_s(picture):
    return struct.unpack_from("d", picture, 6)[0]


class Handler(BaseHTTPRequestHandler):
    """Sends each client every picture from its request on, however far behind that falls."""

    def do_GET(self):
        camera = self.server
        if not self._is_welcome():
            self.send_response(401)
            self.send_header("WWW-Authenticate", camera.challenge)
            return self.end_headers()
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
            part = b"--next\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture)
            for piece in np.array_split(np.frombuffer(part, np.uint8), camera.pieces):
                time.sleep(1 / camera.fps / camera.carried / camera.pieces)
                self.wfile.write(piece.tobytes())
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


@pytest.fixture
def camera():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as camera:
        camera.picture, camera.spoil, camera.challenge = NOISE, bytes, 'Basic realm="a"'
        camera.fps, camera.carried, camera.pieces = FPS, 100, 1
        camera.flowing, camera.clients = threading.Event(), threading.Semaphore(99)
        camera.flowing.set()
        camera.start_delays_s = iter([])
        url = f"http://127.0.0.1:{camera.server_port}/video"
        camera.settings = {"source": url, "username": "cam", "password": PASSWORD}
        camera.table = f"{{ source = '{url}', username = 'cam', password = '{PASSWORD}' }}"
        threading.Thread(target=camera.serve_forever, args=[0.02], daemon=True).start()
        yield camera
        camera.shutdown()


def ages_s(camera, seconds, on_picture=lambda count: None):
    ages, end_s = [], time.monotonic() + seconds
    for picture in motion_jpeg.pictures(CameraSettings(**camera.settings)):
        ages.append(time.monotonic() - taken_s(picture))
        on_picture(len(ages))
        if time.monotonic() > end_s:
            break
    return ages


@given(st.integers(1, 4000), st.integers(700, len(NOISE) - 1))
def test_whole_pictures_are_found_in_any_pieces_and_cut_ones_are_not(size, cut):
    with_thumbnail = with_comment(NOISE, NOISE)
    data = b"\r\n--next\r\n\r\n".join([b"", NOISE, NOISE[:cut], with_thumbnail, NOISE])
    stream = JpegStream()
    found = [picture for at in range(0, len(data), size) for picture in stream.feed(data[at : at + size])]
    assert found == [NOISE, with_thumbnail, NOISE]


@pytest.mark.parametrize(
    ("carried", "pieces", "clients"),
    [(0.6, 1, 99), (0.2, 20, 99), (0.6, 20, 1)],
    ids=["a proxy that sends whole pictures", "a far slower network", "one client at a time"],
)
def test_a_slow_network_gives_no_picture_much_over_a_second_old(camera, carried, pieces, clients):
    camera.carried, camera.pieces, camera.clients = carried, pieces, threading.Semaphore(clients)
    assert max(ages_s(camera, 5)) < 1.3  # over one connection, 2 s or more


def test_a_connection_that_is_slow_to_start_does_not_end_the_renewals(camera):
    camera.carried, camera.start_delays_s = 0.6, iter([0, 1])
    assert max(ages_s(camera, 7)[-20:]) < 1.3


def test_a_camera_that_sends_as_fast_as_its_link_allows_is_read(camera):
    camera.fps, camera.carried, camera.pieces = 2.2, 1, 20
    assert len(ages_s(camera, 3)) >= 3


def test_the_backlog_after_a_stall_is_not_used(camera):
    def stall(count):
        if count == 10:
            camera.carried, camera.clients = 1.5, threading.Semaphore(0)
            camera.flowing.clear()
            threading.Timer(1.6, lambda: (camera.clients.release(), camera.flowing.set())).start()

    assert max(ages_s(camera, 3, stall)) < 1.3


def test_a_camera_of_one_frame_a_second_is_read(camera):
    camera.fps = 1
    assert len(ages_s(camera, 3.5)) >= 3


def test_a_sha_256_digest_login_works_and_no_proxy_sees_it(camera, monkeypatch):
    camera.challenge = 'Digest realm="a", nonce="b", qop="auth", algorithm=SHA-256'
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert ages_s(camera, 0)
        camera.settings["password"] = "wrong"
        with pytest.raises(CameraError, match="refused the login"):
            ages_s(camera, 0)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: picture[:-3000], "its pictures are cut short"),
        (lambda _: NOISE, "it repeats one picture"),
    ],
)
def test_a_stuck_camera_is_not_steered_by_even_after_its_restart(rig, camera, frame, spoil, cause):
    camera.picture = as_jpeg(frame, 640)
    daemon, (tx, _) = rig.serve(link(camera=camera.table)), rig.steered()
    camera.spoil = spoil if "short" in cause else lambda _: camera.picture
    tx.assert_released_within_a_lease(time.monotonic())
    released_s = time.monotonic()
    until(lambda: f"is down: {cause}" in daemon.output())
    time.sleep(2)
    assert not tx.calls("steer", released_s)
    camera.spoil = bytes
    until(lambda: tx.locked)


def test_a_healthy_camera_stays_steered_and_what_waited_during_a_pause_is_dropped(rig, camera, frame):
    camera.picture = as_jpeg(frame, 640)
    daemon, (tx, _) = rig.serve(link(camera=camera.table)), rig.steered()
    since_s = time.monotonic()
    time.sleep(2.5)  # past a change of connection
    assert not tx.calls("release", since_s)

    (reader,) = psutil.Process(daemon.pid).children()
    strike(reader, signal.SIGSTOP)
    time.sleep(1.2)
    camera.flowing.clear()  # so that the backlog is all that comes
    time.sleep(0.3)
    resumed_s = strike(reader, signal.SIGCONT)
    time.sleep(0.7)
    assert not tx.calls("steer", resumed_s)
    camera.flowing.set()
    until(lambda: tx.locked)
