import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from beamvis.codebook import Codebook
from beamvis.survey import Survey
from beamvis_convert.cli import main
from drawn_site import write_survey, write_table

WEIGHTS = np.arange(6).reshape(3, 2) * (0.25 - 0.5j) + 0.125


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def scenario(folder, power="unit1_pwr_60ghz", beam="unit1_beam_index", powers=True):
    rows = [f"{n},./cam/i{n}.jpg,./mm/p{n + 6}.txt,,2,{1 + n // 3}" for n in (1, 2, 3)]
    files = {
        "scenario1.csv": "\r\n".join([f"index,unit1_rgb,{power},,{beam},seq_index", *rows]),
        "resources/annotations/bbox/i1.txt": "1 0.2 0.2 0.1 0.1\n0 0.5 0.5 0.25 0.5\n",
        "resources/annotations/bbox/i2.txt": "0 0.5 0.5 0.25 0.5\n",
        "cam/readme": "",
    }
    swept = {
        "mm/p7.txt": "1e-1\r\n1.0\r\n1e-2\r\n",
        "mm/p8.txt": "1e-1\r\nnan\r\n10\r\n",
        "mm/p9.txt": "1\n1\n1",
    }
    write(folder, files | (swept if powers else {}))
    cv2.imwrite(str(folder / "cam/i2.jpg"), np.zeros((40, 80, 3), np.uint8))
    return folder


@pytest.mark.parametrize("names", [(), ("unit1_pwr_1", "beam_index_1"), ("unit1_pwr_1", "unit1_beam")])
def test_a_deepsense_scenario_becomes_a_survey(tmp_path, names):
    assert (
        run("import", "deepsense", scenario(tmp_path / "in", *names), "-o", tmp_path / "out").exit_code == 0
    )
    survey = Survey.load(tmp_path / "out")
    assert survey.sweeps.pairs == [(None, 1), (None, 2), (None, 3)]
    assert [row.tolist() for row in survey.sweeps.values.values()] == [
        [-10, 0, -20],
        [-10, -20, 10],
        [0, 0, 0],
    ]
    assert [c.boxes.get("street") for c in survey.captures] == [
        {"tx": (360, 135, 600, 405)},
        {"tx": (30, 10, 50, 30)},
        None,
    ]
    assert [(c.group, len(c.images)) for c in survey.captures] == [
        ("pass-1", 0),
        ("pass-1", 1),
        ("pass-2", 0),
    ]
    assert (
        "exists; choose a new folder"
        in run("import", "deepsense", tmp_path / "in", "-o", tmp_path / "out").output
    )


def test_deepsense_labels_are_used_only_without_powers(tmp_path):
    run("import", "deepsense", scenario(tmp_path / "in", powers=False), "-o", tmp_path / "out")
    sweeps = Survey.load(tmp_path / "out").sweeps
    assert (sweeps.has_snr, sweeps.pairs) == (False, [(None, 2)])


def test_a_codebook_for_an_end_that_was_not_swept_is_refused(tmp_path):
    write(tmp_path, {"sweeps.csv": "capture,rx_beam\na,1\n"})
    options = "--end", "tx", "--array", "4x1", "--azimuths", "0", "--numbers", "1"
    assert "has no tx beams" in run("import", "codebook", "-o", tmp_path, *options).output


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.npy", lambda path: np.save(path, WEIGHTS.T)),
        ("w.npy", lambda path: np.save(path, np.stack([WEIGHTS.real, WEIGHTS.imag], -1))),
        ("w.mat", lambda path: savemat(path, {"angles": [1, 2, 3], "W": WEIGHTS})),
        ("w.csv", lambda path: np.savetxt(path, WEIGHTS, delimiter=",")),
        (
            "w.csv",
            lambda path: path.write_text(
                "\r\n".join(
                    ";".join(f"{w.real} - {-w.imag + 0}i".replace(".", ",") for w in r) for r in WEIGHTS
                )
            ),
        ),
    ],
)
def test_weights_are_read_from_each_format(tmp_path, name, save):
    save(tmp_path / name)
    result = run("import", "codebook", tmp_path / name, "-o", tmp_path, "--end", "rx", "--numbers", "4,59:60")
    assert "3 beams of 2 elements" in result.output
    weights = Codebook.load(tmp_path / "rx_codebook.json").weights
    assert list(weights) == [4, 59, 60] and np.array_equal(list(weights.values()), WEIGHTS)


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (WEIGHTS, [], "either axis could be the beams"),
        (WEIGHTS[:2], ["--numbers", "0:1"], "either axis could be the beams"),
        (WEIGHTS.real, ["--beams-in", "rows"], "Real numbers are ambiguous"),
        (WEIGHTS[:1], ["--beams-in", "rows"], "beams, and these weights have 1"),
        (np.ones((9, 2), complex), ["--beams-in", "rows"], "give --numbers, such as 0:8"),
        (WEIGHTS, ["--numbers", "1:3"], "has swept beam 0"),
        (np.array([{}]), [], "expected an array of numbers"),
    ],
)
def test_an_ambiguous_codebook_is_refused(tmp_path, array, options, message):
    np.save(write_survey(tmp_path, count=1, pictures=False) / "w.npy", array)
    assert (
        message
        in run("import", "codebook", tmp_path / "w.npy", "-o", tmp_path, "--end", "rx", *options).output
    )
    assert not (tmp_path / "rx_codebook.json").exists()


