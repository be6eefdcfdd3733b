import base64
import signal
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from unittest.mock import MagicMock

import cv2
import numpy as np
import psutil
import pytest

from beamvis.images import as_jpeg
from beamvis_edge.cameras.freshness import Freshness
from beamvis_edge.cameras.settings import CameraSettings
from beamvis_edge.cameras.sources import CameraError, open_source
from beamvis_edge.demo import VIDEO
from beamvis_edge.v1 import beam_service_pb2 as pb
from outside import free_port, need, until
from rig import link, strike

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
    camera = publish("640x360")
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


def test_an_http_camera_is_read_with_its_login_and_may_stall(rig, frame):
    flowing, picture = threading.Event(), as_jpeg(frame, 640)
    login = "Basic " + base64.b64encode(f"cam:{PASSWORD}".encode()).decode()

    class MotionJpeg(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if (welcome := self.headers["Authorization"] == login) else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            with suppress(OSError):
                while welcome and flowing.wait():
                    self.wfile.write(part % (len(picture), picture))
                    time.sleep(1 / 30)

    flowing.set()
    with ThreadingHTTPServer(("127.0.0.1", 0), MotionJpeg) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/video"
        rig.serve(link(camera=f"{{ source = '{url}', username = 'cam', password = '{PASSWORD}' }}"))
        tx, _ = rig.steered()
        flowing.clear()
        tx.assert_released_within_a_lease(time.monotonic())
        flowing.set()
        until(lambda: tx.locked)
        server.shutdown()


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


def test_a_usb_camera_gets_its_controls_in_v4l2_units_and_a_refusal_is_an_error(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", opener := MagicMock())
    settings = CameraSettings(
        source="7", width=640, height=480, pixel_format="MJPG", exposure_us=5000, focus=0
    )
    open_source(settings)
    opener.assert_called_once_with("/dev/video7", cv2.CAP_V4L2)
    controls = dict(call.args for call in opener().set.call_args_list)
    assert controls[cv2.CAP_PROP_FOURCC].to_bytes(4, "little") == b"MJPG"
    assert (controls[cv2.CAP_PROP_EXPOSURE], controls[cv2.CAP_PROP_FOCUS]) == (50, 0)
    opener().set.side_effect = lambda control, _: control != cv2.CAP_PROP_EXPOSURE
    with pytest.raises(CameraError, match="refused its exposure_us"):
        open_source(settings)


def test_picamera2_is_asked_for_bgr_and_gets_its_buffers_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", module := MagicMock())
    camera = module.Picamera2.return_value
    camera.capture_request().make_array.return_value = np.zeros((48, 64, 3), np.uint8)
    source = open_source(CameraSettings(source="picamera2:1", width=64, height=48, fps=30))
    assert [grabbed(None).shape for grabbed in islice(source, 3)] == [(48, 64, 3)] * 3
    module.Picamera2.assert_called_once_with(1)
    assert camera.create_video_configuration.call_args.kwargs["main"] == {
        "format": "RGB888",
        "size": (64, 48),
    }
    assert camera.capture_request().release.call_count == 2
