import os
import signal
import sys
import threading
import time
from itertools import islice
from socketserver import StreamRequestHandler, ThreadingTCPServer
from unittest.mock import MagicMock

import cv2
import numpy as np
import psutil
import pytest

from beamvis_edge.cameras.freshness import Freshness
from beamvis_edge.cameras.settings import CameraError, CameraSettings
from beamvis_edge.cameras.sources import open_source
from beamvis_edge.v1 import beam_service_pb2 as pb
from outside import free_port, need, until
from rig import link, strike
from room_clip import VIDEO

PASSWORD = "hunter2@x"


def test_an_rtsp_camera_may_hang_die_stick_or_change_while_another_link_works(rig):
    port = free_port()
    (rig.folder / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths: {{all_others: }}\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\n"
        f"authInternalUsers: [{{user: any, permissions: [{{action: publish}}]}}, "
        f"{{user: cam, pass: '{PASSWORD}', permissions: [{{action: read}}]}}]\n"
    )
    server = rig.start(need("mediamtx"), "mediamtx.yml")
    until(lambda: "RTSP" in server.output())

    def publish(size, *options):
        return rig.start(
            *(need("ffmpeg"), "-nostdin", "-re", "-stream_loop", "-1", "-i", VIDEO, "-s", size),
            *("-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-g", "15", *options),
            *("-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://127.0.0.1:{port}/side"),
        )

    def width():
        return rig.ask(lambda client: client.info()).links[0].cameras[0].width

    camera = publish("640x480")
    source = f"{{ source = 'rtsp://127.0.0.1:{port}/side', username = 'cam', password.env = 'SECRET' }}"
    wrong = link("locked-out", f"'rtsp://cam:hunter3@127.0.0.1:{port}/side'")
    daemon = rig.serve(link("lab", source) + link("other") + wrong, SECRET=PASSWORD)
    (tx, _), (bystander, _) = rig.steered(), rig.steered("other")
    since_s = time.monotonic()

    tx.assert_released_within_a_lease(strike(camera, signal.SIGSTOP))
    assert rig.decision().reason == pb.REASON_NO_FRAME
    camera.kill()
    camera = publish("800x600")
    until(lambda: tx.locked and width() == 800)

    tx.assert_released_within_a_lease(strike(camera))
    camera = publish("640x240")  # No view is squeezed so far.
    until(lambda: rig.decision().reason == pb.REASON_BAD_FRAME)

    camera.kill()  # after 8 s the next one's pictures keep coming, and its clock all but stops
    camera = publish("640x480", "-bsf:v", r"setts=ts=if(lt(N\,240)\,TS\,PREV_OUTDTS+1)")
    until(lambda: tx.locked)
    until(lambda: rig.decision().reason == pb.REASON_NO_FRAME and not tx.locked)
    assert camera.poll() is None

    camera.kill()
    publish("640x480")
    until(lambda: tx.locked)
    assert not bystander.calls("release", since_s) and "locked-out/side is down" in daemon.output()
    commands = [child.as_dict(["cmdline"]) for child in psutil.Process(daemon.pid).children()]
    assert "hunter" not in f"{daemon.output()}{commands}{rig.ask(lambda client: client.info())}"


