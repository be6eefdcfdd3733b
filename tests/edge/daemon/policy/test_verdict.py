import numpy as np
import pytest

from beamvis import Candidate
from beamvis.link.overlap import overlaps
from beamvis_edge.daemon.policy.readings import ChoiceReading, SweepReading
from beamvis_edge.daemon.policy.verdict import Auditor, AuditVerdict
from true_map import make_selector

BAD, NEIGHBOUR, GOOD = AuditVerdict
CANDIDATES = [Candidate(1, 1, 0.4), Candidate(2, 1, 0.3), Candidate(60, 1, 0.25), Candidate(1, 2, 0.05)]
STEADY = {"tx": -50, "rx": -50}


@pytest.fixture
def judge():
    return Auditor(lambda ours, theirs: theirs != (60, 1), max_loss_db=3)


@pytest.mark.parametrize(
    ("reading", "steered_db", "receive_locks", "expected"),
    [
        (SweepReading({(1, 1): 17, (2, 1): 20}), {}, [], GOOD),
        (SweepReading({(1, 1): 16, (2, 1): 20}), {}, [], BAD),
        (SweepReading({(1, 1): None, (2, 1): 20}), {}, [], BAD),
        (SweepReading({(2, 1): 20}), {}, [], None),
        (ChoiceReading((60, 1), STEADY), {"rx": -52}, [], GOOD),
        (ChoiceReading((60, 1), STEADY), {"tx": -50}, [], BAD),
        (ChoiceReading((60, 1), STEADY), {"tx": -50}, ["tx"], GOOD),
        (ChoiceReading((60, 1), STEADY), {"rx": -50}, ["tx"], BAD),
        (ChoiceReading((2, 1), STEADY), {"rx": -60}, [], BAD),
        (ChoiceReading((1, 1), {}), {}, [], GOOD),
        (ChoiceReading((2, 1), {}), {}, [], GOOD),
        (ChoiceReading((60, 1), {}), {}, [], BAD),
        (ChoiceReading((1, 2), {}), {}, [], NEIGHBOUR),
    ],
)
def test_an_audit_is_judged_in_db_where_a_signal_shows_the_beam(
    judge, reading, steered_db, receive_locks, expected
):
    judge.receive_locks = receive_locks
    finding = judge.finding(reading, CANDIDATES, steered_db)
    assert (finding and finding.verdict) is expected


@pytest.mark.parametrize(("theirs", "steered_db", "expected"), [((2, 1), -68, BAD), ((1, 2), -51, GOOD)])
def test_a_recheck_without_signals_follows_what_was_last_measured(judge, theirs, steered_db, expected):
    reading = ChoiceReading(theirs, STEADY)
    assert judge.finding(reading, CANDIDATES, {}).verdict is not expected
    judge.finding(reading, CANDIDATES, dict.fromkeys(STEADY, steered_db))
    assert judge.finding(reading, CANDIDATES, {}).verdict is expected


@pytest.mark.parametrize(
    ("reading", "steered_db", "loss_db"),
    [
        (SweepReading({(1, 1): 17.5, (2, 1): 20}), {}, 2.5),
        (SweepReading({(1, 1): None, (1, 2): 4, (2, 1): 20}), {}, 16),
        (ChoiceReading((60, 1), STEADY), {"rx": -52}, 2),
        (ChoiceReading((60, 1), STEADY), {"tx": -50}, None),
        (ChoiceReading((1, 1), STEADY), {}, None),
        (ChoiceReading((2, 1), STEADY), {}, None),
    ],
)
def test_a_loss_is_given_only_where_it_was_measured(judge, reading, steered_db, loss_db):
    """Agreement alone is not counted, or a link with no signal would seem never to lose anything."""
    assert judge.finding(reading, CANDIDATES, steered_db).loss_db == loss_db


@pytest.mark.parametrize(("theirs", "expected"), [((2, 1), GOOD), ((1, 2), NEIGHBOUR), ((7, 7), BAD)])
def test_where_no_overlap_is_known_a_choice_is_judged_by_the_candidates(theirs, expected):
    judge = Auditor(lambda ours, theirs: None, max_loss_db=3)
    assert judge.finding(ChoiceReading(theirs, {}), CANDIDATES, {}).verdict is expected


def test_the_overlap_of_beams_comes_from_the_survey_and_not_from_their_numbers():
    tx = np.random.default_rng(0).permutation(32).tolist()
    selector = make_selector("unknown pattern", numbers=(np.array(tx), np.arange(9)))
    found = [overlaps(selector, (tx[16 + apart], 4), (tx[16], 4)) for apart in (-1, 0, 1, 3, 6)]
    assert found == [True, True, True, False, False]
