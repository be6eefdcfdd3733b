import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from beamvis.survey import Survey, journal
from beamvis.survey.new_rows import NewCapture, Picture
from beamvis.survey.writer import SurveyWriter

HEADER = "capture;camera;device;x0;y0;x1;y1;poznámka\r\n"


def test_saving_a_box_leaves_all_else_in_the_table_as_it_was(tmp_path):
    other = "b;side;tx;1,5;2;8;9;žluťoučký kůň\r\n"
    (path := tmp_path / "boxes.csv").write_bytes(f"{HEADER}a;side;tx;1;2;8;9;Ťuk\r\n{other}".encode("cp1250"))
    SurveyWriter(tmp_path).set_boxes({("a", "side"): {"tx": (3.25, 4, 9, 10)}, ("c", "side"): {}})
    expected = f"{HEADER}a;side;tx;3,2;4,0;9,0;10,0;Ťuk\r\n{other}c;side;;;;;;\r\n"
    assert path.read_bytes().decode("cp1250") == expected


@pytest.mark.parametrize(
    ("note", "encoding"), [("Łódź…", "cp1250"), ("まあ", "shift_jis"), ("стена", "cp866")]
)
def test_a_note_that_ends_in_what_looks_like_a_space_is_kept(tmp_path, note, encoding):
    before = f"capture,camera,device,x0,y0,x1,y1,note\nb,side,tx,1,2,8,9,{note}\n".encode(encoding)
    (tmp_path / "boxes.csv").write_bytes(before)
    SurveyWriter(tmp_path).set_boxes({("a", "side"): {}})
    assert (tmp_path / "boxes.csv").read_bytes().startswith(before)


def test_a_title_that_says_capture_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "frames.csv").write_text("Capture,Monday,room A\ncapture,camera,image\n")
    SurveyWriter(tmp_path).add([NewCapture("a", pictures={"side": Picture("a.jpg", b"")})])
    survey = Survey.load(tmp_path)
    SurveyWriter(tmp_path / "copy").copy(survey, survey.captures)
    assert Survey.load(tmp_path / "copy").captures[0].images == {"side": tmp_path / "copy/a.jpg"}


def set_boxes(folder, labels, devices):
    SurveyWriter(folder).set_boxes(labels, devices)


def test_two_writers_that_each_label_one_radio_lose_no_save(tmp_path):
    box = (1, 2, 8, 9)
    with ThreadPoolExecutor(2) as pool:
        saves = [
            pool.submit(set_boxes, tmp_path, {(f"c{number}", "side"): {end: box}}, [end])
            for number in range(100)
            for end in ("tx", "rx")
        ]
    assert not any(save.exception() for save in saves)
    assert all(lock.stat().st_mode & 0o666 == 0o666 for lock in tmp_path.glob(".lock"))
    assert [c.boxes for c in Survey.load(tmp_path).captures] == [{"side": {"tx": box, "rx": box}}] * 100


def capture(number):
    return NewCapture(f"c{number}", "walk", number + 0.5, measured={(5, 1): 7.25, (0, 0): 1.5})


def assert_holds(folder, count):
    survey = Survey.load(folder)
    assert [(c.group, c.time_s) for c in survey.captures] == [("walk", n + 0.5) for n in range(count)]
    assert survey.sweeps.pairs == [(0, 0), (5, 1)]
    assert [sweep.tolist() for sweep in survey.sweeps.values.values()] == [[1.5, 7.25]] * count


def save_again(folder, edit, delimiter=",", encoding="utf-8"):
    for path in folder.glob("*.csv"):
        rows = [edit(line.split(",")) for line in path.read_text().splitlines()]
        path.write_text("".join(delimiter.join(row) + "\n" for row in rows), encoding)


SAVES = {
    "columns swapped": (lambda cells: [cells[0], cells[2], cells[1], *cells[3:]],),
    "column added": (lambda cells: [cells[0], "note", *cells[1:]],),
    "semicolons": (lambda cells: [cell.replace(".", ",") for cell in cells], ";"),
    "UTF-16": (list, "\t", "utf-16"),
}


@pytest.mark.parametrize("save", SAVES)
def test_a_table_that_is_saved_between_captures_gets_rows_of_its_new_form(tmp_path, save):
    writer = SurveyWriter(tmp_path)
    writer.add([capture(0)])
    save_again(tmp_path, *SAVES[save])
    writer.add([capture(1)])
    assert_holds(tmp_path, 2)


@pytest.mark.parametrize("save", SAVES)
def test_so_does_one_that_is_saved_while_a_capture_is_being_added(tmp_path, monkeypatch, save):
    writer = SurveyWriter(tmp_path)
    writer.add([capture(0)])

    def save_once(_folder):
        monkeypatch.undo()
        save_again(tmp_path, *SAVES[save])

    monkeypatch.setattr(journal, "_sync_listing", save_once)
    writer.add([capture(1)])
    assert_holds(tmp_path, 2)


def test_a_writer_does_not_read_a_table_again_for_its_own_rows(tmp_path, monkeypatch):
    writer = SurveyWriter(tmp_path)
    writer.add([capture(0)])
    with monkeypatch.context() as patch:
        patch.setattr("beamvis.survey.table.TextFile", None)
        writer.add([capture(1)])
    assert_holds(tmp_path, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("lost_bytes", [0, 3, 11])
def test_a_survey_opens_unchanged_without_the_capture_that_a_crash_cut_short(
    tmp_path, monkeypatch, encoding, lost_bytes
):
    SurveyWriter(tmp_path).add([capture(0)])
    save_again(tmp_path, list, ",", encoding)

    def die_in_the_sweeps(descriptor):
        if os.path.samestat(status := os.fstat(descriptor), (tmp_path / "sweeps.csv").stat()):
            os.ftruncate(descriptor, status.st_size - lost_bytes)
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "fsync", die_in_the_sweeps)
        SurveyWriter(tmp_path).add([capture(1)])
    left = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_holds(tmp_path, 1)
    assert left == {path: path.read_bytes() for path in tmp_path.iterdir()}
    SurveyWriter(tmp_path).add([capture(1)])
    assert_holds(tmp_path, 2)
