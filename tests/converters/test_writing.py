import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from beamvis.survey import Survey
from beamvis_convert.writing import save_boxes

HEADER = "capture;camera;device;x0;y0;x1;y1;poznámka\r\n"


def test_saving_a_box_leaves_all_else_in_the_table_as_it_was(tmp_path):
    other = "b;side;tx;1,5;2;8;9;žluťoučký kůň\r\n"
    (path := tmp_path / "boxes.csv").write_bytes(f"{HEADER}a;side;tx;1;2;8;9;Ťuk\r\n{other}".encode("cp1250"))
    save_boxes(tmp_path, {("a", "side"): {"tx": (3.25, 4, 9, 10)}, ("c", "side"): {}})
    expected = f"{HEADER}a;side;tx;3,2;4,0;9,0;10,0;Ťuk\r\n{other}c;side;;;;;;\r\n"
    assert path.read_bytes().decode("cp1250") == expected


def test_two_processes_that_each_label_one_radio_lose_no_save(tmp_path):
    box = (1, 2, 8, 9)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        saves = [
            pool.submit(save_boxes, tmp_path, {(f"c{number}", "side"): {end: box}}, [end])
            for number in range(100)
            for end in ("tx", "rx")
        ]
    assert not any(save.exception() for save in saves)
    assert [c.boxes for c in Survey.load(tmp_path).captures] == [{"side": {"tx": box, "rx": box}}] * 100
