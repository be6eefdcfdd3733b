"""On a small board, input that would not fit is refused."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from beamvis import sample
from beamvis.console import Commands
from beamvis.errors import SurveyError
from beamvis.memory import find_memory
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


def test_ulimit_shrinks_the_limits_too():
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from beamvis import memory; print(memory.within_memory(10**9, 1024), memory.describe_memory())"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "1048576 this process may use 1024 MB, as set by ulimit -d\n"


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "300000000"}),
        ("0::/pods/one", {"pods/one/memory.max": "max", "pods/memory.max": "300000000"}),
        ("5:cpu:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "300000000"}),
    ],
)
def test_so_does_a_container(tmp_path, membership, limits):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": limits[name] for name in limits}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert find_memory(tmp_path) == (300_000_000, "its container or service")


@pytest.mark.parametrize(
    "work",
    [lambda: np.empty(2**60, np.uint8), lambda: cv2.resize(np.zeros((2, 2, 4)), (2**24, 2**24))],
    ids=["NumPy", "OpenCV"],
)
def test_a_command_that_runs_out_of_memory_says_so_in_one_line(work):
    commands = Commands()
    commands.command("work")(work)
    output = CliRunner().invoke(commands, ["work"]).output
    assert output.startswith("Error: out of memory: this process may use") and output.count("\n") == 1
