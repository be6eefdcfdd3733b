import signal
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from beamvis.survey import Survey
from beamvis.survey.new_rows import NewCapture, Picture
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.labelling.answers import change_answers, read_answers
from beamvis_convert.labelling.choice import new_captures, suggest
from beamvis_convert.training.found_boxes import TABLE, save_found
from beamvis_convert.training.label_notes import Answers, half_done_frames, read_notes
from beamvis_convert.training.run_index import Index
from drawn_site import write_survey
from outside import assert_fits, chromium, until, url_of
from rig import strike

NAME = "<img src=x>"
TX, RX, ELSEWHERE = (100, 150, 120, 170), (300, 80, 320, 100), (200, 30, 220, 50)
expect.set_options(timeout=30_000)


class Labelling:
    def __init__(self, rig, page, folder):
        self.rig, self.page, self.folder = rig, page, folder

    def start(self, *options):
        command = Path(sys.executable).with_name("beamvis-convert"), "label", self.folder, "--no-browser"
        self.process = self.rig.start(*command, *options)
        self.open(self.page)

    def open(self, page):
        page.goto(url_of(self.process))
        expect(page.locator("#prompt")).not_to_be_empty()

    def stop(self):
        strike(self.process, signal.SIGINT)
        assert self.process.wait(10) == 0
        return self.process.output()

    def boxes(self):
        """As whole pixels, by capture."""
        return {
            capture: {end: tuple(map(round, box)) for end, box in cameras["front"].items()}
            for capture, cameras in Survey.load(self.folder).saved_boxes().items()
        }

    def saves(self, boxes):
        until(lambda: self.boxes() == boxes)


@pytest.fixture
def job(rig):
    with chromium() as page:
        yield Labelling(rig, page, write_survey(rig.folder / "survey", count=6, cameras=["front"], boxed=0))


def on_screen(page, x, y):
    matrix = "document.querySelector('svg').getScreenCTM()"
    return page.evaluate(f"(({{x, y}}) => [x, y])(new DOMPoint({x}, {y}).matrixTransform({matrix}))")


def drag(page, box):
    page.mouse.move(*on_screen(page, *box[2:]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *box[:2]))
    page.mouse.up()


def shows(page, text):
    expect(page.locator("#frames option:checked")).to_contain_text(text)


def nudged(box):
    return tuple(side + 12 for side in box)


def test_a_box_goes_to_the_radio_that_was_meant_and_can_be_undone(job):
    for table in job.folder.glob("*.csv"):
        table.write_text(table.read_text().replace("\nc000,", f"\n{NAME},"))
    job.start("--count", "2")
    page = job.page
    for box in (TX, nudged(TX), RX, nudged(RX)):
        drag(page, box)
    job.saves(first := {"c005": {"tx": nudged(TX), "rx": nudged(RX)}})
    assert_fits(page)

    page.keyboard.press("n")
    shows(page, f"{NAME}, front (to do)")
    page.get_by_text("tx is hidden").dblclick()
    shows(page, "half done")
    drag(page, ELSEWHERE)
    drag(page, RX)
    job.saves(first | {NAME: {"rx": RX}})
    expect(page.locator("#progress")).to_contain_text("All saved")
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    job.saves(first)

    page.click("#back")
    shows(page, "c005")
    drag(page, ELSEWHERE)
    drag(page, RX)
    job.saves({"c005": {"tx": ELSEWHERE, "rx": RX}})
    page.click("#undo", click_count=2)
    job.saves(first)
    assert "1 of 6 captures are labelled" in (printed := job.stop()) and "offers again: 1" in printed

    job.start("--count", "1")
    shows(page, f"{NAME}, front (half done)")
    expect(page.locator(".tx .hide")).to_have_attribute("aria-pressed", "true")


