import shlex
import shutil

import pytest
from click.testing import CliRunner

from beamvis.bundle.archive import Bundle
from beamvis.cli import main as sdk_main
from beamvis.codebook import Codebook
from beamvis_convert.cli import main
from drawn_site import write_survey


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.slow
def test_each_command_ends_with_the_next(tmp_path, monkeypatch, few_inputs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("beamvis_convert.training.compact.predictor.STEPS", 800)
    write_survey(tmp_path / "my site", cameras=["front"], pictures=False)
    programs = {"beamvis-convert": main, "beamvis": sdk_main}
    command, printed = ["beamvis-convert", "train", "my site", "-o", "my run"], []
    while command:
        done = CliRunner().invoke(programs[command[0]], command[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        printed.append(done.stdout)
        command = shlex.split(done.stdout.partition("Next:")[2])
    trained, exported, inspected = printed
    assert "best fixed beam" in trained and "cases agree" in exported and "front, boxes only" in inspected
    assert all("none, since they need frames with times" in output for output in (trained, inspected))


@pytest.mark.usefixtures("few_inputs")
def test_a_run_is_saved_replaced_and_exported_from_a_moved_survey(tmp_path, drawn_run):
    drawn_run.save(tmp_path / "run")
    drawn_run.save(tmp_path / "run")
    (moved := tmp_path / "deeper").mkdir()
    arguments = "export", (tmp_path / "run").rename(moved / "run"), "-o", tmp_path / "a.beamvis"
    assert "name it with --survey" in run(*arguments).output
    assert "front=" in run(*arguments, "--survey", drawn_run.survey).stdout


@pytest.mark.usefixtures("few_inputs")
def test_export_ships_the_codebook_that_the_survey_has_now(tmp_path, drawn_run):
    drawn_run.save(tmp_path / "run")
    survey = shutil.copytree(drawn_run.survey, tmp_path / "survey")
    run("import", "codebook", "-o", survey, "--end=tx", "--array=4x1", "--azimuths=-20:20:10", "--replace")
    result = run("export", tmp_path / "run", "--survey", survey, "-o", tmp_path / "a.beamvis")
    shipped = Bundle.load(tmp_path / "a.beamvis").manifest.site.codebooks["tx"]
    assert shipped == Codebook.load(survey / "tx_codebook.json") != drawn_run.site.codebooks["tx"]
    assert "tx codebook has changed" in result.output


def test_an_export_with_the_wrong_survey_keeps_the_old_bundle(tmp_path, drawn_run, room):
    drawn_run.save(tmp_path / "run")
    (bundle := tmp_path / "a.beamvis").write_text("old")
    result = run("export", tmp_path / "run", "-o", bundle, "--survey", room.folder)
    assert result.exit_code == 1 and "found ['side']" in result.output and bundle.read_text() == "old"


@pytest.mark.parametrize(
    ("command", "target"), [("train", "."), ("train", "boxes.csv"), ("export", "boxes.csv")]
)
def test_a_users_files_are_never_overwritten(tmp_path, command, target):
    before = {path: path.read_bytes() for path in write_survey(tmp_path, pictures=False).iterdir()}
    result = run(command, tmp_path, "-o", tmp_path / target)
    assert result.exit_code == 1 and str(tmp_path) in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