@pytest.mark.parametrize("top", ["Array 2", "0,1", "1j"])
def test_a_title_or_a_header_is_not_taken_for_weights(tmp_path, top):
    (path := tmp_path / "w.csv").write_text(f"{top}\n1+1j,2j\n")
    assert "no title, header" in run("import", "codebook", path, "-o", tmp_path, "--end", "rx").output


@pytest.mark.parametrize("line", ["{n},1+1j,2j", "1+1j,2j,{n}", "({n}+0j),1j,1j"])
def test_a_column_of_row_numbers_is_not_taken_for_an_element(tmp_path, line):
    (path := tmp_path / "w.csv").write_text("\n".join(line.format(n=n) for n in (0, 1, 59)))
    result = run("import", "codebook", path, "-o", tmp_path, "--end=rx", "--numbers=0:2", "--beams-in=rows")
    assert "column runs from 0 to 59, like row numbers" in result.output


def test_a_column_of_angles_is_not_taken_for_an_element(tmp_path):
    (path := tmp_path / "w.csv").write_text("22.5,1,1j\n7.5,1,-1j\n")
    assert "runs from 22.5 to 7.5" in run("import", "codebook", path, "-o", tmp_path, "--end=rx").output


def test_a_polygon_at_the_frames_edge_is_not_taken_for_a_pose(tmp_path):
    folder = write_survey(tmp_path / "s", count=2, boxed=0)
    source = write(tmp_path / "export", {"front-c001.txt": "0 .014 .779 .038 .786 .029 .804 .004 .797"})
    run("import", "yolo", source, "-o", folder, "--tx=0")
    assert Survey.load(folder).captures[1].boxes == {"front": {"tx": (1.9, 210.3, 18.2, 217.1)}}


def test_a_steering_codebook_equals_the_sample_rooms(tmp_path, room):
    options = "import", "codebook", "-o", tmp_path, "--end", "tx", "--array", "4x3", "--azimuths", "-60:60:10"
    run(*options, "--numbers", "0:24:2")
    for number, weights in Codebook.load(tmp_path / "tx_codebook.json").weights.items():
        assert weights == pytest.approx(room.codebooks["tx"].weights[number], abs=1e-6)
    assert "--replace" in run(*options).output


def test_split_keeps_groups_whole_and_every_value(tmp_path):
    folder = write_survey(tmp_path / "all", count=12)
    write_table(
        folder / "captures.csv", "capture group", [(f"c{n:03d}", f"=pass{n // 3}") for n in range(12)]
    )
    run("split", folder, "-o", tmp_path / "parts")
    whole, parts = Survey.load(folder), [Survey.load(tmp_path / "parts" / name) for name in ("train", "test")]
    assert [len({c.group for c in part.captures}) for part in parts] == [3, 1]
    assert ",'=pass" in (tmp_path / "parts/test/captures.csv").read_text()
    copies = {c.name: (c, part) for part in parts for c in part.captures}
    for capture in whole.captures:
        copy, part = copies[capture.name]
        assert (copy.group, copy.boxes, part.codebooks) == (capture.group, capture.boxes, whole.codebooks)
        assert np.array_equal(part.sweeps.values[copy.name], whole.sweeps.values[copy.name])
        assert copy.images["back"].read_bytes() == capture.images["back"].read_bytes()


