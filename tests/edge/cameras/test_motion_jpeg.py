import signal
import socket
import threading
import time
from itertools import cycle, islice

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamvis.images import as_jpeg
from beamvis_edge.cameras import motion_jpeg
from beamvis_edge.cameras.backlog import MAX_BACKLOG_S
from beamvis_edge.cameras.jpeg_stream import JpegStream
from beamvis_edge.cameras.settings import CameraError, CameraSettings
from fake_camera import FPS, NOISE, stamp_since_boot, taken_s, with_comment
from outside import until
from rig import link, strike


def ages_s(camera, seconds, on_picture=lambda count: None):
    ages, end_s = [], time.monotonic() + seconds
    for picture in motion_jpeg.pictures(CameraSettings(**camera.settings)):
        ages.append(time.monotonic() - taken_s(picture))
        on_picture(len(ages))
        if time.monotonic() > end_s:
            break
    return ages


def await_pictures(camera, count):
    """Wait until the camera has sent so many more."""
    wanted = camera.sent + count
    until(lambda: camera.sent >= wanted)


def await_request(camera):
    earlier = camera.requests
    until(lambda: camera.requests > earlier)


@given(st.integers(1, 4000), st.integers(700, len(NOISE) - 1))
def test_whole_pictures_are_found_in_any_pieces_and_cut_ones_are_not(size, cut):
    with_thumbnail = with_comment(NOISE, NOISE)
    parts = [
        (b"X-Timestamp: 12.000345\r\n", NOISE),
        (b"X-Timestamp: 13.000000\r\n", NOISE[:cut]),
        (b"x-timestamp:1798920000.250000\r\nX-UStreamer-Online: true\r\n", with_thumbnail),
        (b"", NOISE),
        (b"X-Timestamp: 1798920000250\r\n", NOISE),
    ]
    data = b"".join(b"\r\n--next\r\n%b\r\n%b" % part for part in parts)
    stream = JpegStream()
    found = [part for at in range(0, len(data), size) for part in stream.feed(data[at : at + size])]
    assert found == [(NOISE, 12.000345), (with_thumbnail, 1798920000.25), (NOISE, None), (NOISE, None)]


def test_timestamps_drop_the_late_pictures_of_a_slow_network(camera):
    camera.stamp, camera.carried = stamp_since_boot, 0.6
    ages = ages_s(camera, 2.5)
    assert len(ages) >= 3 and max(ages) < 0.5  # Without timestamps they reach 0.8 s.


def test_a_network_that_makes_every_picture_late_is_named(camera, monkeypatch):
    monkeypatch.setattr(motion_jpeg, "FIRST_PICTURE_S", 1)
    camera.stamp, camera.carried = stamp_since_boot, 0.15
    with pytest.raises(CameraError, match="the network does not carry its stream"):
        ages_s(camera, 0)


@pytest.mark.parametrize(
    ("stamp", "is_renewed"),
    [(stamp_since_boot, False), (lambda _: "0.000000", True)],
    ids=["running", "stuck"],
)
def test_only_a_stream_without_running_timestamps_is_asked_for_again(camera, monkeypatch, stamp, is_renewed):
    monkeypatch.setattr(motion_jpeg, "RECONNECT_S", 0.3)
    camera.stamp = stamp
    assert len(ages_s(camera, 1.2)) > 3
    assert (camera.requests > 1) == is_renewed


@pytest.mark.parametrize(("count", "stamp"), [(2, None), (5, stamp_since_boot)])
def test_a_camera_that_is_frozen_on_a_few_pictures_gives_none(camera, monkeypatch, count, stamp):
    monkeypatch.setattr(motion_jpeg, "FIRST_PICTURE_S", 1.5)
    monkeypatch.setattr(motion_jpeg, "RECONNECT_S", 0.5)
    frozen = cycle([with_comment(NOISE, bytes([number])) for number in range(count)])
    camera.stamp, camera.spoil = stamp, lambda _: next(frozen)
    with pytest.raises(CameraError, match="repeats one picture, or a few in turn"):
        next(motion_jpeg.pictures(CameraSettings(**camera.settings)))


def test_a_slow_camera_that_is_frozen_on_two_pictures_gives_neither(camera, monkeypatch):
    monkeypatch.setattr(motion_jpeg, "FIRST_PICTURE_S", 2.8)
    frozen = cycle([with_comment(NOISE, b"a"), with_comment(NOISE, b"b")])
    camera.fps, camera.stamp, camera.spoil = 1, stamp_since_boot, lambda _: next(frozen)
    with pytest.raises(CameraError):
        next(motion_jpeg.pictures(CameraSettings(**camera.settings)))
    assert camera.sent >= 2


def test_a_camera_that_freezes_on_its_last_two_pictures_gives_neither_again(camera, monkeypatch):
    monkeypatch.setattr(motion_jpeg, "NEXT_PICTURE_S", 1)
    sent, given = [], []

    def freeze_after_twenty(picture):
        sent.append(picture if len(sent) < 20 else sent[-2])
        return sent[-1]

    camera.spoil = freeze_after_twenty
    with pytest.raises(CameraError, match="a few in turn"):
        given.extend(motion_jpeg.pictures(CameraSettings(**camera.settings)))
    assert given and len(set(given)) == len(given)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(b"", "its answer is empty. go2rtc"), (NOISE, "found a single picture"), (b"<html>", "found a page")],
    ids=["empty", "snapshot", "page"],
)
def test_an_answer_that_is_no_stream_is_named(camera, answer, cause):
    camera.whole_answer = answer
    with pytest.raises(CameraError, match=cause):
        ages_s(camera, 0)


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
    assert len(list(islice(motion_jpeg.pictures(CameraSettings(**camera.settings)), 3))) == 3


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
    await_request(camera)  # The camera's process has been restarted.
    await_pictures(camera, FPS)
    assert not tx.calls("steer", released_s)
    camera.spoil = bytes
    until(lambda: tx.locked)


def test_a_healthy_camera_stays_steered_and_what_waited_during_a_pause_is_dropped(rig, camera, frame):
    camera.picture = as_jpeg(frame, 640)
    daemon, (tx, _) = rig.serve(link(camera=camera.table)), rig.steered()
    since_s = time.monotonic()
    await_request(camera)  # A second connection takes over.
    await_pictures(camera, FPS / 2)
    assert not tx.calls("release", since_s)

    (reader,) = psutil.Process(daemon.pid).children()
    strike(reader, signal.SIGSTOP)
    await_pictures(camera, FPS / 2)
    camera.flowing.clear()  # The backlog is now all that will come.
    time.sleep(MAX_BACKLOG_S)  # Its newest picture grows too old.
    resumed_s = strike(reader, signal.SIGCONT)
    until(lambda: "is down" in daemon.output())
    assert not tx.calls("steer", resumed_s)
    camera.flowing.set()
    until(lambda: tx.locked)
