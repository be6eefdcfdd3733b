import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from beamvis import BeamSelector
from beamvis.survey import Survey
from beamvis_convert.cli import main
from beamvis_convert.training.run import Run

RELEASED = Path(__file__).with_name("0.1.0")


@pytest.mark.usefixtures("few_inputs")
@pytest.mark.parametrize("arch", ["compact", "paper"])
def test_a_run_exports_to_a_bundle_with_its_known_beams(tmp_path, arch):
    arguments = ["export", str(RELEASED / f"{arch}-run"), "-o", str(tmp_path / "new.beamvis")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    new, survey = BeamSelector(tmp_path / "new.beamvis", top_k=2), Survey.load(RELEASED / "drawn")
    assert new.site == BeamSelector(RELEASED / f"{arch}.beamvis").site
    known = json.loads((RELEASED / "answers.json").read_text())[arch]["beams"]
    for capture in survey.captures:
        best, second = new.predict(survey.frame(capture, "front")).candidates
        tied = [best.pair, second.pair] if second.probability > best.probability / 2 else [best.pair]
        assert tuple(known[capture.name]) in tied


def test_a_run_may_be_replaced_by_a_new_one(tmp_path):
    folder = shutil.copytree(RELEASED / "paper-run", tmp_path / "run")
    Run.load(RELEASED / "compact-run").save(folder)
    assert Run.load(folder).site == Run.load(RELEASED / "compact-run").site
