import re
import shutil
import signal
import time

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from beamvis.images import as_jpeg
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.writer import SurveyWriter
from beamvis_edge.daemon.live.camera_move import survey_to_frame
from beamvis_edge.daemon.live.link_view import Status
from beamvis_edge.daemon.live.status import DOUBTED, STEERING, is_stalling, present_status, usual_status
from beamvis_edge.daemon.policy.readings import SweepReading
from beamvis_edge.recording.folder import RecordingFolder
from disturbances import move
from outside import assert_fits, chromium, free_port, until, url_of
from rig import EDGE, link, strike
from room_clip import CLIP
from simulation import Simulation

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
        says(page, "Not steering: no agent for tx or rx", "Start one beside each radio")
        rig.steered()
        says(page, "Steering", "side: 1000 x 750", "in use")
        tx_beam, rx_beam = selector.predict(frame).best.pair
        expect(page.locator("tr:has(b) span")).to_have_text(f"tx {tx_beam}, rx {rx_beam}")

        show(move(frame, right=0.004))
        says(page, "Steering", "Camera side has moved: its picture is 4 px right", "still used")
        show(move(frame, down=-0.06))
        says(page, "Steering", "60 px up", "tilt it up")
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
        expect(page.locator("nav .headline")).to_have_text(["Not steering: no agent for tx or rx"] * 2)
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
    steering = Status("good", STEERING)
    assert usual_status([steering, DOUBTED, steering, steering, DOUBTED]) == steering
    assert usual_status([steering, DOUBTED, DOUBTED, DOUBTED, steering]) == DOUBTED


def test_the_demo_shows_tracks_the_path_a_warning_and_the_last_minute(rig):
    port = free_port()
    demo = rig.start(*EDGE, "demo", "--seconds", "0", "--view-port", str(port), PYTHONUNBUFFERED="1")
    assert url_of(demo) == f"http://127.0.0.1:{port}/"
    with chromium() as page:
        page.goto(url_of(demo))
        page.wait_for_function("() => document.querySelector('polyline.track.rx')?.points.length > 5")
        page.wait_for_function("() => document.querySelector('polyline.path:is(.warned, .blocked)')")
        page.wait_for_function("() => document.querySelector('.levels rect.warned')")
        page.wait_for_function("() => document.querySelector('.measurements polyline')?.points.length > 5")
        assert page.locator(".levels polyline").count()
        assert_fits(page)


def test_a_daemon_that_is_held_up_says_so_and_blames_no_camera(rig, view):
    daemon = rig.serve(view + link(lease_s=None))
    rig.replay_agents()
    with chromium() as page:
        page.goto(url_of(daemon))
        says(page, "Steering", "picks the beam of the tx radio and the rx radio", "amber when somebody")

        def advice_after_a_pause():
            strike(daemon, signal.SIGSTOP)
            time.sleep(0.25)  # These sleeps time the fault. They do not wait for anything.
            strike(daemon, signal.SIGCONT)
            time.sleep(0.08)
            advice = page.inner_text("header")
            assert "power and cable" not in advice
            return advice

        until(lambda: "Not steering: the daemon cannot keep up" in advice_after_a_pause())
        says(page, "Steering")


@pytest.mark.parametrize(
    ("gaps_s", "lease_s", "expected"),
    [
        ([0.21] * 9, 0.15, False),
        ([0.2] * 8 + [0.5], 0.15, False),
        ([0.35] * 9, 0.15, True),
        ([0.2, 0.2, 0.7] * 3, 0.15, True),
        ([0.35] * 9, 1.0, False),
        ([], 0.15, False),
    ],
)
def test_only_stalls_that_keep_ending_leases_count(gaps_s, lease_s, expected):
    assert is_stalling(np.cumsum([0, *gaps_s]).tolist(), lease_s) == expected


def test_a_camera_that_is_starting_or_late_is_awaited_and_not_blamed():
    simulation, statuses = Simulation(), []

    def note():
        statuses.append(present_status(simulation.link, time.monotonic()))

    stop_filming = simulation.at(0.5, lambda: setattr(simulation, "is_filming", False))
    simulation.run(1.1, simulation.at(0, note), stop_filming, simulation.at(1, note))
    starting, late = statuses
    assert starting[:2] == late[:2] == ("waiting", "Not steering: waiting for a frame from top")
    assert "is starting" in starting.cause and "s old" in late.cause and not starting.remedy + late.remedy