def test_split_keeps_every_tables_further_columns(tmp_path):
    folder = write_survey(tmp_path / "all", count=4)
    for table in folder.glob("*.csv"):
        header, *rows = table.read_text().splitlines()
        table.write_text("\n".join([f"{header},Poznámka", *(f"{row},kůň" for row in rows)]), "cp1250")
    run("split", folder, "-o", tmp_path / "parts")
    for name in ("frames.csv", "boxes.csv", "sweeps.csv"):
        header, *rows = (tmp_path / "parts/test" / name).read_text("cp1250").splitlines()
        assert header.endswith(",Poznámka") and rows and all(row.endswith(",kůň") for row in rows)


@pytest.mark.parametrize("command", ["split", "train"])
def test_groups_under_another_heading_are_asked_about(tmp_path, command):
    folder = write_survey(tmp_path / "all", count=12, pictures=False)
    write_table(folder / "captures.csv", "capture pass", [(f"c{n:03d}", n // 3) for n in range(12)])
    assert "which column is the group?" in run(command, folder, "-o", tmp_path / "out").output
    assert not (tmp_path / "out").exists()


BOXES = "0 0.25 0.5 0.1 0.2\n1 0.1 0.1 0.1 0.1\n"


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (
            {"obj.names": "TX\nperson\n", "train.txt": "a b", "obj_train_data/front-c001.txt": BOXES},
            ["--tx=tx"],
        ),
        ({"classes.txt": "ap\ncar\n", "labels/0a1b2c3d-front-c001.txt": BOXES}, ["--tx", "ap"]),
        ({"data.yaml": "names: ['tx', 'cup', 'rx']", "valid/labels/front-c001_jpg.rf.9f3a.txt": BOXES}, []),
        ({"classes.txt": "tx", "labels/9f8e7d6c__1a2b3c4d-front-c001.txt": BOXES}, []),
        ({"train/_darknet.labels": "cup\ntx", "train/front-c001.txt": "1 0.25 0.5 0.1 0.2"}, ["--tx=tx"]),
        ({"classes.txt": "tx", "front-c001.txt": "0 0.25 0.5 0.1 0.2 0.22 0.45 2 0.27 0.55 1"}, []),
        ({"classes.txt": "tx", "front-c001.txt": "0 0.25 0.5 0.1 0.2 0.22 0.45 1"}, []),
        ({"data.yaml": "kpt_shape: [1, 2]\nnames: [tx]", "front-c001.txt": "0 0.25 0.5 0.1 0.2 0.9 0.9"}, []),
        ({"front-c001.txt": "3 0.2 0.4 0.3 0.5 0.25 0.6"}, ["--tx", "3"]),
    ],
)
def test_yolo_exports_add_boxes_and_leave_the_others(tmp_path, files, options):
    before = Survey.load(write_survey(tmp_path / "s", count=3, boxed=1))
    source = write(
        tmp_path / "export", files | {"front-c002.txt": "", "front-c000.txt": list(files.values())[-1]}
    )
    assert "1 frames boxed" in run("import", "yolo", source, "-o", before.folder, *options).output
    boxes = [capture.boxes for capture in Survey.load(before.folder).captures]
    assert boxes == [before.captures[0].boxes, {"front": {"tx": (96, 108, 144, 162)}}, {}]


def test_a_yolo_import_touches_no_other_camera_or_radio(tmp_path):
    folder = write_survey(tmp_path / "s", count=2)
    for image in folder.glob("*.jpg"):
        (folder / image.name.split("-")[0]).mkdir(exist_ok=True)
        image.rename(folder / image.name.replace("-", "/"))
    (folder / "frames.csv").write_text((folder / "frames.csv").read_text().replace("-", "/"))
    expected = [capture.boxes for capture in Survey.load(folder).captures]
    source = write(tmp_path / "export", {"front/c000.txt": BOXES, "back/c001.txt": BOXES})
    run("import", "yolo", source, "-o", folder, "--tx=0", "--camera=front", "--replace")
    expected[0]["front"]["tx"] = 96, 108, 144, 162
    assert [capture.boxes for capture in Survey.load(folder).captures] == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"classes.txt": "tx\nreceiver", "front-c001.txt": BOXES}, "say which are the radios"),
        ({"classes.txt": "ap", "front-c001.txt": BOXES}, "say which are the radios"),
        (
            {"classes.txt": "tx", "front-c001.txt": "0 120 135 48 54"},
            "front-c001.txt, line 1: expected a class",
        ),
        ({"classes.txt": "tx", "front-c001.txt": BOXES * 2}, "at most one box for each radio"),
        ({"classes.txt": "tx", "front-c001.txt": "0 0.25 0.5 0.1 0.2 0.22 0.45"}, "needs kpt_shape"),
        ({"classes.txt": "tx", "front-c001.txt": "0 .5 .5 .1 .1 .48 .48 .93 .52 .5 .88"}, "needs kpt_shape"),
        ({"classes.txt": "tx", "front-c001.txt": "0 .5 .5 .1 .1 .48 .48 .56 .5"}, "needs kpt_shape"),
        ({"classes.txt": "tx", "other.txt": BOXES}, "expected label files named like the frames"),
    ],
)
def test_a_faulty_yolo_export_changes_nothing(tmp_path, files, message):
    before = (write_survey(tmp_path / "s", count=2, boxed=1) / "boxes.csv").read_bytes()
    assert message in run("import", "yolo", write(tmp_path / "export", files), "-o", tmp_path / "s").output
    assert (tmp_path / "s/boxes.csv").read_bytes() == before


