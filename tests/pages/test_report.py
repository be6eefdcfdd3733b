import json
import shutil
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.cli import main
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter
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
        assert page.title() == "beamvis: <b>lab" and page.inner_text(".gallery b") == NAME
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
        rings = [float(ring.get_attribute("cx")) for ring in page.locator("circle.NOT_SEEN").all()]
        boxes = [capture.boxes["side"]["tx"] for capture in survey.captures[:8]]
        assert rings == pytest.approx([(x0 + x1) / 2 for x0, _, x1, _ in boxes])
        assert page.locator(".map .name").all_inner_texts() == ["tx: not seen in 4", "rx"]
        assert page.locator(".map.has-moved").count() == 1 and "covered (3)" in page.inner_text(".legend")
        assert "Declined: the camera is moved or covered: 2 of 3" in page.locator("h3").all_inner_texts()


@pytest.mark.slow
def test_the_map_counts_the_training_survey_and_has_axes_without_frames(tmp_path, room, selector):
    survey = some_of(room, tmp_path / "survey", 3)
    (survey.folder / "frames.csv").unlink()
    with report_on(survey.folder) as (page, _):
        counts = page.locator(".map rect title").all_text_contents()
        assert sum(map(int, counts)) == 2 * len(selector.site.layout.surveyed) > 100
        assert page.locator(".map .name").all_inner_texts() == ["tx", "rx"]
        assert "400" in page.locator(".map .x").all_inner_texts() and page.locator(".map .y").count()


@pytest.mark.parametrize(("emptied", "answered"), [(4, "none"), (3, "1")])
@pytest.mark.slow
def test_an_empty_room_is_reported_with_its_json(tmp_path, room, emptied, answered):
    survey = some_of(room, tmp_path / "survey", 4)
    (survey.folder / "sweeps.csv").unlink()
    for capture in survey.captures[:emptied]:
        cover(survey, capture, ["tx", "rx"])
    SurveyWriter(survey.folder).set_boxes({(capture.name, "side"): {} for capture in survey.captures})
    with report_on(survey.folder, "--json") as (page, printed):
        assert page.inner_text("h2") == f"The bundle answered on {answered} of the 4 captures"
        assert f"no radios: 4. The bundle answered on {answered} of them" in page.inner_text("body")
    assert json.loads(printed)["without_sweep"]["NOT_SEEN"] == emptied


@pytest.mark.slow
def test_frames_that_were_never_searched_earn_no_good_verdict(tmp_path, room):
    survey = some_of(room, tmp_path / "survey", 2)
    for table in ("sweeps.csv", "boxes.csv"):
        (survey.folder / table).unlink()
    for capture in survey.captures:
        cv2.imwrite(str(capture.images["side"]), np.zeros((750, 1000, 3), np.uint8))
    with report_on(survey.folder) as (page, _):
        assert "no radio was even sought" in page.inner_text(".verdict.mixed")
