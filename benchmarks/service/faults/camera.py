"""A motion JPEG camera on loopback that can be broken. It plays a video in step with the replayed radios."""

import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import cv2

State = Literal["well", "silent", "frozen", "garbled", "unplugged"]
HEADER = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
# The camera sends one in this many of the video's frames, so that two cores have room for the rest.
EVERY = 2


class BreakableCamera:
    def __init__(self, video: Path) -> None:
        capture = cv2.VideoCapture(str(video))
        self._fps = capture.get(cv2.CAP_PROP_FPS)
        count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self._pictures = [cv2.imencode(".jpg", capture.read()[1])[1].tobytes() for _ in range(count)]
        self.state: State = "well"
        self.sent_s: list[float] = []
        """When it sent each picture that was whole and new."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._stream, args=self._listener.accept()[:1], daemon=True).start()

    def _stream(self, client: socket.socket) -> None:
        picture = self._pictures[0]
        with suppress(OSError), client:
            client.recv(4096)
            client.sendall(HEADER)
            while (state := self.state) != "unplugged":
                if state == "well":
                    picture = self._pictures[int(time.monotonic() * self._fps) % len(self._pictures)]
                    self.sent_s.append(time.monotonic())
                if state != "silent":
                    body = picture[: len(picture) // 2] if state == "garbled" else picture
                    client.sendall(b"--frame\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(body), body))
                time.sleep(EVERY / self._fps)
