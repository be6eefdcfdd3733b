"""Motion JPEG over HTTP, read so that no old picture is used.

A connection that falls behind is replaced, since a new one starts with the present picture. Without
timestamps every connection is replaced now and then, since a proxy that passes a backlog on evenly looks
like a slower camera.
"""

import math
import queue
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import requests
from requests.auth import AuthBase, HTTPBasicAuth, HTTPDigestAuth
from urllib3.exceptions import HTTPError

from beamvis_edge.cameras.backlog import MAX_BACKLOG_S, Backlog, CameraTiming, TimedPicture
from beamvis_edge.cameras.jpeg_stream import JpegStream
from beamvis_edge.cameras.repeats import RecentPictures
from beamvis_edge.cameras.settings import CameraError, CameraSettings, without_login

RECONNECT_S = 2.0  # If the network carries only 60% of a stream, its backlog reaches 0.8 s in this time.
# After a second connection is refused, as by a camera that serves one client, none is tried for this long.
REFUSED_RETRY_S = 30.0
# These are shorter than the daemon's own time-outs, so that the cause can be told.
FIRST_PICTURE_S, NEXT_PICTURE_S = 12.0, 2.5
TIMEOUT_S, POLL_S = 5.0, 0.05
CHUNK_BYTES = 2**18


class Arrival(NamedTuple):
    connection: "Connection"
    picture: bytes


def pictures(settings: CameraSettings) -> Iterator[bytes]:
    """The newest picture whenever one is wanted, and only those that are whole, new and recent."""
    camera, arrivals = HttpCamera(settings), queue.SimpleQueue[Arrival]()
    current, successor = Connection(camera, arrivals), None
    awake_s = time.monotonic()
    given_up_s, may_overlap_s = awake_s + FIRST_PICTURE_S, -math.inf
    try:
        while True:
            arrived = _drain(arrivals)
            now_s = time.monotonic()
            was_paused, awake_s = now_s - awake_s > MAX_BACKLOG_S, now_s
            if was_paused:  # What the kernel buffered meanwhile is as old as the pause.
                for connection in filter(None, (current, successor)):
                    connection.close()
                current, successor = Connection(camera, arrivals), None
                given_up_s = now_s + NEXT_PICTURE_S

            if successor and successor.has_ended and successor not in arrived:
                may_overlap_s = now_s + REFUSED_RETRY_S if successor.error else now_s
                successor = None
            is_stale = current.backlog.behind_s > MAX_BACKLOG_S
            if is_stale or (successor and (successor in arrived or current.error)):
                current.close()
                current, successor = successor or Connection(camera, arrivals), None
            is_busy = current.backlog.behind_s > MAX_BACKLOG_S / 2
            renewal_s = settings.reconnect_s or (math.inf if current.backlog.has_stamps else RECONNECT_S)
            is_old = now_s > current.opened_s + renewal_s
            if (is_busy or is_old) and not successor and now_s > may_overlap_s:
                successor = Connection(camera, arrivals, is_needed=is_busy)

            if current in arrived:
                given_up_s = now_s + NEXT_PICTURE_S
                yield arrived[current]
            elif current.error or now_s > given_up_s:
                raise CameraError(current.error or camera.trouble)
    finally:
        for connection in filter(None, (current, successor)):
            connection.close()


def _drain(arrivals: "queue.SimpleQueue[Arrival]") -> dict["Connection", bytes]:
    """Each connection's newest picture, after a short wait if there is none."""
    try:
        waiting = [arrivals.get(timeout=POLL_S)]
    except queue.Empty:
        return {}
    waiting += [arrivals.get() for _ in range(arrivals.qsize())]
    return dict(waiting)


