import hashlib
import struct
import unicodedata

import cv2
import numpy as np
import pytest
from PIL import Image

from beamvis import BeamvisError
from beamvis.codebook import Codebook
from beamvis.survey import Survey
from beamvis.survey.doubts import find_doubts, require_no_doubt

BOXES = "capture,camera,device,x0,y0,x1,y1\n"
FRAMES = "capture,camera,image\na,side,a.png\n"


def load(folder, **files):
    cv2.imwrite(str(folder / "a.png"), np.zeros((30, 40, 3), np.uint8))
    for name, text in files.items():
        (folder / f"{name}.{'json' if 'codebook' in name else 'csv'}").write_text(text, encoding="utf-8")
    return Survey.load(folder)


def test_quality_is_the_mean_with_lost_samples_at_the_lowest_reading(tmp_path):
    rows = "a,59,10\na,59,NaN\na,3,6\na,3,8\nb,3,\nb,7,2\n"
    sweeps = load(tmp_path, sweeps="capture,rx_beam,snr_db\n" + rows).sweeps
    assert sweeps.pairs == [(None, 3), (None, 7), (None, 59)]
    np.testing.assert_array_equal(sweeps.values["a"], [7, np.nan, 6])
    np.testing.assert_array_equal(sweeps.values["b"], [2, 2, np.nan])


def test_rows_without_snr_are_winners(tmp_path):
    survey = load(tmp_path, sweeps="capture,tx_beam,rx_beam\na,5,1\na,5,1\na,2,0\nb,2,0\n")
    assert not survey.sweeps.has_snr
    assert survey.sweeps.values["a"].tolist() == [1, 2]
    assert survey.codebooks["tx"].weights == {2: None, 5: None}


def test_hidden_differs_from_unlabelled_and_groups_default_to_the_capture(tmp_path):
    survey = load(
        tmp_path,
        boxes=BOXES + "a,side,TX,1,2,8,9\nb,side,NA,NA,NA,,\n",
        sweeps="capture,tx_beam,rx_beam\nc,1,N/A\n",
        captures="capture,group,time_s\na,pass,0.5\nb,N/A,\n",
    )
    assert [c.boxes for c in survey.captures] == [{"side": {"tx": (1, 2, 8, 9)}}, {"side": {}}, {}]
    assert [(c.group, c.time_s) for c in survey.captures] == [("pass", 0.5), ("b", None), ("c", None)]


def test_a_name_is_the_same_in_any_case_or_without_its_leading_zeros(tmp_path):
    (capture,) = load(
        tmp_path,
        frames="capture,camera,image\n007,Côté,a.png\n",
        boxes=BOXES + unicodedata.normalize("NFD", "7,CÔTÉ,tx,1,2,8,9\n") + "007,côté,rx,2,3,8,9\n",
        sweeps="capture,tx_beam\n7,1\n",
        captures="capture,group\n07,pass\n",
    ).captures
    assert (capture.name, capture.group, list(capture.boxes["Côté"])) == ("007", "pass", ["tx", "rx"])


def test_paths_may_have_backslashes_and_accents_and_photographs_their_exif_rotation(tmp_path):
    (tmp_path / "côté").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 40)).save(tmp_path / "côté/a.jpg", exif=exif)
    survey = load(tmp_path, frames=unicodedata.normalize("NFD", "capture,camera,image\na,side,côté\\a.jpg"))
    assert survey.frame(survey.captures[0], "side").shape == (30, 40, 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "expected a folder with frames.csv"),
        ({"frames": FRAMES + "b,side,b.png"}, "frames.csv, line 3: the image b.png is missing"),
        ({"frames": FRAMES + "a,side,frames.csv"}, "line 3: .* already has another image"),
        ({"frames": "capture,camera,image\na,side,frames.csv"}, "frames.csv: expected a JPEG"),
        (
            {"frames": FRAMES, "boxes": BOXES + "a,side,tx,30,2,45,9"},
            "tx box of capture a.* outside its 40 x 30",
        ),
        ({"boxes": BOXES + "a,side,tx,9,2,3,9"}, "line 2: expected x0 < x1"),
        ({"boxes": BOXES + "a,side,tx,1,,3,9"}, "line 2: y0 has no value"),
        ({"boxes": BOXES + "a,side,tx,0.1,0.2,0.3,0.4"}, "line 2: expected a box in pixels"),
        ({"boxes": BOXES + "a,side,ap,1,2,8,9"}, "line 2: expected tx, rx or unknown"),
        ({"boxes": BOXES + "a,side,,1,2,8,9"}, "line 2: expected tx, rx or unknown"),
        ({"boxes": BOXES + "a,side,tx,1,2,8,9\na,side,tx,2,2,8,9"}, "line 3: .* another tx box"),
        (
            {"sweeps": "capture,tx_beam\na,9", "tx_codebook": '{"beams":[{"index":1}]}'},
            "line 2: tx_beam 9 is not",
        ),
        ({"sweeps": "capture,tx_beam,rx_beam\na,1,2\na,1,"}, "line 3: expected rx_beam on every row"),
        ({"sweeps": "capture,tx_beam,snr\na,1,2"}, "expected a column snr_db, found snr"),
        ({"sweeps": "capture,tx_beam,power\na,1,2\na,2,3\na,3,1"}, "expected a column snr_db"),
        (
            {"sweeps": "capture,tx_beam,rssi" + "".join(f"\n{n // 5},{n},3" for n in range(9, 25))},
            "list 5 beam",
        ),
        ({"sweeps": "capture,Tx sector,rx_beam\na,1,2"}, "expected a column tx_beam, found tx_sector"),
        ({"sweeps": "capture,tx_beam,snr_db\na,1,"}, "every snr_db is empty"),
        (
            {"frames": FRAMES, "rx_codebook": '{"beams":[{"index":1},{"index":1}]}'},
            "beam 1 is listed 2 times",
        ),
        ({"frames": FRAMES, "rx_codebook": '{"beams":[{"index":1,"weights":[1]}]}'}, "beams.0.weights.0"),
        ({"frames": FRAMES, "rx_codebook": "{"}, "rx_codebook.json: Invalid JSON"),
        ({"frames": FRAMES, "rx_codebook": '{"beams":\n[{"index": \u22121}]}'}, "minus sign in column 12"),
    ],
)
def test_a_faulty_survey_is_refused_with_the_place(tmp_path, files, message):
    with pytest.raises(BeamvisError, match=message):
        survey = load(tmp_path, **files)
        survey.frames(survey.captures[0], survey.cameras)


