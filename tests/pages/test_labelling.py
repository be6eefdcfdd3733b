import json
import signal
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from beamvis.prediction import ENDS
from beamvis.survey import Survey
from beamvis.survey.new_rows import NewCapture, Picture
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.labelling.answers import UNANSWERED, change_answers, read_answers
from beamvis_convert.labelling.choice import frames_to_list
from beamvis_convert.training.found_boxes import TABLE, save_found
from beamvis_convert.training.label_notes import Answers, half_done_frames, read_notes
from beamvis_convert.training.run_index import RADIO_NOT_FOUND, Index
from drawn_site import write_survey
from outside import assert_fits, chromium, free_port, until, url_of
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
        """The stored boxes by capture, rounded to whole pixels."""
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


def write_run(job, selector, found=None, **index):
    run = job.folder.parent
    (run / "run.json").write_text(
        Index(survey="survey", networks=[], site=selector.site, **index).model_dump_json()
    )
    if found:
        save_found(run / TABLE, found)
    return run


def says(page, text):
    expect(page.locator("#prompt")).to_contain_text(text)


def test_boxes_are_drawn_redrawn_and_undone_and_a_half_done_frame_comes_back(job):
    for table in job.folder.glob("*.csv"):
        table.write_text(table.read_text().replace("\nc000,", f"\n{NAME},"))
    job.start("--count", "2")
    page, dialogs = job.page, []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.accept()))
    shows(page, f"{NAME}, front (to do)")
    for box in (TX, ELSEWHERE, RX):
        drag(page, box)
    job.saves(first := {NAME: {"tx": TX, "rx": RX}})
    page.get_by_text("Box tx").click()
    drag(page, ELSEWHERE)
    job.saves({NAME: {"tx": ELSEWHERE, "rx": RX}})
    drag(page, nudged(TX))
    job.saves({NAME: {"tx": nudged(TX), "rx": RX}})
    page.keyboard.press("u")
    page.keyboard.press("u")
    job.saves(first)
    assert_fits(page)

    page.keyboard.press("n")
    shows(page, "to do")
    page.get_by_text("tx is hidden").dblclick()
    drag(page, RX)
    expect(page.locator("#progress")).to_contain_text("All done")
    page.keyboard.press("u")
    shows(page, "half done")
    assert job.boxes() == first
    page.reload()
    assert not dialogs
    assert "1 of 6 captures are labelled" in (printed := job.stop()) and "offers again: 1" in printed

    job.start("--count", "1")
    shows(page, "half done")
    expect(page.locator(".tx .hide")).to_have_attribute("aria-pressed", "true")


def test_a_runs_boxes_are_clipped_and_kept_or_corrected(job, selector):
    found = {"c001": {"front": {"rx": (-30, 50, 30, 90)}}, "c003": {"front": {"rx": RX}}}
    job.start("--run", write_run(job, selector, found))
    page = job.page
    shows(page, "c001")
    says(page, "Keep or redraw")
    assert job.boxes() == {}
    page.focus("#frames")  # The keys work wherever the focus is.
    page.keyboard.press("n")
    shows(page, "c003")
    drag(page, nudged(RX))
    job.saves({"c001": {"rx": (0, 50, 30, 90)}, "c003": {"rx": nudged(RX)}})


def test_a_tab_follows_another_and_never_overwrites_its_boxes_unseen(job):
    job.start("--count", "1")
    page, other = job.page, job.page.context.new_page()
    job.open(other)
    for tab in (page, other):
        # The test decides when a tab regains the focus.
        tab.evaluate("void ([regainFocus, onfocus] = [onfocus, null])")
    drag(other, TX)
    says(other, "round the receiver")
    page.evaluate("regainFocus()")
    says(page, "round the receiver")

    drag(other, RX)
    job.saves(theirs := {"c000": {"tx": TX, "rx": RX}})
    drag(page, ELSEWHERE)
    expect(page.locator("#notice")).to_contain_text("changed in another tab")
    assert job.boxes() == theirs
    shows(page, "not saved")
    page.keyboard.press("n")
    job.saves(mine := {"c000": {"tx": TX, "rx": ELSEWHERE}})
    other.keyboard.press("u")
    expect(other.locator("#notice")).to_contain_text("changed in another tab")
    assert job.boxes() == mine


