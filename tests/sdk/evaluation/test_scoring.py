import numpy as np
import pytest

from beamvis import Candidate, Prediction, Reason
from beamvis.evaluation.scoring import Outcome, score
from beamvis.survey import Capture, Survey
from beamvis.survey.sweeps import Sweeps

PAIRS = [(1, None), (2, None), (9, None)]


def outcome(name, *beams):
    candidates = tuple(Candidate(beam, None, 0.3) for beam in beams)
    return Outcome(
        Capture(name, name), Prediction(candidates, None if beams else Reason.NOT_SEEN, (), {}), True
    )


def test_declined_and_unmeasured_are_misses():
    rows = {"a": [9, 8, 0], "b": [5, 9, 0], "c": [np.nan, 9, 0], "d": [0, 0, 9]}
    sweeps = Sweeps(PAIRS, {name: np.array(row, float) for name, row in rows.items()}, has_snr=True)
    result = score([outcome("a", 2, 1), outcome("b", 1, 9), outcome("c", 1, 2), outcome("d")], sweeps)
    assert (result.answered, result.declined) == (0.75, {"NOT_SEEN": 1})
    model = result.model
    assert (model.top1, model.top3, model.within_1db, model.unmeasured) == (0, 0.5, 0.25, 1)
    assert model.mean_loss_db == pytest.approx(2.5)
    assert "mean loss leaves out the 2 captures" in str(result)
    assert (result.fixed_pair, result.fixed.within_1db) == ((2, None), 0.75)


def test_winners_give_top_k_alone():
    sweeps = Sweeps(PAIRS, {"a": np.array([0.0, 1, 0]), "b": np.array([1.0, 0, 0])}, has_snr=False)
    model = score([outcome("a", 2), outcome("b", 44, 1)], sweeps).model
    assert (model.top1, model.top3, model.within_1db, model.mean_loss_db) == (0.5, 1, None, None)


def test_the_fixed_beams_top_k_are_those_of_the_commonest_winners():
    # Beams 0 to 2 are always within 1 dB and never the best.
    winners = [3] * 4 + [4] * 3 + [5] * 2 + [6]
    values = {
        str(n): np.array([9.5] * 3 + [10 * (beam == won) for beam in range(3, 8)])
        for n, won in enumerate(winners)
    }
    sweeps = Sweeps([(beam, None) for beam in range(8)], values, has_snr=True)
    fixed = score([outcome(name, 0) for name in values], sweeps).fixed
    assert (fixed.within_1db, fixed.mean_loss_db, fixed.top1, fixed.top3, fixed.top5) == (1, 0.5, 0.4, 0.9, 1)


def test_a_capture_whose_samples_were_all_lost_is_not_scored(tmp_path):
    (tmp_path / "sweeps.csv").write_text("capture,tx_beam,snr_db\na,1,9\na,2,3\nb,1,\nb,2,nan\n")
    survey = Survey.load(tmp_path)
    result = score([outcome("a", 2), outcome("b", 2)], survey.sweeps)
    assert (len(survey.captures), survey.sweeps.lost) == (2, {"b"})
    assert (result.captures, result.model.within_1db, result.model.top1) == (1, 0, 0)
