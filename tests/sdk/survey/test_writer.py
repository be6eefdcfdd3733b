from concurrent.futures import ThreadPoolExecutor

import pytest

from beamvis.survey import Survey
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
