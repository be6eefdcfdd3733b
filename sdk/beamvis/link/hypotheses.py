"""The ways in which a link may relate to its map, and how likely each is before the readings of a moment.

Each placement that the cameras offer is a hypothesis. If a station may turn and its pattern is unknown,
each has a second, in which that end is unmapped. In the last the link is *lost*: its peer is hidden or the
room has changed, so only readings say anything. A Markov chain moves the link between them.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.link.azimuths import pattern_from_azimuths
from beamvis.link.channel import ChannelModel, paths_of
from beamvis.link.lobes import Lobes, mapped_profiles_db, surveyed_pair_scores
from beamvis.paths import Paths
from beamvis.pattern import Pattern
from beamvis.prediction import ENDS, End
from beamvis.scene.placements import FEW_PLACEMENTS, Placement, PlacementKey, Snapshot
from beamvis.selector import Selector

Weights = Mapping[tuple[PlacementKey, ChannelModel], float]
"""The probability of each hypothesis with a placement. The rest of 1 is the chance of a lost link."""


class HypothesisModels(NamedTuple):
    placed: list[ChannelModel]
    """The first is the site as it was surveyed. In each other, one more end has turned."""
    lost: ChannelModel

    @classmethod
    def of(cls, selector: Selector) -> "HypothesisModels":
        """A selector's models, which are cached since every link of a site has the same."""
        if selector not in _MODELS:
            _MODELS[selector] = cls._made_for(selector)
        return _MODELS[selector]

    @classmethod
    def _made_for(cls, selector: Selector) -> "HypothesisModels":
        site = selector.site
        steering = {end for end, beams in zip(ENDS, selector.grid.shape, strict=True) if beams > 1}
        moving = {region.device for region in site.moving_regions}
        by_place = [paths_of(pair_scores, selector.grid) for pair_scores in surveyed_pair_scores(selector)]
        pattern = site.pattern or _pattern_of(selector, (steering & moving) - set(site.turning), by_place)
        without_pattern = steering - ({pattern.end} if pattern else set())
        turned = without_pattern & set(site.turning)
        may_turn = (without_pattern & moving) - turned
        kinds = [turned, *(turned | {end} for end in sorted(may_turn))]

        error_db = p.LOBE_ERROR_DB if site.has_snr else p.WINNERS_LOBE_DB if site.paths else p.LOGITS_LOBE_DB
        lobes = {
            end: Lobes(mapped_profiles_db(by_place, end), error_db) for end in steering - turned if by_place
        }
        lobes |= {
            end: Lobes(np.array(own_db, np.float32), error_db) for end, own_db in site.profiles_db.items()
        }
        placed = [ChannelModel(selector, kind, {}, pattern) for kind in kinds if not kind or kind < steering]
        return cls(placed, ChannelModel(selector, ENDS, lobes, None))


_MODELS: WeakKeyDictionary[Selector, HypothesisModels] = WeakKeyDictionary()


def _pattern_of(selector: Selector, stations: Collection[End], by_place: Sequence[Paths]) -> Pattern | None:
    """A pattern from one station's codebook, rx's for preference. A survey of winners gives none."""
    if not (stations and by_place and selector.site.has_snr):
        return None
    end: End = "rx" if "rx" in stations else "tx"
    axis = ENDS.index(end)
    profiles_db = np.array([(paths.tx_db, paths.rx_db)[axis][paths.levels_db.argmax()] for paths in by_place])
    return pattern_from_azimuths(end, selector.site.codebooks[end], selector.grid.beams[axis], profiles_db)


def switch(
    before: Weights | None,
    models: HypothesisModels,
    snapshot: Snapshot,
    in_use: int | None,
    elapsed_s: float,
    is_watched: bool,
    has_turned_lately: bool,
    was_lost_lately: bool,
    turned: Collection[End],
) -> Weights:
    """The hypotheses' prior weights after `elapsed_s`. Without readings, they tend to what the frames say.

    `before` is `None` if the cameras had no placement then. The `turned` ends have reported a turn.
    """
    placements, is_crowd = snapshot.placements, snapshot.crowd > 1
    if not (placements and models.placed):
        return {}
    weights = np.zeros((len(placements), len(models.placed)))
    kinds = p.LOST_SHARE * np.eye(len(models.placed))[0]
    lost = hidden = max(1 - len(placements) / snapshot.crowd, p.LOST_SHARE)
    if before is not None:
        weights[:] = [[before.get((one.key, model), 0) for model in models.placed] for one in placements]
        kinds += [
            sum(weight for (_, own), weight in before.items() if own is model) for model in models.placed
        ]
        # Among look-alikes, the peer may be the one whose track has just ended.
        lost = 1 - (weights.sum() if is_crowd else sum(before.values()))
        usual = p.LOST_SHARE if is_watched else hidden
        decay = elapsed_s / p.LOST_S + max(elapsed_s - p.WATCHED_S, 0) / p.FORGET_S
        lost = usual + (lost - usual) * math.exp(-decay)

    credits = np.array([one.credit for one in placements])
    shares = weights.sum(axis=1) + p.LOST_SHARE * credits
    if was_lost_lately or (is_watched and placements[int(shares.argmax())].is_unsure):
        lost = max(lost, p.UNSURE_SHARE)

    # What is not kept goes to the placements by their credit, and keeps its kind.
    if len(placements) > FEW_PLACEMENTS and in_use is not None:
        credits *= _gate(placements, in_use)
    weights *= math.exp(-elapsed_s / (p.CROWD_S if is_crowd else p.ALONE_S))
    weights *= min((1 - lost) / (weights.sum() + 1e-300), 1)
    weights += (1 - lost - weights.sum()) * np.outer(credits / credits.sum(), kinds / kinds.sum())

    between_turns_s = p.TURN_S if has_turned_lately else p.REST_S
    turning = -math.expm1(-min(elapsed_s, p.FIRST_STEP_S) / between_turns_s) * is_watched
    for kind, model in enumerate(models.placed[1:], 1):
        has_turned = not (model.unmapped - models.placed[0].unmapped).isdisjoint(turned)
        flows = weights[:, 0].copy() if has_turned else turning * (weights[:, 0] - weights[:, kind]) / 2
        weights[:, 0] -= flows
        weights[:, kind] += flows
    least = p.LEAST_WEIGHT if len(placements) <= FEW_PLACEMENTS else p.LEAST_FLEET_WEIGHT
    return {
        (one.key, model): weight
        for one, row in zip(placements, weights.tolist(), strict=True)
        for model, weight in zip(models.placed, row, strict=True)
        if weight > least
    }


def _gate(placements: Sequence[Placement], in_use: int) -> NDArray[np.bool_]:
    """(placements,): the few that best explain the pair in use. A link cannot afford to try a whole fleet."""
    gaps = np.array([one.pair_scores.logits.max() - one.pair_scores.logits[in_use] for one in placements])
    return np.asarray(gaps <= np.sort(gaps)[p.GATED_PLACEMENTS - 1])
