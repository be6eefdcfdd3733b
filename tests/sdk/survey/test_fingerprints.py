from dataclasses import replace

import pytest

from beamvis.survey.fingerprints import fingerprints


def marks(survey, capture):
    return fingerprints(survey, capture, ["side"])


@pytest.mark.parametrize("change", [{"images": {}}, {"images": {}, "boxes": {}}, {"name": "renamed"}])
def test_a_copy_of_a_capture_is_recognised_by_what_it_keeps(room, change):
    capture = room.captures[0]
    assert marks(room, capture) & marks(room, replace(capture, **change))


def test_another_capture_of_the_same_name_is_not(room):
    first, second = room.captures[:2]
    sweeps = replace(room.sweeps, values={first.name: room.sweeps.values[second.name]})
    assert not marks(room, first) & marks(replace(room, sweeps=sweeps), replace(second, name=first.name))


def test_the_fingerprints_that_earlier_bundles_stored_are_still_made(room):
    assert {"df6de4c3b5e3", "395548c7533c"} <= marks(room, room.captures[0])
