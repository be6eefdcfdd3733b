"""What training reads of a survey's levels, and what it says that it has left out."""

import numpy as np
import pytest

from beamvis.survey import Survey
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.signals import best_levels_db
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.progress import tell_left_out
from beamvis_convert.training.compact.accuracy import sweep_accuracy


@pytest.mark.parametrize(("noise_db", "step_db"), [(0.15, 0.01), (0.7, 0.25), (1.0, 1.0)])
def test_a_radios_noise_is_measured_through_fades_and_a_maps_own_error(noise_db, step_db):
    rng = np.random.default_rng(0)
    clear_db = np.tile(25 - np.abs(np.arange(-8.0, 9)), (2000, 1))
    lasting_db = np.repeat(rng.normal(0, 0.5, (40, 17)), 50, axis=0)
    fades_db = 15 * (np.arange(2000) % 100 < 12)[:, None]
    read_db = clear_db + lasting_db - fades_db + rng.normal(0, noise_db, clear_db.shape)
    found = sweep_accuracy(clear_db, np.zeros_like(clear_db), np.round(read_db / step_db) * step_db)
    assert found.noise_db == pytest.approx(np.hypot(noise_db, step_db / 12**0.5), rel=0.1)
    assert found.beam_db == pytest.approx(0.5, abs=0.2)


def test_a_stock_radios_signal_has_one_scale_though_either_end_may_miss_a_reading(tmp_path):
    signals_db = [{"tx": -50, "rx": -62}, {"tx": -58, "rx": -70}, {"rx": -70}, {"tx": -50}, {}]
    captures = [NewCapture(f"c{n}", measured=(None, 0), signals_db=one) for n, one in enumerate(signals_db)]
    SurveyWriter(tmp_path).add(captures)
    levels_db = best_levels_db(Survey.load(tmp_path), [capture.name for capture in captures])
    np.testing.assert_equal(levels_db, [-50, -58, -58, -50, np.nan])


def test_captures_that_are_left_out_are_named_and_long_runs_become_spans(capsys):
    names = [f"c{n}" for n in range(20)]
    tell_left_out("why", ["c1", "c2", *names[10:18]], names)
    tell_left_out("why not", [], names)
    assert capsys.readouterr().err == "Left out, 10 of 20 captures: why\n  c1, c2, c10 to c17\n"
