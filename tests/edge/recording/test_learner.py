import re
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import BeamvisError
from beamvis.codebook import Codebook
from beamvis.survey import Survey
from beamvis_edge.cli import main
from beamvis_edge.daemon.policy.readings import ChoiceReading
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.learner import Learner
from outside import ROOT, until
from rig import link, strike


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_serving_daemon_adds_to_a_survey_up_to_its_limit_and_serves_on(rig, room, selector):
    folder = shutil.copytree(room.folder, rig.folder / "survey")
    limit = size_of(folder) + 350_000
    learn = f"audit_interval_s = 0.3\nlearn = {{ survey = 'survey', max_mb = {limit / 1e6} }}"
    daemon = rig.serve(link(extra=learn))
    rig.replay_agents()
    until(lambda: "has reached its limit" in daemon.output())
    steered_s = rig.ask(lambda client: client.info()).links[0].tally.steered_s
    until(lambda: rig.ask(lambda client: client.info()).links[0].tally.steered_s > steered_s + 0.3)
    strike(daemon, signal.SIGTERM)
    assert daemon.wait(10) == 0 and size_of(folder) <= limit

    survey = Survey.load(folder)
    new = [capture for capture in survey.captures if capture.name not in room.sweeps.values]
    assert len(survey.captures) - len(room.captures) == len(new) >= 2
    losses_db = []
    for capture in new:  # each frame belongs with its sweep
        if best := selector.predict(survey.frame(capture, "side")).best:
            sweep = survey.sweeps.values[capture.name]
            losses_db.append(np.nanmax(sweep) - sweep[survey.sweeps.pairs.index(best.pair)])
    assert min(losses_db) < 1


def two_captures(folder):
    with RecordingFolder(folder) as recording:
        for time_s in range(2):
            recording.add({"side": np.zeros((30, 40, 3), np.uint8)}, ChoiceReading((2, 1), {}), "a", time_s)
    return folder


def lose_a_picture(folder):
    (two_captures(folder) / "side/c00000-0.jpg").unlink()


def give_another_codebook(folder):
    folder.mkdir()
    shutil.copy(ROOT / "edge/beamvis_edge/demo/clip/tx_codebook.json", folder)


def check(folder):
    (path := folder / "daemon.toml").write_text(link(extra="learn.survey = 'survey'"))
    return CliRunner().invoke(main, ["serve", str(path), "--check"])


SPOILED = {
    "c00000-0.jpg is missing": lose_a_picture,
    "is not the codebook of the tx radio": give_another_codebook,
    "not a folder": Path.touch,
}


def test_a_survey_that_cannot_be_continued_stops_no_link(rig):
    for number, spoil in enumerate(SPOILED.values()):
        spoil(rig.folder / f"s{number}")
    daemon = rig.serve(
        "".join(link(f"l{n}", extra=f"learn.survey = 's{n}'") for n in range(len(SPOILED) + 1))
    )
    until(lambda: rig.decision("l0").candidates)
    assert daemon.output().count("learns nothing") == len(SPOILED) and "l3 adds frames" in daemon.output()


@pytest.mark.parametrize("cause", SPOILED)
def test_check_names_why_a_survey_cannot_be_continued(tmp_path, cause):
    SPOILED[cause](tmp_path / "survey")
    result = check(tmp_path)
    assert result.exit_code == 1 and cause in result.output


def test_check_names_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "is full" in check(tmp_path).output


def test_check_writes_nothing_and_accepts_a_survey_in_use_with_a_damaged_picture(tmp_path):
    assert check(tmp_path).exit_code == 0 and not (tmp_path / "survey").exists()
    (two_captures(tmp_path / "survey") / "side/c00000-0.jpg").write_bytes(b"")
    with RecordingFolder(tmp_path / "survey"):
        assert check(tmp_path).exit_code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (link(extra="learn.survey = 's'") + link("b", extra="learn.survey = './s'"), "a survey of its own"),
        (link(extra="learn = true"), "links.lab.learn"),
    ],
)
def test_a_mistake_in_learn_is_named(tmp_path, text, message):
    (path := tmp_path / "daemon.toml").write_text(text)
    assert re.search(message, CliRunner().invoke(main, ["serve", str(path), "--check"]).output)


def test_a_beam_that_the_codebook_lacks_never_reaches_the_survey(tmp_path):
    frames = {"side": np.zeros((30, 40, 3), np.uint8)}
    with RecordingFolder(tmp_path) as folder:
        folder.keep_codebook("tx", Codebook.of_numbers([1, 2]))
        folder.add(frames, ChoiceReading((2, None), {}), "a", 0)
        with pytest.raises(BeamvisError, match="measured tx beam 13"):
            folder.add(frames, ChoiceReading((13, None), {}), "a", 1)
    assert len(Survey.load(tmp_path).captures) == 1


def test_a_bundle_of_bare_beam_numbers_does_not_bind_the_survey_to_them(tmp_path):
    site = SimpleNamespace(codebooks={"tx": Codebook.of_numbers([1, 2])})
    serving = SimpleNamespace(model=SimpleNamespace(selector=SimpleNamespace(site=site)))
    with RecordingFolder(tmp_path) as folder:
        Learner(serving, folder, worker=None)
    assert not list(tmp_path.glob("*.json"))