def test_an_rtsp_camera_that_asks_for_sha_256_is_not_said_to_refuse_the_login():
    class Rtsp(StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                heard.append(line)
                if line.startswith(b"CSeq"):
                    challenge = b'WWW-Authenticate: Digest realm="a", nonce="b", algorithm="SHA-256"'
                    self.wfile.write(b"RTSP/1.0 401 Unauthorized\r\n%b%b\r\n\r\n" % (line, challenge))

    heard = []
    with ThreadingTCPServer(("127.0.0.1", 0), Rtsp) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        with pytest.raises(CameraError, match="asks for a SHA-256 digest login"):
            open_source(CameraSettings(source=f"rtsp://cam:hunter2@127.0.0.1:{server.server_address[1]}/a"))
        server.shutdown()
    assert b"hunter2" not in b"".join(heard)


def test_a_cameras_process_has_no_proxy_needs_no_dev_shm_and_its_end_is_explained(rig):
    daemon = rig.serve(http_proxy="http://127.0.0.1:9", HTTPS_PROXY="http://127.0.0.1:9")
    until(lambda: "is up" in daemon.output())
    (reader,) = psutil.Process(daemon.pid).children()
    assert not [name for name in reader.environ() if "proxy" in name.lower()]
    paths = [region.path for region in reader.memory_maps()]
    assert any("/dev/shm" in path for path in paths) != hasattr(os, "memfd_create")
    strike(reader, signal.SIGBUS)
    until(lambda: "ended by a signal (Bus error); is memory short?" in daemon.output())


def test_two_links_share_one_process_for_a_camera_and_it_is_replaced_when_it_hangs(rig):
    daemon, (tx, _) = rig.serve(link() + link("spare")), rig.steered()
    (reader,) = psutil.Process(daemon.pid).children()
    tx.assert_released_within_a_lease(strike(reader, signal.SIGSTOP))
    until(lambda: tx.locked and rig.decision("spare").candidates)
    assert "sends no new frames" in daemon.output()


def admitted(frames):
    freshness = Freshness()
    return [freshness.admits(stamp, arrival + 500) for stamp, arrival in frames]


def test_only_frames_that_come_on_time_are_fresh():
    backlog, steady = [(0, 1), (0.4, 1.001), (0.8, 1.002), (1, 1.003)], [(1.1, 1.12), (1.2, 1.2)]
    stuck, late = [(1.2, 1.3), (1.2, 1.4)], [(1.3, 2), (1.8, 2.001), (2, 2.01)]
    assert admitted(backlog + steady + stuck + late) == [False] * 4 + [True] * 2 + [False] * 4 + [True]


def test_a_camera_whose_clock_is_set_back_is_fresh_once_it_is_steady():
    before, after = [(0.48, 0), (0.51, 0.001)], [(0.1, 0.2), (0.2, 0.201), (0.3, 0.3), (0.4, 0.4)]
    assert admitted(before + after) == [False] * 4 + [True] * 2


def test_a_camera_whose_clock_drifts_stays_fresh():
    for rate in (0.9997, 1.0003):
        assert all(admitted((n * rate, n) for n in range(5000))[1:])


class UsbCamera:
    """Like V4L2, it takes the nearest value that it has, and reports success."""

    def __init__(self, only):
        self.only, self.values = only, {}

    def set(self, control, value):
        self.values[control] = self.only.get(control, value)
        return self.values[control] is not None

    def get(self, control):
        return self.values[control]

    def isOpened(self):  # noqa: N802
        return True


USB = CameraSettings(
    source="7", width=640, height=480, fps=30, pixel_format="MJPG", exposure_us=5000, focus=0
)


def test_a_usb_camera_gets_its_controls_in_v4l2_units(monkeypatch):
    monkeypatch.setattr(
        cv2, "VideoCapture", opener := MagicMock(return_value=UsbCamera({cv2.CAP_PROP_FPS: 29.97}))
    )
    open_source(USB)
    opener.assert_called_once_with("/dev/video7", cv2.CAP_V4L2)
    values = opener().values
    assert int(values[cv2.CAP_PROP_FOURCC]).to_bytes(4, "little") == b"MJPG"
    assert values[cv2.CAP_PROP_CONVERT_RGB] == 0  # so that its JPEGs can be decoded at a fraction
    assert (values[cv2.CAP_PROP_EXPOSURE], values[cv2.CAP_PROP_FOCUS]) == (50, 0)


@pytest.mark.parametrize(
    ("only", "message"),
    [
        (
            {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")},
            "expected the pixel_format MJPG, found YUYV",
        ),
        ({cv2.CAP_PROP_FPS: 5}, "expected the fps 30, found 5"),
        ({cv2.CAP_PROP_EXPOSURE: 78}, "expected the exposure_us 5000, found 7800"),
        ({cv2.CAP_PROP_EXPOSURE: None}, "refused its exposure_us"),
        ({cv2.CAP_PROP_FOCUS: None}, "refused its focus, as a fixed lens does"),
    ],
)
def test_a_usb_camera_that_does_otherwise_than_it_is_set_is_refused(monkeypatch, only, message):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: UsbCamera(only))
    with pytest.raises(CameraError, match=message):
        open_source(USB)


@pytest.fixture
def picamera2(monkeypatch):
    """With the modes of an IMX219, whose lens is fixed."""
    monkeypatch.setitem(sys.modules, "picamera2", module := MagicMock())
    camera = module.Picamera2.return_value
    camera.camera_controls = {}
    camera.sensor_modes = [
        {"size": size, "fps": fps, "crop_limits": (0, 0, *crop), "bit_depth": 10}
        for size, fps, crop in (
            ((640, 480), 103.3, (1280, 960)),
            ((1640, 1232), 41.8, (3280, 2464)),
            ((1920, 1080), 47.6, (1920, 1080)),
            ((3280, 2464), 21.2, (3280, 2464)),
        )
    ]
    camera.capture_request().make_array.return_value = np.zeros((48, 64, 3), np.uint8)
    return module.Picamera2


def test_picamera2_is_asked_for_bgr_and_gets_its_buffers_back(picamera2):
    source = open_source(CameraSettings(source="picamera2:1", width=64, height=48, fps=30))
    assert [grabbed(None).shape for grabbed in islice(source, 3)] == [(48, 64, 3)] * 3
    picamera2.assert_called_once_with(1)
    camera = picamera2.return_value
    assert camera.create_video_configuration.call_args.kwargs["main"] == {
        "format": "RGB888",
        "size": (64, 48),
    }
    assert camera.capture_request().release.call_count == 2


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({"width": 640, "height": 480}, (1640, 1232)),
        ({"width": 1920, "height": 1080}, (1640, 1232)),
        ({"width": 1920, "height": 1080, "fps": 15}, (3280, 2464)),
        ({"sensor_mode": "640x480", "fps": 90}, (640, 480)),
    ],
)
def test_picamera2_shows_the_whole_sensor_at_any_size_unless_told_otherwise(picamera2, settings, mode):
    next(open_source(CameraSettings(source="picamera2", **settings)))
    assert picamera2().create_video_configuration.call_args.kwargs["sensor"]["output_size"] == mode


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"focus": 1}, "its lens is fixed"),
        ({"fps": 90}, "42 fps at most; choose a sensor_mode among .*640x480 to 103 fps"),
        ({"sensor_mode": "1x1"}, "expected a sensor_mode among"),
    ],
)
def test_what_picamera2_cannot_do_is_named(picamera2, settings, message):
    with pytest.raises(CameraError, match=message):
        next(open_source(CameraSettings(source="picamera2", **settings)))


def test_a_usb_camera_through_picamera2_is_named(picamera2):
    picamera2.return_value.sensor_modes = [{"format": "MJPEG"}, {"format": "YUYV"}]
    with pytest.raises(CameraError, match=r"USB camera\. Give its /dev/videoN"):
        next(open_source(CameraSettings(source="picamera2")))


def test_picamera2_beside_the_wrong_numpy_says_so(monkeypatch, tmp_path):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CameraError, match=r"does not load beside NumPy .*dtype size changed"):
        next(open_source(CameraSettings(source="picamera2")))
