"""Choosing the station among one camera's things, or saying why none of them can be trusted to be it."""

import numpy as np

from beamvis_convert.training.finding.evidence import SweepEvidence
from beamvis_convert.training.finding.likeness import Mask, parts_by_look
from beamvis_convert.training.finding.shares import are_shuffled, hardly_change
from beamvis_convert.training.finding.things import Array, Numbers, Things

LEAST_SEEN = 0.25  # A camera must show the station in this share of the moments, to be of use.
LEAST_AGREEING = 0.7  # This share of a look's sightings must go with the sweeps. By chance, half do.
PERMUTATIONS, BLOCK_S = 6, 8.0  # Sweeps are shuffled in blocks that outlast a pause, or a crossing of a room.
ABOVE_CHANCE = 2.0  # The station's evidence must be so many times the most that any such shuffle gives.
RIVAL_SHARE = 0.5  # Something else that has this share of its evidence may as well be the station.
DETECTED_RIVAL_SHARE = 0.25  # A detector's likeliest boxes take the best of both things, so this is lower.
APART_SIZES = 0.5  # Parts of one station keep their places against each other to within so many sizes.

STOOD_STILL = "the sweeps hardly change, so it stood still. Record it roaming"
SHUFFLED = (
    "each sweep is unrelated to the one before. Check that sweeps.csv and time_s name the right captures"
)
NOTHING_MOVES = "nothing moves in view. Aim the camera at it"
OUT_OF_VIEW = (
    "nothing that moves in view goes with the sweeps. It may have been out of view or among look-alikes, or "
    "the frames may not be of these sweeps. Record a minute or more of it roaming in view"
)
SEVERAL = (
    "two separate things go with the sweeps, as when both radios move, somebody keeps the station company, "
    "or the same clip repeats"
)


class NotFoundError(Exception):
    """The station was not found. The message completes the sentence "it was not found, since ..."."""


def choose_station(things: Things, shares: Array) -> Numbers:
    """The station's sightings, at most one a moment. `shares` is (moments, beams), from `beam_shares`."""
    if hardly_change(shares):
        raise NotFoundError(STOOD_STILL)
    if are_shuffled(shares, things.times_s):
        raise NotFoundError(SHUFFLED)
    if len(set(things.moments.tolist())) < LEAST_SEEN * len(shares):
        raise NotFoundError(NOTHING_MOVES)

    evidence = SweepEvidence(things)
    by_chance = max(_chance_evidence(things, evidence, shares, seed) for seed in range(PERMUTATIONS))
    log_odds = evidence.log_odds(shares)
    candidates = []
    for is_part in _parts(things, log_odds):
        chosen = things.best_of_each_moment(log_odds, is_part & (log_odds > 0))
        is_own_look = len(chosen) >= LEAST_AGREEING * is_part.sum() or not things.has_looks
        if is_own_look and len(chosen) >= LEAST_SEEN * len(shares):
            candidates.append(chosen)
    station = next((one for one in candidates if log_odds[one].sum() > ABOVE_CHANCE * by_chance), None)
    if station is None:
        raise NotFoundError(OUT_OF_VIEW)

    least = (RIVAL_SHARE if things.has_looks else DETECTED_RIVAL_SHARE) * log_odds[station].sum()
    if not all(_are_one(things, station, other) for other in candidates if log_odds[other].sum() > least):
        raise NotFoundError(SEVERAL)
    return station


def _parts(things: Things, log_odds: Array) -> list[Mask]:
    """A detector's boxes have no looks, so the likeliest of each moment are set against all the rest."""
    if things.has_looks:
        return parts_by_look(things, log_odds)
    is_likeliest = np.zeros(len(log_odds), bool)
    is_likeliest[things.best_of_each_moment(log_odds, ~is_likeliest)] = True
    return [is_likeliest, ~is_likeliest]


def _chance_evidence(things: Things, evidence: SweepEvidence, shares: Array, seed: int) -> float:
    """A block permutation test: the most that any part gets from sweeps that are out of their order."""
    blocks = (things.times_s - things.times_s[0]) // BLOCK_S
    blocks = np.unique(blocks, return_inverse=True)[1]  # (moments,), numbered without gaps
    order = np.random.default_rng(seed).permutation(blocks.max() + 1)[blocks].argsort(kind="stable")
    # Rolling by half a block ensures that no block keeps its place.
    half_a_block = len(order) // (blocks.max() + 1) // 2
    log_odds = evidence.log_odds(shares[np.roll(order, half_a_block)])
    chosen = (things.best_of_each_moment(log_odds, one & (log_odds > 0)) for one in _parts(things, log_odds))
    return max((float(log_odds[one].sum()) for one in chosen), default=0.0)


def _are_one(things: Things, one: Numbers, other: Numbers) -> bool:
    """Whether they are parts of one thing, whose places give each other; or two boxes round the same.

    Two that never show together are two looks of one thing.
    """
    _, in_one, in_other = np.intersect1d(things.moments[one], things.moments[other], return_indices=True)
    if len(in_one) < LEAST_SEEN * min(len(one), len(other)):
        return True
    places = np.column_stack([things.centres[one[in_one]], np.ones(len(in_one))])  # (moments, 3)
    others = things.centres[other[in_other]]
    slopes = np.linalg.lstsq(places, others, rcond=None)[0] if things.has_looks else np.eye(3, 2)
    errors_px = others - places @ slopes
    return bool(np.median(np.abs(errors_px).max(axis=1)) < APART_SIZES * np.median(things.sizes[one]))
