import shutil

import pytest
from click.testing import CliRunner

from beamvis import BeamSelector
from beamvis_convert.cli import main
from beamvis_convert.training.run import Run
from releases import COMPACT, PAPER, STORED, WARNING


@pytest.mark.usefixtures("few_inputs")
@pytest.mark.parametrize("stored", STORED, ids=str)
def test_a_run_exports_to_a_bundle_with_its_known_beams(tmp_path, stored):
    arguments = ["export", str(stored.run), "-o", str(tmp_path / "new.beamvis")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    new = BeamSelector(tmp_path / "new.beamvis", top_k=2)
    assert new.site == BeamSelector(stored.bundle).site
    known = stored.answers()["beams"]
    for name, frame in stored.frames().items():
        best, second = new.predict(frame).candidates
        tied = [best.pair, second.pair] if second.probability > best.probability / 2 else [best.pair]
        assert tuple(known[name]) in tied


@pytest.mark.parametrize("earlier", [PAPER, WARNING], ids=str)
def test_a_run_may_be_replaced_by_a_new_one(tmp_path, earlier):
    folder = shutil.copytree(earlier.run, tmp_path / "run")
    Run.load(COMPACT.run).save(folder)
    assert Run.load(folder).site == Run.load(COMPACT.run).site