def test_a_tab_that_outlives_its_command_neither_shows_nor_changes_the_next_survey(job):
    port = str(free_port())
    job.start("--port", port)
    page = job.page
    job.stop()

    job.folder = write_survey(job.folder.with_name("other"), count=6, seed=1, cameras=["front"], boxed=0)
    job.page = page.context.new_page()
    job.start("--port", port, "--device", "tx")
    drag(page, TX)
    expect(page.locator("#notice")).to_contain_text("Not saved: c000, front: this page is for another")
    page.click("#next")
    expect(page.locator("#notice")).to_contain_text("Cannot show")
    expect(page.locator("svg image")).to_be_hidden()
    assert job.boxes() == {}


def test_boxes_that_were_drawn_while_the_command_was_down_are_kept_until_it_is_back(job):
    port = str(free_port())
    job.start("--port", port)
    page, dialogs = job.page, []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.dismiss()))
    job.stop()
    drag(page, TX)
    drag(page, ELSEWHERE)
    expect(page.locator(".is-proposed")).to_have_count(2)
    expect(page.locator("#notice")).to_contain_text(f"Start it again with --port {port}")
    page.keyboard.press("u")
    expect(page.locator(".is-proposed")).to_have_count(1)
    drag(page, RX)
    expect(page.locator(".is-proposed")).to_have_count(2)
    page.evaluate("location.reload()")
    assert dialogs == ["beforeunload"]

    job.page = page.context.new_page()
    job.start("--port", port)
    page.keyboard.press("n")
    job.saves({"c000": {"tx": TX, "rx": RX}})
    shows(page, "c005")


def test_going_on_before_a_refusal_arrives_overwrites_nothing_and_keeps_the_box(job):
    job.start("--device", "tx")
    page, held = job.page, []
    page.route("**/answers?*", lambda route: held.append(route), times=1)
    SurveyWriter(job.folder).set_boxes({("c000", "front"): {"tx": TX}})
    with page.expect_request("**/answers?*"):
        drag(page, ELSEWHERE)
    page.keyboard.press("n")
    held[0].continue_()
    page.click("#next")  # Actions run in order, so the next frame opens only after N has had its turn.
    shows(page, "c005")
    assert job.boxes() == {"c000": {"tx": TX}}
    expect(page.locator("#frames option").first).to_contain_text("c000, front (not saved)")


def test_captures_that_are_added_meanwhile_can_be_boxed_and_a_damaged_one_is_named(job):
    job.start("--device", "tx")
    page, picture = job.page, (job.folder / "front-c000.jpg").read_bytes()
    contents = {"added": picture, "damaged": b""}
    SurveyWriter(job.folder).add(
        [NewCapture(name, pictures={"front": Picture(f"{name}.jpg", one)}) for name, one in contents.items()]
    )
    page.reload()
    page.select_option("#frames", label="damaged, front (to do)")
    expect(page.locator("#notice")).to_contain_text("damaged.jpg: expected a JPEG")
    page.select_option("#frames", label="added, front (to do)")
    says(page, "Drag a tight box")
    drag(page, TX)
    job.saves({"added": {"tx": TX}})
    assert "1 of 8 captures are labelled" in job.stop()


@pytest.mark.parametrize("has_notes", [True, False])
@pytest.mark.slow
def test_one_radio_can_be_boxed_after_the_other(job, has_notes):
    page = job.page
    job.start("--count", "2", "--device", "tx")
    drag(page, TX)
    page.keyboard.press("n")
    shows(page, "c005")
    page.get_by_text("tx is hidden").click()
    job.saves({"c000": {"tx": TX}, "c005": {}})
    job.stop()
    if not has_notes:
        (job.folder / ".labelling.json").unlink()

    for left, capture in ((2, "c000"), (1, "c005")):
        job.start("--count", "2", "--device", "rx")
        shows(page, capture)
        expect(page.locator("#progress")).to_have_text(f"{left} to do")
        drag(page, RX)
        until(lambda name=capture: "rx" in job.boxes()[name])
        job.stop()
    assert job.boxes() == {"c000": {"tx": TX, "rx": RX}, "c005": {"rx": RX}}