@pytest.mark.slow
def test_new_boxed_left_out_and_named_captures_can_be_reached(job, selector):
    write_survey(job.folder, count=300, cameras=["front"], boxed=300)
    picture = (job.folder / "front-c000.jpg").read_bytes()
    SurveyWriter(job.folder).add(
        [
            NewCapture(f"a{n:02d}", pictures={"front": Picture(f"a{n}.jpg", picture * (n != 1))})
            for n in range(20)
        ]
    )
    SurveyWriter(job.folder).unlabel("c007", "front")
    index = Index(
        survey="survey", networks=[], site=selector.site, left_out={"c007": "a radio was not found"}
    )
    (job.folder.parent / "run.json").write_text(index.model_dump_json())
    job.start("--count", "10000", "--run", job.folder.parent)
    page = job.page
    shows(page, "c007, front (to do; left out: a radio was not found)")
    lists = ["Suggested (21)", "New (20)", "Left out by train (1)", "Boxed (299)", "All (320)"]
    expect(page.locator("#lists option")).to_have_text(lists)

    page.select_option("#lists", "New")
    shows(page, "a00, front (to do; new)")
    page.click("#next")
    shows(page, "a02, front")
    expect(page.locator("#notice")).to_contain_text("a1.jpg: expected a JPEG")
    page.fill("#find", " C123")
    page.keyboard.press("Enter")
    shows(page, "c123, front (done)")
    assert page.locator("svg").bounding_box()["height"] > 600
    assert_fits(page)


def test_a_runs_boxes_are_kept_or_corrected(job, selector):
    run = job.folder.parent
    (run / "run.json").write_text(Index(survey="survey", networks=[], site=selector.site).model_dump_json())
    save_found(run / TABLE, {name: {"front": {"rx": RX}} for name in ("c001", "c003")})
    job.start("--run", run)
    shows(job.page, "c003")
    expect(job.page.locator("#prompt")).to_contain_text("Keep this box")
    assert job.boxes() == {}
    job.page.keyboard.press("n")
    shows(job.page, "c001")
    drag(job.page, nudged(RX))
    job.saves({"c003": {"rx": RX}, "c001": {"rx": nudged(RX)}})


@pytest.mark.slow
def test_two_tabs_and_a_failed_save_lose_nothing_in_silence(job):
    job.start("--count", "1")
    page, other = job.page, job.page.context.new_page()
    job.open(other)
    for tab in (page, other):
        tab.evaluate("onfocus = null")  # as in two windows side by side
    drag(page, TX)
    until(lambda: (job.folder / ".labelling.json").exists())
    other.click(".rx .choose")
    drag(other, RX)
    job.saves({"c005": {"tx": TX, "rx": RX}})

    drag(page, ELSEWHERE)
    expect(page.locator("#problems")).to_contain_text("rx was changed in another tab")
    page.keyboard.press("u")
    expect(page.locator("#problems")).to_contain_text("another tab")
    drag(page, ELSEWHERE)
    assert job.boxes() == {"c005": {"tx": TX, "rx": RX}}
    assert_fits(page)
    page.get_by_text("Save mine").click()
    job.saves({"c005": {"tx": TX, "rx": ELSEWHERE}})

    job.stop()
    drag(page, nudged(TX))
    expect(page.locator("#problems")).to_contain_text("the command does not answer")
    expect(page.locator("#progress")).to_have_text("1 not saved")


@pytest.mark.parametrize("has_notes", [True, False])
@pytest.mark.slow
def test_one_radio_can_be_boxed_after_the_other(job, has_notes):
    page = job.page
    job.start("--count", "2", "--device", "tx")
    drag(page, TX)
    page.keyboard.press("n")
    shows(page, "c000")
    page.keyboard.press("h")
    job.saves({"c005": {"tx": TX}, "c000": {}})
    expect(page.locator("#progress")).to_contain_text("All saved")
    job.stop()
    if not has_notes:  # as the first release left it
        (job.folder / ".labelling.json").unlink()

    for left, capture in ((2, "c000"), (1, "c005")):
        job.start("--count", "2", "--device", "rx")
        shows(page, capture)
        expect(page.locator("#progress")).to_have_text(f"{left} to do")
        drag(page, RX)
        until(lambda name=capture: "rx" in job.boxes()[name])
        job.stop()
    assert job.boxes() == {"c005": {"tx": TX, "rx": RX}, "c000": {"rx": RX}}


