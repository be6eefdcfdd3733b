import json
import shutil
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.cli import main
from beamvis.evaluation.report.misses import KINDS
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter
from drawn_site import write_table
from outside import assert_fits, chromium

NAME = "<img src=x onerror=document.title=1>"


def some_of(room, folder, count):
    SurveyWriter(folder).copy(room, room.captures[:count])
    return Survey.load(folder)


def cover(survey, capture, ends):
    frame, mask = survey.frame(capture, "side"), np.zeros((750, 1000), np.uint8)
    for end in ends:
        x0, y0, x1, y1 = map(int, capture.boxes["side"][end])
        mask[y0 - 5 : y1 + 5, x0 - 5 : x1 + 5] = 1
    cv2.imwrite(str(capture.images["side"]), cv2.inpaint(frame, mask, 3, cv2.INPAINT_TELEA))


def shift(survey, right_px, down_px):
    """Move every frame and box, as a knock to the camera would."""
    matrix = np.float32([[1, 0, right_px], [0, 1, down_px]])
    boxes = {}
    for capture in survey.captures:
        frame = cv2.warpAffine(survey.frame(capture, "side"), matrix, (1000, 750))
        cv2.imwrite(str(capture.images["side"]), frame)
        moved = {end: np.add(box, [right_px, down_px] * 2) for end, box in capture.boxes["side"].items()}
        boxes[capture.name, "side"] = {
            end: tuple(box.tolist()) for end, box in moved.items() if box[2] < 1000
        }
    SurveyWriter(survey.folder).set_boxes(boxes)


def centres(captures, end):
    return np.array([np.reshape(capture.boxes["side"][end], (2, 2)).mean(axis=0) for capture in captures])


def places(shapes, x="cx", y="cy"):
    return np.array([[float(one.get_attribute(x)), float(one.get_attribute(y))] for one in shapes.all()])


@contextmanager
def report_on(folder, *options):
    path = folder.with_name("report.html")
    arguments = ["evaluate", str(sample.BUNDLE), str(folder), "--report", str(path), *options]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert_fits(page)
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(one.bounding_box()["height"] >= 200 for one in page.locator(".map svg").all())
        yield page, printed
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


@pytest.mark.slow
def test_it_opens_with_a_verdict_and_names_stay_text(tmp_path, room):
    folder = shutil.copytree(room.folder, tmp_path / "<b>lab")
    (folder / "sweeps.csv").write_text((folder / "sweeps.csv").read_text() + "c003,0,0,900\n")
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("\nc003,", f"\n{NAME},"))
    with report_on(folder) as (page, printed):
        assert page.title() == "beamvis: <b>lab" and page.inner_text(".misses b") == NAME
        assert page.inner_text("h2") == "beamvis beats a fixed beam, but on captures that it was trained on"
        assert page.inner_text("td b") == printed.split("\nbeamvis")[1].split()[0]
        assert "trained on 140" in page.inner_text(".warning") and "cannot show a gain" in page.inner_text(
            "body"
        )
        assert page.inner_text(".loss thead").split() == ["Loss", "Captures", "Share"]


def test_each_decline_is_shown_where_it_belongs(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 20)
    for capture in survey.captures[:12]:
        cover(survey, capture, ["tx"])
    for capture in survey.captures[8:12]:
        SurveyWriter(survey.folder).unlabel(capture.name, "side")
    for capture in survey.captures[-3:]:
        cv2.imwrite(str(capture.images["side"]), survey.frame(capture, "side")[::-1])
    with report_on(survey.folder) as (page, _):
        assert page.inner_text("h2") == "A fixed beam does better than beamvis"
        on_tx, on_rx = (one.locator("circle.NOT_SEEN") for one in page.locator(".map").all())
        assert places(on_tx) == pytest.approx(centres(survey.captures[:8], "tx")) and not on_rx.count()
        unseen, moved = (
            "Declined: a radio is not seen, in 12",
            "Declined: the camera is moved or covered, in 3",
        )
        assert f"{unseen} of the 20 captures" in page.inner_text(".verdict")
        assert {f"{unseen} captures", f"{moved} captures"} <= set(page.locator("h3").all_inner_texts())
        assert f"{KINDS['NOT_SEEN'].meaning} Here are 2 examples." in page.inner_text("body")