@pytest.mark.parametrize("is_rx_in_view", [True, False])
@pytest.mark.slow
def test_a_frame_that_reads_done_under_one_device_is_in_the_table(job, is_rx_in_view):
    page = job.page
    job.start("--count", "2")
    drag(page, TX)
    if is_rx_in_view:
        drag(page, RX)
    page.keyboard.press("n")
    shows(page, "c005")
    drag(page, TX)
    until(lambda: "c005" in read_notes(Survey.load(job.folder)).frames)
    job.stop()

    job.start("--count", "2", "--device", "tx")
    if is_rx_in_view:
        shows(page, "c005, front (half done)")
        drag(page, RX)
    expect(page.locator("#progress")).to_contain_text("All done")
    expect(page.locator(".radio.rx")).to_be_visible(visible=is_rx_in_view)
    boxes = {"tx": TX, "rx": RX} if is_rx_in_view else {"tx": TX}
    assert job.boxes() == {"c005": boxes, "c000": boxes}


@pytest.mark.slow
def test_a_second_pass_asks_for_the_radio_that_the_first_did_not_reach(job):
    page = job.page
    job.start("--count", "2", "--device", "tx")
    drag(page, TX)
    job.saves(first := {"c000": {"tx": TX}})
    job.stop()

    job.start("--count", "2", "--device", "rx")
    shows(page, "c005")
    drag(page, RX)
    expect(page.locator("#prompt")).to_have_text("Drag a tight box round the transmitter")
    until(lambda: "c005" in read_notes(Survey.load(job.folder)).frames)
    assert job.boxes() == first
    drag(page, TX)
    job.saves(first | {"c005": {"tx": TX, "rx": RX}})
    assert half_done_frames(Survey.load(job.folder)) == [("c000", "front")]

    page.keyboard.press("n")
    shows(page, "c000")
    drag(page, nudged(TX))  # The receiver stands in front of the transmitter.
    job.saves({"c005": {"tx": TX, "rx": RX}, "c000": {"tx": TX, "rx": nudged(TX)}})
    assert half_done_frames(Survey.load(job.folder)) == []


@pytest.mark.slow
def test_hiding_a_radio_and_undoing_that_keeps_its_note(job):
    table = (
        "capture,camera,device,x0,y0,x1,y1,note\n"
        "c005,front,tx,100.0,150.0,120.0,170.0,on the desk\n"
        "c005,front,rx,300.0,80.0,320.0,100.0,blurred\n"
    )
    (path := job.folder / "boxes.csv").write_text(table)
    job.start("--count", "1")
    job.page.get_by_text("rx is hidden").dblclick()
    job.saves({"c005": {"tx": TX}})
    job.page.click("#undo")
    job.saves({"c005": {"tx": TX, "rx": RX}})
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
    page.mouse.wheel(0, -600)
    until(lambda: on_screen(page, 120, 160)[0] - pointer[0] > 3.5 * (beside[0] - pointer[0]))
    assert on_screen(page, 110, 160) == pytest.approx(pointer, abs=4)


def test_stored_notes_open_and_are_kept_whole(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=3, cameras=["front"], boxed=0))
    half_done = {"front": {"boxes": {"tx": None}, "is_labelled": False}}
    (tmp_path / ".labelling.json").write_text(json.dumps({"frames": {"c001": half_done}, "new": ["c002"]}))
    change_answers(survey, ("c000", "front"), UNANSWERED, Answers(boxes={"tx": TX}, is_labelled=False), ENDS)
    stored = json.loads((tmp_path / ".labelling.json").read_text())
    assert stored["frames"]["c001"] == half_done and stored["new"] == ["c002"]


def test_after_a_break_the_same_frames_are_left_for_each_camera(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=12, boxed=0))

    def suggested(labelled):
        answers = dict.fromkeys(labelled, Answers(boxes={}, is_labelled=True))
        return [
            frame
            for frame, is_suggested in frames_to_list(survey, answers, 5, {}, {}).items()
            if is_suggested
        ]

    first = suggested([])
    assert [camera for _, camera in first] == 5 * ["back"] + 5 * ["front"]
    assert suggested(first[:3]) == first[3:]


def test_the_list_has_what_training_left_out_and_every_boxed_frame(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=6, cameras=["front"], boxed=3))
    left_out = {"c001": "its box is wrong", "c003": "it cannot be aligned", "c004": RADIO_NOT_FOUND}
    listed = frames_to_list(survey, read_answers(survey), 2, left_out, {})
    assert [name for name, _ in listed] == ["c004", "c001", "c000", "c002", "c003"]
    assert list(listed.values()) == [True, False, False, False, False]