def import_index(folder, columns, rows, files=()):
    lines = [f"index,{columns}", *(f"{number},{row}" for number, row in enumerate(rows, 1))]
    write(folder / "in", {"scenario1.csv": "\n".join(lines), **dict(files)})
    output = run("import", "deepsense", folder / "in", "-o", folder / "out").output
    return Survey.load(folder / "out"), output


@pytest.mark.parametrize(
    ("column", "stamps", "times_s"),
    [
        (
            "time_stamp[UTC]",
            ["['03-20-31-142']", "['03-20-32-0']", "['03-20-32-71']"],
            [12031.142, 12032, 12032.071],
        ),
        ("time_stamp", ["23:59:59-950000", "00:00:00-50000"], [86399.95, 86400.05]),
        ("time_stamp", ["noon"], [None]),
        ("time_stamp", ["03-20-31-0"] * 12, [None] * 12),
    ],
)
def test_deepsense_time_stamps_become_seconds(tmp_path, column, stamps, times_s):
    survey, output = import_index(tmp_path, f"unit1_beam,{column}", [f"1,{stamp}" for stamp in stamps])
    assert [capture.time_s for capture in survey.captures] == times_s
    assert ("left without a time" in output) == (None in times_s)


def test_of_a_deepsense_rows_frames_the_last_is_taken(tmp_path):
    columns = "unit1_beam,unit1_rgb_1,unit1_rgb_10,unit1_rgb_5"
    survey, _ = import_index(
        tmp_path, columns, ["1,a.jpg,c.jpg,b.jpg"], {f"{name}.jpg": name for name in "abc"}
    )
    assert survey.captures[0].images["street"].name == "c.jpg"


@pytest.mark.parametrize(
    ("powers", "levels_db"),
    [("-61.5 -48 -70", [-61.5, -48, -70]), ("-6 -2 10", [-6, -2, 10]), ("0.1 -0.001 10", [-10, -10, 10])],
)
def test_deepsense_powers_may_be_in_db(tmp_path, powers, levels_db):
    survey, _ = import_index(tmp_path, "unit1_pwr_60ghz", ["p.txt"], {"p.txt": powers})
    assert survey.sweeps.values["000001"].tolist() == levels_db


@pytest.mark.parametrize(
    "content",
    [
        b"# Created by Octave 8.4.0\n# name: W\n# type: complex matrix\n# rows: 1\n# columns: 1\n (1,0)\n",
        b" 1.00000000e+00 0.00000000e+00\n" * 9,
        b"Octave-1-L\0\1\0\0\0W",
    ],
)
def test_a_mat_file_that_is_not_matlabs_is_named_with_its_remedy(tmp_path, content):
    (tmp_path / "w.mat").write_bytes(content)
    assert (
        "save it with -v7"
        in run("import", "codebook", tmp_path / "w.mat", "-o", tmp_path, "--end", "rx").output
    )
