"""The rules for a radio that never moved, on sightings alone."""

import pytest

from beamvis import Reason
from beamvis.vision.compact.layout import Region
from beamvis.vision.compact.pipeline import CompactPipeline
from beamvis_convert.training.compact.architecture import make_layout

HOME, ASIDE, ROAMING = (100, 50), (108, 50), (300, 80)


def pipeline(rx_drift=None):
    shared = {"camera": "a", "radius": 50, "radio_size": (10, 10), "window": None}
    regions = [
        Region(device="tx", centre=HOME, max_drift=0.4, **shared),
        Region(device="rx", centre=ROAMING, max_drift=rx_drift, **shared),
    ]
    return CompactPipeline(make_layout(regions, [[*HOME, *ROAMING]], tolerance=1), {}, {})


@pytest.mark.parametrize(
    ("tx", "rx", "reason", "unseen"),
    [
        ([HOME], [ROAMING], None, ()),
        ([], [ROAMING], None, ("tx",)),
        ([(103, 48)], [ROAMING], None, ()),
        ([ASIDE, HOME], [ROAMING], None, ()),
        ([ASIDE], [ROAMING], Reason.OUTSIDE_SURVEY, ()),
        ([HOME], [], Reason.NOT_SEEN, ("rx",)),
    ],
)
def test_it_need_not_be_seen_but_must_not_be_seen_elsewhere(tx, rx, reason, unseen):
    compact, sightings = pipeline(), {("a", "tx"): tx, ("a", "rx"): rx}
    assert (compact.reason_to_decline(sightings), compact.unseen(sightings)) == (reason, unseen)
    if not reason:
        assert (compact.encode(sightings) == compact.encode({("a", "rx"): rx})).all()


def test_an_empty_room_gets_no_answer_even_if_both_are_fixed():
    assert pipeline(rx_drift=0.4).reason_to_decline({}) is Reason.NOT_SEEN
    assert pipeline(rx_drift=0.4).reason_to_decline({("a", "tx"): [HOME]}) is None
