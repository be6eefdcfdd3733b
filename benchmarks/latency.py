"""From a frame to the agents' radio calls on loopback, beside a bare grpc.aio stream in the same run."""

import asyncio
import multiprocessing
import struct
import tempfile
import time
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import click
import cv2
import grpc
import numpy as np

from beamvis import sample
from beamvis.codebook import Weights
from beamvis.prediction import ENDS, End
from beamvis_edge.agent import Agent
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from beamvis_edge.radios.replay import ReplayRadio

CLIP = Path(__file__).parents[1] / "examples/rehearsal/clip"
VIDEO = CLIP / "side.mp4"
FPS = 30
WARM_UP = 20
MESSAGE_BYTES = 1300  # The bare stream's messages are as large as a decision.


class StampingRadio(ReplayRadio):
    def __init__(self, end: End) -> None:
        super().__init__(ReplayRadio.Options(survey=CLIP, measures=[]), end)
        self.calls_s: list[float] = []

    def steer(self, beam: int, weights: Weights | None) -> None:
        self.calls_s.append(time.monotonic())


def write_video(path: Path) -> None:
    """The room's clip as motion JPEG. Only a frame that changes a beam calls a radio, and is timed."""
    clip = cv2.VideoCapture(str(VIDEO))
    frames = [np.asarray(clip.read()[1], np.uint8) for _ in range(120)]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), FPS, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()


async def bare_stream(request: bytes, context: Any) -> AsyncIterator[bytes]:
    while True:
        # The bare stream sends between the frames.
        await asyncio.sleep((1.7 - time.monotonic() * FPS % 1) % 1 / FPS + 0.002)
        yield struct.pack("d", time.monotonic()).ljust(MESSAGE_BYTES)


def be_access_point(
    end: End, address: str, bare_address: str, seconds: float
) -> tuple[list[float], list[float]]:
    radio, bare_s = StampingRadio(end), []

    async def listen() -> None:
        async with grpc.aio.insecure_channel(bare_address, [("grpc.enable_http_proxy", 0)]) as channel:
            async for message in channel.unary_stream("/bare/Stream")(b""):
                bare_s.append(time.monotonic() - struct.unpack_from("d", message)[0])

    async def run() -> None:
        async with background(Agent(radio, "lab", address).run(), listen()):
            await asyncio.sleep(seconds)

    asyncio.run(run())
    return radio.calls_s[WARM_UP:], bare_s[WARM_UP:]


async def measure(video: Path, seconds: float) -> None:
    link = {"bundle": sample.BUNDLE, "cameras": {"side": str(video)}}
    daemon = Daemon(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": link}}))
    decoded_s: list[float] = []
    camera = daemon.links["lab"].cameras["side"]
    camera.listeners.append(lambda: decoded_s.append(camera.shot.time_s if camera.shot else 0))
    handlers = grpc.method_handlers_generic_handler(
        "bare", {"Stream": grpc.unary_stream_rpc_method_handler(bare_stream)}
    )
    bare = grpc.aio.server(handlers=[handlers])
    bare_address = f"127.0.0.1:{bare.add_insecure_port('127.0.0.1:0')}"
    await bare.start()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        async with daemon.running():
            jobs = (
                pool.submit(be_access_point, end, daemon.server.address, bare_address, seconds)
                for end in ENDS
            )
            results = await asyncio.gather(*map(asyncio.wrap_future, jobs))
    await bare.stop(None)
    calls_s, bare_s = (np.concatenate(part) for part in zip(*results, strict=True))
    frames_s = np.array(decoded_s)[np.searchsorted(decoded_s, calls_s) - 1]
    for name, times in {
        "bare grpc.aio stream": bare_s,
        "decoded frame to radio call": calls_s - frames_s,
        "encoded frame to radio call": calls_s - np.floor(frames_s * FPS) / FPS,
    }.items():
        p50, p99 = np.percentile(times, [50, 99]) * 1e3
        click.echo(f"{name:<30} p50 {p50:.2f} ms, p99 {p99:.2f} ms, of {len(times)}")


@click.command(help=__doc__)
@click.option("--seconds", default=90.0)
def main(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_video(video := Path(folder, "room.avi"))
        asyncio.run(measure(video, seconds))


if __name__ == "__main__":
    main()
