"""Motion JPEG from Debian's own ustreamer and motion, on loopback."""

import subprocess
import time
from contextlib import contextmanager
from itertools import islice

import pytest
import requests

from beamvis.images import decode_image
from beamvis_edge.cameras import motion_jpeg
from beamvis_edge.cameras.jpeg_stream import JpegStream
from beamvis_edge.cameras.settings import CameraError, CameraSettings
from outside import free_port, need, until


def answers(url):
    """motion closes every connection until its camera has started."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            with session.get(url, stream=True, timeout=30) as response:
                return response.ok
        except requests.ConnectionError:
            return False


@contextmanager
def running(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            until(lambda: answers(url))
            yield url
        finally:
            server.kill()


def test_ustreamer_s_timestamps_are_read_and_its_no_signal_picture_is_stale(tmp_path, monkeypatch):
    """It serves only V4L2 devices. Without one it repeats a picture that says NO SIGNAL."""
    monkeypatch.setattr(motion_jpeg, "FIRST_PICTURE_S", 3)
    port = free_port()
    command = [need("ustreamer"), f"--device={tmp_path}/absent", "--host=127.0.0.1", f"--port={port}"]
    with running(command, port) as url, requests.Session() as session:
        session.trust_env = False
        asked_s, stream = time.time(), JpegStream()
        with session.get(f"{url}/stream?extra_headers=1", stream=True, timeout=30) as response:
            (part, *_) = until(lambda: stream.feed(response.raw.read1(2**18)))
        assert asked_s - 0.01 <= part.stamp_s <= time.time() + 0.01  # It rounds to a millisecond.
        with pytest.raises(CameraError, match="repeats one picture"):
            next(motion_jpeg.pictures(CameraSettings(source=f"{url}/stream")))


def test_a_video_that_motion_serves_is_read(tmp_path):
    video, port = tmp_path / "moving.mp4", free_port()
    source = "testsrc=size=320x240:rate=15:duration=30"
    subprocess.run(
        [need("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p", video], check=True
    )
    settings = {
        "netcam_url": f"file://{video}",
        "width": 320,
        "height": 240,
        "framerate": 15,
        "stream_maxrate": 15,
        "stream_port": port,
        "stream_localhost": "on",
        "webcontrol_port": 0,
        "movie_output": "off",
        "target_dir": tmp_path,
    }
    (path := tmp_path / "motion.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in settings.items())
    )
    with running([need("motion"), "-n", "-c", path], port) as url:
        pictures = motion_jpeg.pictures(CameraSettings(source=url))
        frames = [decode_image(picture, 320 * 240, 1) for picture in islice(pictures, 15)]
        pictures.close()
    assert {frame.shape for frame in frames} == {(240, 320, 3)}
    assert frames[-1].std(axis=2).mean() > 30  # The video has colours, and motion's own stand-in is grey.