class HttpCamera:
    """Where the stream is, and how to log in."""

    def __init__(self, settings: CameraSettings) -> None:
        parts = urlsplit(settings.location)
        self._url = without_login(settings.location)
        self._login = unquote(parts.username or ""), unquote(parts.password or "")
        self._verify: str | bool = str(settings.authority) if settings.authority else True
        self._auth: AuthBase | None = None
        self.trouble = "it sends no motion JPEG"
        """The likeliest reason why no picture comes."""
        self.timing = CameraTiming()
        self.recent = RecentPictures()

    def request(self, session: requests.Session) -> requests.Response:
        session.trust_env = False  # No proxy from the environment may see the login, or delay the pictures.
        response = self._get(session)
        if response.status_code == 401 and not self._auth and any(self._login):
            response.close()
            if "digest" in response.headers.get("WWW-Authenticate", "").lower():
                self._auth = HTTPDigestAuth(*self._login)
            else:
                self._auth = HTTPBasicAuth(*(part.encode() for part in self._login))
            response = self._get(session)
        if response.status_code == 401:
            raise CameraError(
                "it refused the login" if any(self._login) else "it needs a username and password"
            )
        if response.status_code != 200:
            raise CameraError(f"it answered with HTTP status {response.status_code}")
        return response

    def _get(self, session: requests.Session) -> requests.Response:
        plain = {"Accept-Encoding": "identity"}
        return session.get(
            self._url, headers=plain, auth=self._auth, verify=self._verify, stream=True, timeout=TIMEOUT_S
        )


class Connection:
    """One request for the stream. Its own thread reads it, so that decoding never makes a backlog."""

    def __init__(
        self, camera: HttpCamera, arrivals: "queue.SimpleQueue[Arrival]", is_needed: bool = True
    ) -> None:
        """Unless it `is_needed` at once, its first picture is dropped: a camera may greet with an old one."""
        self._camera = camera
        self._arrivals = arrivals
        self._is_needed = is_needed
        self.has_ended = False
        self.opened_s = math.inf
        """When the camera answered."""
        self.error = ""
        self.backlog = Backlog(camera.timing)
        self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _run(self) -> None:
        try:
            with requests.Session() as session, self._camera.request(session) as response:
                self.opened_s = time.monotonic()
                self._pass_on(self._read(response))
        except CameraError as error:
            self.error = str(error)
        except requests.exceptions.SSLError:
            self.error = "it has no certificate for that name from a known `authority`"
        # Only the type is told, since the text may quote the source's password.
        except (OSError, ValueError, HTTPError) as failure:
            self.error = f"it gave no usable answer ({type(failure).__name__}); check its source"
        finally:
            self.has_ended = True

    def _read(self, response: requests.Response) -> Iterator[TimedPicture]:
        stream, idle_s, begun_s = JpegStream(), 0.0, self.opened_s
        byte_count = picture_count = 0
        while not self._closed:
            was_between, asked_s = stream.is_between_pictures, time.monotonic()
            if not (data := response.raw.read1(CHUNK_BYTES)):
                raise CameraError(_why_it_ended(response, byte_count, picture_count))
            now_s = time.monotonic()
            byte_count += len(data)
            if was_between:
                idle_s, begun_s = idle_s + now_s - asked_s, now_s
            for picture, stamp_s in stream.feed(data):
                picture_count += 1
                yield TimedPicture(picture, stamp_s, idle_s, begun_s, now_s)
                idle_s, begun_s = 0.0, now_s
            if stream.cut_short:
                self._camera.trouble = "its pictures are cut short"

    def _pass_on(self, pictures: Iterator[TimedPicture]) -> None:
        """Passes on the pictures that are new and recent, until the connection is too far behind."""
        camera = self._camera
        # Each connection keeps its own record from here on, since two that overlap get the same pictures.
        recent = camera.recent
        for number, timed in enumerate(pictures):
            is_recent = self.backlog.admits(timed)
            if self.backlog.is_late:
                camera.trouble = "the network does not carry its stream; lower its size or frame rate"
            if self.backlog.behind_s > MAX_BACKLOG_S:
                return
            if recent.has(timed.picture):
                camera.trouble = "it repeats one picture, or a few in turn"
                continue
            is_wanted = self._is_needed or number > 0
            if is_wanted and is_recent and recent.would_know_a_repeat(timed.ended_s):
                camera.trouble = "it sends no new frames"
                self._arrivals.put(Arrival(self, timed.picture))
            recent = camera.recent = recent.adding(timed.picture, timed.ended_s)


def _why_it_ended(response: requests.Response, byte_count: int, picture_count: int) -> str:
    if "multipart" in response.headers.get("Content-Type", "").lower() or picture_count > 1:
        return "its stream ended"
    if not byte_count:
        return (
            "its answer is empty. go2rtc answers so if its own source is down, or is not motion JPEG: "
            "see its log, or use its rtsp:// address"
        )
    found = "a single picture" if picture_count else "a page or a file"
    return f"expected a motion JPEG stream at that address, found {found}"