def test_a_corrected_knock_is_named_and_its_misses_are_drawn_where_they_were(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 6)
    for capture in survey.captures[:3]:
        cover(survey, capture, ["tx"])
    shift(survey, 60, 40)
    with report_on(survey.folder) as (page, _):
        rings = places(page.locator("circle.NOT_SEEN"))
        assert rings == pytest.approx(centres(survey.captures[:3], "tx"), abs=1)
        verdict = page.inner_text(".verdict")
        assert "has moved since the survey: its picture is 60 px right, 40 px down" in verdict
        assert "corrected for that in 6 of its 6 frames" in verdict


@pytest.mark.slow
def test_a_camera_that_has_moved_too_far_is_the_headline(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 4)
    shift(survey, 600, 300)
    with report_on(survey.folder) as (page, _):
        assert (
            page.inner_text("h2") == "A camera has moved or is covered, so the bundle declined all 4 captures"
        )
        assert not page.locator(".map circle").count()


@pytest.mark.slow
def test_the_thin_places_are_the_bundles_whatever_survey_is_scored(tmp_path, room, selector):
    near, far = (some_of(room, tmp_path / name, 3) for name in ("near", "far"))
    shift(far, 150, 200)
    squares = []
    for survey in near, far:
        (survey.folder / "frames.csv").unlink()
        with report_on(survey.folder) as (page, _):
            squares.append([one.evaluate("one => one.outerHTML") for one in page.locator(".map rect").all()])
            counts = page.locator(".map rect title").all_text_contents()
            assert sum(map(int, counts)) == 2 * len(selector.site.layout.surveyed) > 100
            assert page.locator(".map b").all_inner_texts() == [
                "tx, from camera side",
                "rx, from camera side",
            ]
            assert page.locator("circle.OUTSIDE_SURVEY").count() == (6 if survey is far else 0)
    assert squares[0] == squares[1]


@pytest.mark.slow
def test_a_survey_of_winners_says_that_a_near_tie_is_a_miss(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 3)
    write_table(
        survey.folder / "sweeps.csv", "capture tx_beam rx_beam", [(c.name, 0, 0) for c in survey.captures]
    )
    with report_on(survey.folder) as (page, _):
        assert "a near tie counts as a miss" in page.inner_text(".verdict")
        assert "Not the radios' own choice" in page.inner_text("h3")
        assert "wrong beam" not in page.inner_text("body")


@pytest.mark.parametrize(
    ("emptied", "headline", "misses"),
    [(4, "rightly declined all 4 captures", 0), (3, "answered on 1 of the 4 captures", 1)],
)
@pytest.mark.slow
def test_declining_an_empty_room_is_no_miss(tmp_path, room, emptied, headline, misses):
    survey = some_of(room, tmp_path / "survey", 4)
    (survey.folder / "sweeps.csv").unlink()
    for capture in survey.captures[:emptied]:
        cover(survey, capture, ["tx", "rx"])
    SurveyWriter(survey.folder).set_boxes({(capture.name, "side"): {} for capture in survey.captures})
    with report_on(survey.folder, "--json") as (page, printed):
        assert page.inner_text("h2") == f"The bundle {headline}"
        assert page.locator(".misses figure").count() == misses
    assert json.loads(printed)["without_sweep"]["NOT_SEEN"] == emptied


@pytest.mark.slow
def test_frames_that_were_never_searched_earn_no_good_verdict(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 2)
    for table in ("sweeps.csv", "boxes.csv"):
        (survey.folder / table).unlink()
    for capture in survey.captures:
        cv2.imwrite(str(capture.images["side"]), np.zeros((750, 1000, 3), np.uint8))
    with report_on(survey.folder) as (page, _):
        assert "A camera has moved or is covered" in page.inner_text(".verdict.bad h2")
