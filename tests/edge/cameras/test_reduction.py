"""JPEGs are decoded at a fraction of their size where that loses nothing, and nobody else can tell."""

import asyncio
import math
import struct
import time

import cv2
import numpy as np
import pytest

from beamvis.images import as_jpeg
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from disturbances import move
from rig import sure_bundle

SIZE = 1602, 1201  # whose halves are not whole


async def soon(condition):
    given_up_s = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < given_up_s
        await asyncio.sleep(0.02)


def write_motion_jpeg(path, frame):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, frame.shape[1::-1])
    for _ in range(5):
        writer.write(frame)
    writer.release()


def test_the_reduction_follows_the_reader_that_needs_most(tmp_path, frame):
    large = cv2.resize(frame, (1600, 1200))
    write_motion_jpeg(tmp_path / "a.avi", large)
    camera = Camera("side", CameraSettings(source=str(tmp_path / "a.avi")))

    async def watch():
        async with background(camera.run()):
            for reader, least_width, width in (("a", 300, 400), ("b", 401, 800), ("b", math.inf, 1600)):
                camera.least_widths[reader] = least_width
                await soon(lambda width=width: camera.shot and camera.shot.pixels.shape[1] == width)
                expected = cv2.resize(large, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
                assert cv2.absdiff(camera.shot.pixels, expected).mean() < 3

    asyncio.run(watch())
    assert (camera.size, camera.restarts) == ((1600, 1200), 0)


def test_a_file_that_was_filmed_upside_down_is_turned_upright(tmp_path, frame):
    write_motion_jpeg(path := tmp_path / "a.mov", cv2.rotate(frame, cv2.ROTATE_180))
    upright, turned = (struct.pack(">5i", one, 0, 0, 0, one) for one in (1 << 16, -1 << 16))
    before, _, after = path.read_bytes().rpartition(upright)  # the track's display matrix
    path.write_bytes(before + turned + after)
    camera = Camera("side", CameraSettings(source=str(path)))

    async def watch():
        async with background(camera.run()):
            await soon(lambda: camera.shot)
            assert cv2.absdiff(camera.shot.pixels, frame).mean() < 3

    asyncio.run(watch())


@pytest.mark.parametrize(("learns", "reduction"), [(False, 2), (True, 1)])
def test_a_link_tells_of_the_cameras_own_pixels_and_learns_from_whole_frames(
    camera, selector, frame, tmp_path, learns, reduction
):
    knocked = cv2.resize(move(frame, right=0.02), SIZE)
    camera.picture = as_jpeg(knocked, SIZE[0])
    settings = {"bundle": sure_bundle(), "cameras": {"side": camera.settings}}
    settings |= {"learn": {"survey": tmp_path / "more"}} if learns else {}
    daemon = Daemon(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": settings}}))
    link = daemon.links["lab"]

    async def watch():
        async with daemon.running():
            await soon(lambda: link.cameras["side"].frames > 15 and link.decider.best)
            return link.cameras["side"].shot.reduction, link.decider.prediction

    found, prediction = asyncio.run(watch())
    expected = selector.predict(knocked)
    assert (found, link.cameras["side"].size) == (reduction, SIZE)
    assert prediction.offsets["side"].right_px == pytest.approx(0.02 * SIZE[0], abs=1.5)
    assert np.allclose([d.box for d in prediction.detections], [d.box for d in expected.detections], atol=4)


def test_small_radios_keep_a_frame_whole(selector):
    layout = selector.site.layout
    small = [region.model_copy(update={"radio_size": (12, 30)}) for region in layout.regions]
    assert layout.least_width("side", (1000, 750)) == 640
    assert layout.least_width("side", (4000, 3000)) == pytest.approx(4000 * 15 / 24, rel=0.1)
    assert layout.model_copy(update={"regions": small}).least_width("side", (1000, 750)) == 1000