def test_a_codebooks_identity_is_the_documented_hash_of_numbers_and_weights():
    codebook = Codebook(beams=[{"index": 9, "azimuth_deg": 5, "weights": [[0.5, -0.0]]}, {"index": 2}])
    packed = struct.pack("<IIIIff", 2, 0, 9, 1, 0.5, -0.0)
    assert codebook.identity == hashlib.sha256(packed).hexdigest()


@pytest.mark.parametrize("key", ["weights", "Weights", "weight", "WEIGHT "])
def test_a_codebooks_weights_are_read_under_each_spelling(tmp_path, key):
    codebook = f'{{"beams": [{{"Index": 1, "{key}": [[0.5, -1]]}}]}}'
    survey = load(tmp_path, sweeps="capture,tx_beam\na,1", tx_codebook=codebook)
    assert survey.codebooks["tx"].weights[1].tolist() == [0.5 - 1j] and not list(find_doubts(survey))


FOUR = "capture,tx_beam\na,1\nb,1\nc,1\nd,1\n"
TABS = BOXES.replace(",", "\t")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"captures": "capture,Group ID\na,1\nb,2"}, "which column is the group. If it is 'Group ID'"),
        ({"captures": "capture,groups\na,1\nb,2"}, "If it is 'groups'"),
        ({"frames": FRAMES, "boxes": BOXES + "a,side.,tx,1,2,8,9"}, "'side' and 'side.' differ only in"),
        ({"frames": FRAMES + "b,si-de,a.png"}, "'si-de' and 'side' differ only in"),
        ({"captures": "capture,pass,group\na,1,\nb,,from-c00001"}, "If it is 'pass'"),
        ({"captures": "capture,Durchgang\na,x\nb,x\nc,y\nd,y"}, "If it is 'Durchgang'"),
        ({"captures": "capture,group\na.jpg,1\nb.jpg,1"}, "line 2: 2 names such as 'a.jpg' match no capture"),
        (
            {"boxes": TABS + "a\tside\ttx\t1,206\t20\t1,230\t44"},
            "line 2: .* 0.024 x 24 .* 1,206 has a thousands",
        ),
        ({"boxes": BOXES + "a,side,tx,1.206,20,1.230,44"}, "1.206 has a thousands"),
        ({"tx_codebook": '{"beams": [{"index": 1, "awv": [[1, 0]]}]}'}, "something under 'awv'"),
        ({"tx_codebook": '{"beams": [{"index": 1, "weight": [1, 0]}]}'}, "something under 'weight'"),
        ({"tx_codebook": '{"Beams": [{"index": 1, "Weights": "1+0j"}]}'}, "something under 'Weights'"),
        (
            {"captures": "capture,Durchgang,group\na,x,\nb,x,\nx,,\nc,y,\nd,y,\ne,,new"},
            "'Durchgang'.* the 5 rows",
        ),
    ],
)
def test_a_survey_that_may_be_misread_opens_and_is_doubted(tmp_path, files, message):
    survey = load(tmp_path, sweeps=FOUR, **files)
    with pytest.raises(BeamvisError, match=message):
        require_no_doubt(survey)


@pytest.mark.parametrize(
    "captures",
    [
        "capture,note\na,\nb,door open\nc,\nd,",
        "capture,taken_by,laptop\na,x,1\nb,y,2",
        "capture,operator\na,x\nb,x\nc,x\nd,x",
        "capture,pass,group\na,1,\nb,2,",
        "capture,pass,group\na,1,x\nb,2,y",
        "capture,group\na,1\nb,1\nc,2\nd,2\ndeleted,2",
    ],
)
def test_other_columns_and_deleted_captures_raise_no_doubt(tmp_path, captures):
    assert not list(find_doubts(load(tmp_path, sweeps=FOUR, captures=captures)))


@pytest.mark.parametrize(
    "files",
    [
        {"frames": "capture,camera,image\na,x+,a.png\na,x-,a.png\nb,x+,a.png"},
        {"boxes": BOXES + "a,x+,tx,1,2,8,9\nb,x-,tx,1,2,8,9"},
    ],
)
def test_two_cameras_whose_names_differ_by_a_sign_raise_no_doubt(tmp_path, files):
    assert not list(find_doubts(load(tmp_path, sweeps=FOUR, **files)))


def test_a_codebooks_other_keys_are_passed_over(tmp_path):
    codebook = '{"name": "a", "beams": [{"index": 1, "Azimuth_deg": "n/a", "tags": ["wide"]}]}'
    survey = load(tmp_path, sweeps=FOUR, tx_codebook=codebook)
    assert survey.codebooks["tx"] == Codebook.of_numbers([1]) and not list(find_doubts(survey))