@pytest.mark.parametrize("has_seen_it", [True, False])
@pytest.mark.parametrize(
    "theirs", [{"tx": nudged(TX), "rx": RX}, {"tx": TX, "rx": RX}], ids=["same", "other"]
)
@pytest.mark.slow
def test_undo_asks_before_it_touches_a_frame_that_another_tab_has_saved(job, theirs, has_seen_it):
    job.start("--count", "1")
    page, other = job.page, job.page.context.new_page()
    page.evaluate("takeUp = onfocus; onfocus = null")
    drag(page, TX)
    until(lambda: (job.folder / ".labelling.json").exists())
    job.open(other)
    for box in theirs.values():
        drag(other, box)
    job.saves({"c005": theirs})
    if has_seen_it:
        page.evaluate("takeUp()")

    page.keyboard.press("u")
    expect(page.locator("#problems")).to_contain_text("changed in another tab")
    assert job.boxes() == {"c005": theirs}
    page.get_by_text("Drop mine").click()
    expect(page.locator("#progress")).to_contain_text("All saved")
    assert job.boxes() == {"c005": theirs}


@pytest.mark.parametrize("is_rx_in_view", [True, False])
@pytest.mark.slow
def test_a_frame_that_reads_done_under_one_device_is_in_the_table(job, is_rx_in_view):
    page = job.page
    job.start("--count", "2")
    drag(page, TX)
    if is_rx_in_view:
        drag(page, RX)
    page.keyboard.press("n")
    shows(page, "c000")
    drag(page, TX)
    until(lambda: "c000" in read_notes(Survey.load(job.folder)).frames)
    job.stop()

    job.start("--count", "2", "--device", "tx")
    if is_rx_in_view:
        shows(page, "c000, front (half done)")
        drag(page, RX)
    expect(page.locator("#progress")).to_contain_text("All saved")
    expect(page.locator(".device.rx")).to_be_visible(visible=is_rx_in_view)
    boxes = {"tx": TX, "rx": RX} if is_rx_in_view else {"tx": TX}
    assert job.boxes() == {"c000": boxes, "c005": boxes}


@pytest.mark.slow
def test_a_second_pass_asks_for_the_radio_that_the_first_did_not_reach(job):
    page = job.page
    job.start("--count", "2", "--device", "tx")
    drag(page, TX)
    job.saves(first := {"c005": {"tx": TX}})
    job.stop()

    job.start("--count", "2", "--device", "rx")
    shows(page, "c000")
    drag(page, RX)
    expect(page.locator("#prompt")).to_have_text("Drag a tight box round the transmitter")
    until(lambda: "c000" in read_notes(Survey.load(job.folder)).frames)
    assert job.boxes() == first
    drag(page, TX)
    job.saves(first | {"c000": {"tx": TX, "rx": RX}})
    assert half_done_frames(Survey.load(job.folder)) == [("c005", "front")]

    page.keyboard.press("n")
    shows(page, "c005")
    drag(page, nudged(TX))  # the receiver stands in front of the transmitter
    job.saves({"c000": {"tx": TX, "rx": RX}, "c005": {"tx": TX, "rx": nudged(TX)}})
    assert half_done_frames(Survey.load(job.folder)) == []


@pytest.mark.parametrize("loose", [(260, 40, 360, 140), (90, 40, 360, 180)], ids=["apart", "round both"])
@pytest.mark.slow
def test_a_tight_box_inside_a_loose_one_redraws_that_one(job, loose):
    job.start("--count", "1")
    for box in (TX, loose):
        drag(job.page, box)
    job.saves({"c005": {"tx": TX, "rx": loose}})
    drag(job.page, RX)
    job.saves({"c005": {"tx": TX, "rx": RX}})


