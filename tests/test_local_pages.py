import http.client
import re
import signal
import sys
from pathlib import Path

import pytest

from beamvis.survey import Survey
from drawn_site import HEIGHT, WIDTH, write_survey
from outside import chromium, free_port, until
from rig import link, strike

NAME = "<img src=x>"


def url_of(process):
    return until(lambda: re.search(r"http://127\S+", process.output()))[0]


@pytest.fixture
def labelling(rig):
    folder = write_survey(rig.folder / "survey", count=6, cameras=["front"], boxed=0)
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("\nc000,", f"\n{NAME},"))
    return rig.start(
        Path(sys.executable).with_name("beamvis-convert"), "label", folder, "--count", "2", "--no-browser"
    )


@pytest.fixture
def live(rig):
    return rig.serve(f"view = '127.0.0.1:{free_port()}'\n" + link())


def test_dragging_and_hiding_are_saved_a_whole_frame_at_a_time(rig, labelling):
    def boxes():
        return [
            capture.boxes["front"] for capture in Survey.load(rig.folder / "survey").captures if capture.boxes
        ]

    def drag(*corners):
        area = page.locator("image").bounding_box()
        for (x, y), press in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(area["x"] + x * area["width"] / WIDTH, area["y"] + y * area["height"] / HEIGHT)
            press()

    with chromium() as page:
        page.goto(url_of(labelling))
        page.get_by_text(f"round the transmitter ({NAME}").wait_for()
        drag((120, 170), (100, 150))
        page.get_by_text("round the receiver").wait_for()
        assert boxes() == []
        page.keyboard.press("h")
        page.get_by_text("1 to do").wait_for()
        assert boxes() == [{"tx": pytest.approx((100, 150, 120, 170), abs=0.6)}]
        page.reload()
        page.get_by_text("1 to do").wait_for()
        page.click("#hidden")
        page.click("#hidden")
        page.get_by_text("All saved").wait_for()
    assert boxes()[1] == {}
    strike(labelling, signal.SIGINT)
    assert labelling.wait(10) == 0 and "2 of 6 captures are labelled" in labelling.output()


def test_the_live_view_shows_the_link_and_says_when_it_is_stale(rig, live):
    rig.replay_agents()
    with chromium() as page:
        page.goto(url_of(live))
        for text in ("tx: locked to beam", "rx: locked to beam", "side: 1000 × 750", "steering"):  # noqa: RUF001
            page.get_by_text(text).wait_for()
        page.locator(".pair").nth(1).wait_for()
        page.get_by_text(re.compile(r"[1-9]\d* good, \d+ bad")).wait_for()
        until(lambda: page.evaluate("document.querySelector('canvas').width") == 1000)
        strike(live)
        page.get_by_text("does not answer").wait_for()


@pytest.mark.parametrize(
    ("server", "picture"), [("live", "/picture?link=lab&camera=side"), ("labelling", "/frames/0")]
)
def test_another_site_can_neither_read_nor_write(request, server, picture):
    url = url_of(request.getfixturevalue(server))

    def status(method="GET", **headers):
        connection = http.client.HTTPConnection(url.split("/")[2])
        connection.request(method, picture, '{"boxes": {}}' if method == "PUT" else None, headers)
        return connection.getresponse().status

    until(lambda: status() == 200)
    for foreign in (
        {"Host": "rebound.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert status(**foreign) == status("PUT", **foreign) == 403
    with chromium() as page:
        page.set_content(f"<img src='{url}{picture[1:]}'>")
        assert page.evaluate("document.images[0].naturalWidth") == 0
