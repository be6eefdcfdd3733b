"""Whether two pairs' beams overlap, as the surveyed places show it. Their numbers say nothing of that."""

from beamvis.link.hypotheses import HypothesisModels
from beamvis.prediction import Pair
from beamvis.selector import Selector

OVERLAP_DB = 7.0  # Where a beam is the best, the next usually loses less than this, and a sidelobe more.


def overlaps(selector: Selector, pair: Pair, best: Pair) -> bool | None:
    """Whether `pair` catches the path on which `best` is the best; `None` if the survey cannot say."""
    lobes = HypothesisModels.of(selector).lost.lobes
    for axis, beams in enumerate(selector.grid.beams):
        if pair[axis] == best[axis]:
            continue
        if axis not in lobes or pair[axis] not in beams or best[axis] not in beams:
            return None
        profile_db, _ = lobes[axis].around(beams.index(best[axis]))
        if profile_db[beams.index(pair[axis])] < profile_db.max() - OVERLAP_DB:
            return False
    return True
