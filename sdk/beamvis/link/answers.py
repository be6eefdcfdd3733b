"""A belief in the terms that a caller knows: what to expect of every pair, and which is a detour."""

import numpy as np

from beamvis.link import parameters as p
from beamvis.link.belief import Hypothesis
from beamvis.link.channel import GAINS_DB
from beamvis.pair_grid import Levels
from beamvis.paths import ABSENT_DB, Paths
from beamvis.ranking import PairScores
from beamvis.vision.network import Floats

LOGITS_PER_DB = 2.0  # A bundle that has no such figure is given that of a radio with 0.7 dB of noise.


def pair_scores_of(one: Hypothesis, logits_per_db: float) -> PairScores:
    """The camera's pair scores under a hypothesis, corrected by all that readings have shown."""
    model, profiles_db = one.filter.model, one.filter.forecast.profiles_db[one.filter.heading]
    now_db = _pair_levels_db(one, profiles_db + one.filter.errors_db(), _usual_fades_db(one))
    if model.unmapped or not one.placement:
        return PairScores(now_db * logits_per_db, None)
    camera, clear_db = one.placement.pair_scores, _pair_levels_db(one, profiles_db)
    if model.pattern:
        return PairScores(now_db * logits_per_db, None if camera.snrs_db is None else clear_db)
    return PairScores(camera.logits + (now_db - clear_db) * logits_per_db, camera.snrs_db)


def is_detour(one: Hypothesis, pair: int) -> bool:
    """Whether another pair would be far better, were nobody in the way."""
    levels_db = _pair_levels_db(one, _clear_profiles_db(one))
    return bool(levels_db[pair] < levels_db.max() - p.DETOUR_DB)


def expected_levels(one: Hypothesis, scale: int) -> tuple[Levels, float]:
    """Every pair's level with the fades; and the gain that a reading on that scale adds to it."""
    levels_db = _pair_levels_db(one, _clear_profiles_db(one), _usual_fades_db(one))
    return levels_db, GAINS_DB[scale] * one.filter.mean.item(scale)


def best_detour(one: Hypothesis) -> int | None:
    """The best pair if the strongest path were blocked; `None` if no other is useful, and probably clear."""
    profiles_db, peaks_db = _clear_profiles_db(one), one.filter.forecast.levels_db
    is_blocked = (peaks_db == peaks_db.max()) | (_usual_fades_db(one) > p.DETOUR_DB)
    clear_db = _pair_levels_db(one, profiles_db)
    around_db = _pair_levels_db(one, profiles_db, np.where(is_blocked, np.float32(ABSENT_DB), 0))
    pair = int(around_db.argmax())
    is_useful = around_db[pair] > clear_db.max() - p.USEFUL_PATH_DB and pair != clear_db.argmax()
    return pair if is_useful else None


def _clear_profiles_db(one: Hypothesis) -> Floats:
    return np.asarray(one.filter.forecast.profiles_db[one.filter.heading] + one.filter.errors_db())


def _pair_levels_db(one: Hypothesis, profiles_db: Floats, fades_db: Floats | None = None) -> Levels:
    """Each pair's level, (pairs,), from profiles, (paths, beams), and any fades, (paths,)."""
    tx, rx = one.filter.model.ends
    levels_db = np.zeros(len(profiles_db), np.float32) if fades_db is None else -fades_db
    return Paths(levels_db, profiles_db[:, tx], profiles_db[:, rx]).pair_levels_db(one.filter.model.grid)


def _usual_fades_db(one: Hypothesis) -> Floats:
    """(paths,): each path's expected depth of fade, at the likeliest heading."""
    return np.asarray(one.filter.fades[one.filter.heading] @ p.FADES_DB)
