"""The CPU that a daemon and its camera's process take on 1080p motion JPEG, served over HTTP.

From benchmarks/, run: python -m service.cpu BUNDLE SURVEY
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click
import cv2
import numpy as np

from beamvis.console import PATH
from beamvis.images import as_jpeg, read_image
from beamvis.prediction import ENDS
from beamvis.survey import Survey
from service.deployment import Deployment, Load, cpu_s, in_order

SIZE = 1920, 1080
SETTLING_S = 5
STOCK, PROBING = ["choice", "signal"], ["choice", "signal", "sweep", "probe"]


@contextmanager
def camera(pictures: Sequence[bytes], fps: float) -> Iterator[str]:
    """Its address. It loops in step with the monotonic clock, as replayed radios do."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            with suppress(OSError):
                while True:
                    tick = int(time.monotonic() * fps) + 1
                    time.sleep(max(tick / fps - time.monotonic(), 0))
                    picture = pictures[tick % len(pictures)]
                    head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
                    self.wfile.write(head + picture + b"\r\n")

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/video"
        server.shutdown()


def measure(link: dict[str, object], radio: dict[str, object], seconds: float) -> Load:
    with Deployment.open() as deployment:
        daemon = deployment.serve(["lab"], link)
        for end in ENDS:
            deployment.agent(end, ["lab"], radio)
        deployment.wait_until_steered(["lab"])
        time.sleep(SETTLING_S)
        processes = daemon, *daemon.children()
        before_s = [cpu_s(process) for process in processes]
        time.sleep(seconds)
        return Load(*((cpu_s(one) - s) / seconds for one, s in zip(processes, before_s, strict=True)))


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--seconds", default=30.0, help="For each measurement.")
def main(bundle: Path, folder: Path, seconds: float) -> None:
    survey = Survey.load(folder.resolve())
    name, (captures, fps) = survey.cameras[0], in_order(survey)
    frames = (
        np.asarray(cv2.resize(read_image(capture.images[name]), SIZE), np.uint8) for capture in captures
    )
    pictures = [as_jpeg(frame, SIZE[0]) for frame in frames]
    with camera(pictures, fps) as address:
        link = {"bundle": bundle.resolve(), f"cameras.{name}": address}
        for title, measures in {"stock radios": STOCK, "radios that probe": PROBING}.items():
            load = measure(link, {"survey": survey.folder, "fps": fps, "measures": measures}, seconds)
            click.echo(f"{title}: {sum(load):.1%} of a core, of which the camera's process {load.camera:.1%}")


if __name__ == "__main__":
    main()