@pytest.mark.slow
def test_hiding_radios_and_undoing_that_keeps_their_notes(job):
    table = (
        "capture,camera,device,x0,y0,x1,y1,note\n"
        "c005,front,tx,100.0,150.0,120.0,170.0,on the desk\n"
        "c005,front,rx,300.0,80.0,320.0,100.0,blurred\n"
    )
    (path := job.folder / "boxes.csv").write_text(table)
    job.start("--count", "1")
    job.page.get_by_text("rx is hidden").click()
    job.saves({"c005": {"tx": TX}})
    job.page.get_by_text("tx is hidden").click()
    job.saves({"c005": {}})
    for boxes in ({"tx": TX}, {"tx": TX, "rx": RX}):
        job.page.keyboard.press("u")
        job.saves({"c005": boxes})
    assert path.read_text() == table


@pytest.mark.parametrize("notes", [("a", "b"), ("", "b"), ("a", "")])
@pytest.mark.parametrize("order", [("tx", "rx"), ("rx", "tx")])
def test_a_note_comes_back_to_its_own_radio(tmp_path, notes, order):
    rows = [f"c,front,{end},1.0,2.0,8.0,9.0,{note}\n" for end, note in zip(("tx", "rx"), notes, strict=True)]
    (path := tmp_path / "boxes.csv").write_text(
        table := "capture,camera,device,x0,y0,x1,y1,note\n" + "".join(rows)
    )
    for end in order:
        SurveyWriter(tmp_path).set_boxes({("c", "front"): {}}, [end])
    for end in order:
        SurveyWriter(tmp_path).set_boxes({("c", "front"): {end: (1, 2, 8, 9)}}, [end])
    assert path.read_text() == table


def test_redrawing_the_only_box_of_a_radio_leaves_it_hidden_in_the_other_frames(tmp_path):
    write_survey(tmp_path, count=2, cameras=["front"], boxed=0)
    SurveyWriter(tmp_path).set_boxes({("c000", "front"): {"tx": TX, "rx": RX}, ("c001", "front"): {"tx": TX}})
    survey = Survey.load(tmp_path)
    was = read_answers(survey)["c000", "front"]
    now = Answers(boxes={"tx": TX, "rx": ELSEWHERE}, is_labelled=True)
    change_answers(survey, ("c000", "front"), was, now, ["tx", "rx"])
    assert read_answers(survey)["c001", "front"].boxes == {"tx": TX, "rx": None}


@pytest.mark.slow
def test_zoom_keeps_the_point_under_the_pointer(job):
    job.start()
    page = job.page
    pointer, beside = on_screen(page, 110, 160), on_screen(page, 120, 160)
    page.mouse.move(*pointer)
    page.keyboard.press("z")
    assert on_screen(page, 120, 160)[0] - pointer[0] == pytest.approx(4 * (beside[0] - pointer[0]), abs=1)
    page.mouse.wheel(0, -300)
    until(lambda: on_screen(page, 120, 160)[0] - pointer[0] > 7 * (beside[0] - pointer[0]))
    assert on_screen(page, 110, 160) == pytest.approx(pointer, abs=4)


def test_after_a_break_the_same_number_is_left_and_none_of_them_is_new(room):
    def suggested(boxed):
        return [capture.name for capture in suggest(room, [room.captures], 20, set(boxed))]

    first = suggested([])
    assert len(set(first)) == 20 and new_captures(room, first[:1], []) == []
    assert suggested(first[:7]) == first[7:]


def test_new_captures_stay_new_when_the_last_of_them_is_boxed(room):
    names = [capture.name for capture in room.captures]
    assert new_captures(room, names[:130], []) == room.captures[130:]
    assert new_captures(room, [*names[:130], names[-1]], names[130:]) == room.captures[130:]


@pytest.mark.slow
def test_after_a_break_the_second_camera_is_still_to_do(job):
    survey = Survey.load(write_survey(job.folder, count=6, boxed=2))
    for capture in ("c000", "c001"):
        SurveyWriter(survey.folder).unlabel(capture, "front")
    job.start("--count", "2")
    expect(job.page.locator("#frames option", has_text="front (to do")).to_have_count(2)
