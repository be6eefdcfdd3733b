import numpy as np
import pytest

from beamvis import Candidate, Prediction, Reason
from beamvis.scoring import Outcome, score
from beamvis.survey import Capture
from beamvis.sweeps import Sweeps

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
    assert (result.fixed_pair, result.fixed.within_1db) == ((2, None), 0.75)


def test_winners_give_top_k_alone():
    sweeps = Sweeps(PAIRS, {"a": np.array([0.0, 1, 0]), "b": np.array([1.0, 0, 0])}, has_snr=False)
    model = score([outcome("a", 2), outcome("b", 44, 1)], sweeps).model
    assert (model.top1, model.top3, model.within_1db, model.mean_loss_db) == (0.5, 1, None, None)