def test_each_end_has_the_pictures_colour_in_the_chart_whichever_comes_first(rig, view):
    daemon = rig.serve(view + link())
    options = f"survey = {str(CLIP)!r}\nmeasures = ['signal', 'choice']\nair = 'air'"
    with chromium() as page:
        page.goto(url_of(daemon))
        for end in ("rx", "tx"):
            rig.replay_agents(options=options, ends=[end])
            color = page.locator(f".live .key .{end}").evaluate("(key) => getComputedStyle(key).color")
            expect(page.locator(".levels").get_by_text(f"{end} signal")).to_have_css("color", color)
            expect(page.locator(f".levels polyline.{end}").first).to_have_css("stroke", color)


@pytest.mark.parametrize("size", [(1000, 750), (1000, 562), (600, 600)])
def test_marks_follow_a_rolled_camera_in_any_aspect_ratio(selector, frame, size):
    surveyed = frame.shape[1::-1]
    prediction = selector.predict(cv2.resize(move(frame, right=0.02, degrees=3), size))
    corners = np.array([(100.0, 100), (900, 100), (900, 650), (100, 650)])
    truth = cv2.getRotationMatrix2D((500, 375), 3, 1)
    expected = (corners @ truth[:, :2].T + truth[:, 2] + (20, 0)) * size / surveyed
    marked = survey_to_frame(prediction.offsets["side"], surveyed, size)(corners)
    np.testing.assert_allclose(marked, expected, atol=1.5)


def test_a_recording_shows_its_obstacle_its_count_and_how_it_ended(rig, view):
    command = "record", "-o", rig.folder / "survey", "--rate", "10", "--captures", "25"
    recorder = rig.serve(view + link(bundle="none"), command)
    with chromium() as page:
        page.goto(url_of(recorder))
        says(page, "Not recording. Captures: 0 of 25", "waiting for the agent of tx and of rx")
        assert "Beam pair" not in page.inner_text("body")
        assert_fits(page)
        page.route("**/state?*", lambda _: None)  # A hidden tab does not poll either.
        agents = rig.replay_agents()
        assert recorder.wait(30) == 0
        ended_ms = page.evaluate("performance.now()")
        # The banner must stay away, which shows only once the 1.5 s after which it would come have passed.
        page.wait_for_function(f"() => performance.now() > {ended_ms} + 2000")
        says(page, "Recording ended. Captures: 25 of 25", "They are in")
        expect(page.locator("#stale")).to_be_hidden()
        page.unroute("**/state?*")

        for agent in agents:
            agent.terminate()
        recorder = rig.serve(view + link(bundle="none"), ("record", "-o", "wide", "--max-gap-ms", "5000"))
        says(page, "Not recording. Captures: 0")
        rig.replay_agents("fake_radios:WideSweep")
        assert recorder.wait(30) == 1
        says(page, "Recording failed. Captures: 0", "at most 16,384 beam pairs")


def test_a_survey_is_continued_once_its_camera_has_been_turned_back(rig, view, camera, frame):
    with RecordingFolder(rig.folder / "survey") as folder:
        folder.add({"side": frame}, SweepReading({(0, 0): 1.0}), "a", 1.0)
    camera.picture = as_jpeg(move(frame, right=0.3, down=-0.1), 1000, 95)
    command = "record", "-o", "survey", "--captures", "2"
    recorder = rig.serve(view + link(camera=camera.table, bundle="none"), command)
    with chromium() as page:
        page.goto(url_of(recorder))
        says(page, "Not recording. Captures: 1 of 2", "waiting for the agent", "turn it right and tilt it up")
        until(lambda: page.evaluate("document.querySelector('.surveyed').naturalWidth") == 480)
        assert_fits(page)
        picture = page.locator(".move .picture").bounding_box()
        label = until(page.locator(".move .labels").get_by_text("now").bounding_box)
        assert label["x"] + label["width"] <= picture["x"] + picture["width"]
        rig.replay_agents()
        says(page, "Not recording. Captures: 1 of 2", "Put it back (turn it right and tilt it up)")
        assert "or record into a new folder" in recorder.output()
        camera.picture = as_jpeg(frame, 1000, 95)
        says(page, "Recording ended. Captures: 2 of 2")
        assert recorder.wait(30) == 0
