import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.cli import main
from beamvis.survey import Survey
from beamvis.survey.doubts import find_doubts
from beamvis.survey.table import write_table

NUMBERS = np.arange(120)
TIMES_S = NUMBERS * 0.05
PASSES = NUMBERS // 40
NAMES = [f"c{number}" for number in NUMBERS]
UNORDERED_NAMES = [f"c{number * 47 % 120}" for number in NUMBERS]


def load(folder, times, groups=PASSES, names=NAMES):
    write_table(folder / "sweeps.csv", ["capture", "tx_beam"], [[name, 1] for name in names])
    write_table(
        folder / "captures.csv", ["capture", "group", "time_s"], zip(names, groups, times, strict=True)
    )
    survey = Survey.load(folder)
    by_name = {capture.name: capture.time_s for capture in survey.captures}
    return np.array([by_name[name] for name in names]), list(find_doubts(survey))


@pytest.mark.parametrize(
    ("groups", "names"), [(PASSES, NAMES), ([""] * 120, NAMES), (PASSES, UNORDERED_NAMES)]
)
@pytest.mark.parametrize("jitter_s", [0, 0.01])
def test_passes_whose_clocks_start_again_are_laid_end_to_end(tmp_path, groups, names, jitter_s):
    times_s, doubts = load(tmp_path, NUMBERS % 40 * 0.05 + PASSES * jitter_s, groups, names)
    assert np.diff(times_s) == pytest.approx(np.where(np.diff(PASSES), 60, 0.05)) and not doubts


def test_unix_time_in_milliseconds_is_read_as_seconds(tmp_path):
    times_s, doubts = load(tmp_path, 1_800_000_000_000 + NUMBERS * 50)
    assert times_s - 1_800_000_000 == pytest.approx(TIMES_S, abs=1e-6) and not doubts


@pytest.mark.parametrize(
    ("times", "groups", "names"),
    [
        (TIMES_S, PASSES, NAMES),
        (TIMES_S, NUMBERS % 5, NAMES),
        (TIMES_S, NUMBERS // 10 % 3, UNORDERED_NAMES),
        (TIMES_S, [""] * 120, UNORDERED_NAMES),
        (TIMES_S - 100 * PASSES, PASSES, NAMES),
        (1_800_000_000 + 50 * NUMBERS, PASSES, NAMES),
        (NUMBERS, PASSES, NAMES),
    ],
)
def test_one_clock_in_seconds_is_left_as_it_is(tmp_path, times, groups, names):
    times_s, doubts = load(tmp_path, times, groups, names)
    assert times_s.tolist() == times.tolist() and not doubts


@pytest.mark.parametrize(
    ("times", "cause"),
    [(TIMES_S // 1, "rounded"), (TIMES_S.round(1), "rounded"), (NUMBERS * 50, "by 50 .* milliseconds")],
)
def test_times_that_cannot_be_read_are_named_and_give_no_figures(tmp_path, room, times, cause):
    for table in ("boxes.csv", "sweeps.csv"):
        shutil.copy(room.folder / table, tmp_path)
    names = [capture.name for capture in room.captures]
    write_table(tmp_path / "captures.csv", ["capture", "time_s"], zip(names, times, strict=False))
    output = CliRunner().invoke(main, ["evaluate", str(sample.BUNDLE), str(tmp_path)]).output
    assert re.search(f"Warning: .*captures.csv: .*{cause}", output)
    assert "no figures over time" in output and "Over time" not in output
