import math

import numpy as np
import pytest

from beamvis.link.audits import Audits


def asked_at(audits, has_level=True, is_weak=False, is_foreseen=False):
    """The times at which it wants a sweep that never comes."""
    for now_s in np.arange(0, 7, 0.25).tolist():
        audits.hear_signal(now_s, has_level)
        audits.hear_moment(now_s, False, is_weak, is_foreseen)
        if audits.is_wanted(now_s):
            yield now_s


def test_a_radio_that_reports_no_sweep_is_not_asked_again_at_once():
    assert list(asked_at(Audits(5))) == [0.5, 5.75]
    assert list(asked_at(Audits(math.inf))) == [0.5]


@pytest.mark.parametrize(("is_foreseen", "first_s"), [(False, 1), (True, 3)])
def test_a_weak_link_asks_later_if_somebody_was_seen_in_its_way(is_foreseen, first_s):
    audits = Audits(math.inf)
    audits.hear_sweep(0, is_explained=True)
    assert next(asked_at(audits, is_weak=True, is_foreseen=is_foreseen)) == first_s


def test_a_choice_that_is_not_explained_is_asked_for_again():
    audits = Audits(5)
    audits.hear_sweep(0, is_explained=False)
    assert audits.is_wanted(0.1) and not audits.is_wanted(1)
    audits.hear_sweep(0.1, is_explained=True)
    assert not audits.is_wanted(0.1)
