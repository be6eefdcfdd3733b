import shutil

import cv2
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.cli import main
from beamvis.evaluation.report.statistics import share
from outside import chromium

NAME = "<img src=x onerror=document.title=1>"


def test_the_report_is_self_contained_and_names_stay_text(tmp_path, room):
    folder = shutil.copytree(room.folder, tmp_path / "<b>lab")
    (folder / "sweeps.csv").write_text((folder / "sweeps.csv").read_text() + "c003,0,0,900\n")
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("\nc003,", f"\n{NAME},"))
    arguments = ["evaluate", str(sample.BUNDLE), str(folder), "--report", str(tmp_path / "report.html")]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == "beamvis: <b>lab" and page.inner_text(".gallery b") == NAME
        assert page.inner_text("td b") == printed.split("\nbeamvis")[1].split()[0]
        assert "trained on 140" in page.inner_text(".warning") and page.locator("h2").count() == 8
        assert "cannot show a gain" in page.inner_text("body") and "saves" not in page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_intervals_are_wilsons_and_widen_when_groups_succeed_together():
    hits = [True] * 80 + [False] * 20
    alone, grouped = share(hits, list(map(str, range(100)))), share(hits, [str(n // 10) for n in range(100)])
    assert (alone.low, alone.high) == pytest.approx((0.7112, 0.8666), abs=1e-3)
    assert (grouped.low, grouped.high) == pytest.approx((0.4902, 0.9433), abs=1e-3)


@pytest.mark.parametrize(("groups", "low"), [(100, 0.963), (10, 0.7225), (1, 0.2065)])
def test_a_perfect_score_is_only_as_sure_as_its_groups_are_many(groups, low):
    assert share([True] * 100, [str(n % groups) for n in range(100)]).low == pytest.approx(low, abs=1e-3)


def test_draw_marks_the_detections(tmp_path, selector, frame):
    CliRunner().invoke(
        main, ["predict", str(sample.BUNDLE), str(sample.FRAME), "--draw", str(tmp_path / "a.png")]
    )
    changed = (cv2.imread(str(tmp_path / "a.png")) != frame).any(axis=2)
    assert all(changed[round(d.y), round(d.box[0]) - 2] for d in selector.predict(frame).detections)
    assert changed[:80, :150].any() and not changed[500:].any()
