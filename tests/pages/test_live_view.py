import re
import shutil
import signal

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from beamvis.images import as_jpeg
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.writer import SurveyWriter
from beamvis_edge.daemon.live.status import DOUBTED, STEERING, usual_status
from disturbances import move
from outside import assert_fits, chromium, free_port, until, url_of
from rig import EDGE, link, strike
from room_clip import CLIP

LONG_NAME = "W" * 64
expect.set_options(timeout=30_000)


@pytest.fixture
def view():
    return f"view = '127.0.0.1:{free_port()}'\n"


def says(page, headline, *words):
    expect(page.locator("header .headline").first).to_have_text(headline)
    for word in words:
        expect(page.locator("section").first).to_contain_text(word, use_inner_text=True)


def test_the_headline_follows_the_camera(rig, view, camera, frame, selector):
    def show(picture):
        camera.picture = as_jpeg(picture, 1000, 95)

    show(frame)
    daemon = rig.serve(view + link(camera=camera.table))
    with chromium() as page:
        page.goto(url_of(daemon))
        says(page, "Not steering: no agent for tx", "Start it")
        rig.steered()
        says(page, "Steering", "side: 1000 x 750", "in use")
        tx_beam, rx_beam = selector.predict(frame).best.pair
        expect(page.locator("tr:has(b) span")).to_have_text(f"tx {tx_beam}, rx {rx_beam}")

        show(move(frame, right=0.004))
        says(page, "Steering", "Camera side has moved: its picture is 4 px right", "still used")
        show(move(frame, down=-0.06))
        says(page, "Steering", "60 px up")
        until(lambda: page.evaluate("document.querySelector('.surveyed').naturalWidth") == 480)
        assert_fits(page)

        show(np.full_like(frame, 20))
        says(page, "Not steering: camera side is covered or has moved", "Uncover it")
        x0, y0, x1, y1 = map(int, selector.predict(frame).detections[0].box)
        show(cv2.rectangle(frame.copy(), (x0 - 5, y0 - 5), (x1 + 5, y1 + 5), (90, 90, 90), -1))
        says(page, "Not steering: cannot see tx")
        camera.flowing.clear()
        says(page, "Not steering: no frames from side", "it sends no new frames")
        camera.flowing.set()


def test_a_silent_daemon_looks_old_and_a_restart_leaves_nothing_behind(rig, view):
    daemon = rig.serve(view + link())
    rig.replay_agents()
    with chromium() as page:
        page.goto(url_of(daemon))
        says(page, "Steering")
        page.route("**/picture?*", lambda _: None)
        says(page, "Steering", "This picture is old")
        page.unroute("**/picture?*")

        page.set_viewport_size({"width": 390, "height": 400})
        page.mouse.wheel(0, 5000)
        strike(daemon, signal.SIGSTOP)
        says(page, "State unknown")
        expect(page.get_by_text("does not answer")).to_be_in_viewport()
        assert_fits(page)

        strike(daemon)
        daemon.wait()
        rig.serve(view + link(LONG_NAME) + link("b"))
        expect(page.locator("h1")).to_have_text([LONG_NAME, "b"])
        expect(page.locator("nav .headline")).to_have_text(["Not steering: no agent for tx"] * 2)
        expect(page.locator(".live figcaption").first).to_contain_text(re.compile(r"750, \d+ frames"))
        expect(page.locator("#stale")).to_be_hidden()
        assert_fits(page)


def test_troubles_come_with_their_cause(rig, view, camera, frame, selector, tmp_path):
    camera.picture, camera.challenge = as_jpeg(frame, 1000), 'Digest realm="another", nonce="1", qop="auth"'
    daemon = rig.serve(view + link(camera=camera.table))
    with chromium() as page:
        page.goto(url_of(daemon))
        says(page, "Not steering: no frames from side", "it refused the login", "login in the settings")
        camera.challenge = 'Basic realm="a"'

        (tmp_path / "other.json").write_text('{"beams": [{"index": 0}]}')
        wrong = rig.agent("tx", extra="codebook = 'other.json'")
        says(page, "Not steering: the agent of tx is refused", "the agent has another")
        assert_fits(page)
        strike(wrong.process)

        # A channel whose best pair is another at every moment.
        sweeps = [
            {pair: 30.0 * (pair == best) for pair in selector.site.pairs} for best in selector.site.pairs[::7]
        ]
        shutil.copytree(CLIP, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("*.csv", "*.mp4"))
        SurveyWriter(tmp_path / "elsewhere").add(
            [NewCapture(f"c{n}", measured=one) for n, one in enumerate(sweeps)]
        )
        rig.replay_agents(options="survey = 'elsewhere'\nmeasures = ['choice', 'sweep']")
        says(page, "Not steering: fallen back to sweeping", "keep finding better beams", "survey it again")
        assert_fits(page)


def test_audits_do_not_flash_the_headline(rig, view):
    daemon = rig.serve(view + link(extra="audit_interval_s = 0.2"))
    rig.replay_agents()
    with chromium() as page:
        page.goto(url_of(daemon))
        says(page, "Steering")

        def audits():
            assert page.inner_text("header .headline") == "Steering"
            counted = re.search(r"of (\d+) were good", page.inner_text(".gain"))
            return int(counted[1]) if counted else 0

        first = audits()
        until(lambda: audits() > first + 10)


def test_a_lasting_trouble_takes_the_headline_and_a_brief_one_does_not():
    assert usual_status([STEERING, DOUBTED, STEERING, STEERING, DOUBTED]) == STEERING
    assert usual_status([STEERING, DOUBTED, DOUBTED, DOUBTED, STEERING]) == DOUBTED


def test_the_demo_shows_tracks_the_path_a_warning_and_the_last_minute(rig):
    demo = rig.start(*EDGE, "demo", "--seconds", "0", PYTHONUNBUFFERED="1")
    with chromium() as page:
        page.goto(url_of(demo))
        page.wait_for_function("() => document.querySelector('polyline.track.rx')?.points.length > 5")
        page.wait_for_function("() => document.querySelector('polyline.path:is(.warned, .blocked)')")
        page.wait_for_function("() => document.querySelector('.levels rect.warned')")
        page.wait_for_function("() => document.querySelector('.measurements polyline')?.points.length > 5")
        assert page.locator(".levels polyline").count()
        assert_fits(page)


def test_recording_shows_the_count_the_obstacle_and_the_area(rig, view):
    command = "record", "-o", rig.folder / "survey", "--rate", "10", "--captures", "900"
    recorder = rig.serve(view + link(bundle="none"), command)
    with chromium() as page:
        page.goto(url_of(recorder))
        says(page, "Not recording. Captures: 0 of 900", "waiting for the agent of tx")
        rig.replay_agents()
        says(page, re.compile(r"^Recording. Captures: [2-9]\d of 900"))
        assert "Beam pair" not in page.inner_text("body")
        assert_fits(page)

        strike(recorder, signal.SIGINT)
        recorder.wait()
        rig.serve(view + link(bundle="none"), (*command, "--max-gap-ms", "1"))
        says(page, re.compile(r"^Not recording. Captures: \d\d"), "raise --max-gap-ms")
        covered = page.evaluate(
            "(({y, height}) => [y, y + height])(document.querySelector('path.often').getBBox())"
        )
        assert 12 < covered[0] < 18 < covered[1] < 28  # of 36 rows, of which the rails are at 18
