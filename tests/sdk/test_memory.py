"""On a small board, input that would not fit is refused."""

import subprocess
import sys

import pytest
from PIL import Image

from beamvis import sample
from beamvis.errors import SurveyError
from beamvis.survey import Survey

ONE_GIGABYTE = """
import os
own = os.sysconf
os.sysconf = lambda name: 10**9 // own("SC_PAGE_SIZE") if name == "SC_PHYS_PAGES" else own(name)
from beamvis.cli import main
main()
"""


def on_a_board(*arguments):
    return subprocess.run(
        [sys.executable, "-c", ONE_GIGABYTE, *arguments], capture_output=True, text=True
    ).stderr


def test_a_picture_of_108_million_pixels_is_too_large_for_one_gigabyte(tmp_path):
    Image.new("1", (12_000, 9000)).save(tmp_path / "large.png")
    assert "expected at most 62,4" in on_a_board("predict", sample.BUNDLE, tmp_path / "large.png")


def test_so_is_a_table_of_300_megabytes(tmp_path):
    with (tmp_path / "sweeps.csv").open("wb") as file:
        file.truncate(300 * 2**20)
    assert "expected at most 190 MB, found 300 MB" in on_a_board("evaluate", sample.BUNDLE, tmp_path)


def test_a_survey_may_have_only_so_many_captures(tmp_path, monkeypatch):
    (tmp_path / "sweeps.csv").write_text("capture,tx_beam\na,1\nb,2\nc,1\na,1\n")
    monkeypatch.setattr("beamvis.survey.table.MAX_NAMES", 3)
    assert len(Survey.load(tmp_path).captures) == 3
    monkeypatch.setattr("beamvis.survey.table.MAX_NAMES", 2)
    with pytest.raises(SurveyError, match="expected at most 2 captures"):
        Survey.load(tmp_path)
