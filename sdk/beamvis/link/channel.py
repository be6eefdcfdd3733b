"""What one hypothesis expects of the channel: its paths, and how the Kalman filter's states bend them.

Every state has a standard deviation of 1 before any reading. They are, in order: the gains of readings and of
signals; the error of each coordinate of the position; that of each path's level; and those of the beams.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.link import parameters as p
from beamvis.link.heading import HEADINGS_DEG
from beamvis.link.lobes import Lobes
from beamvis.pair_grid import PairGrid
from beamvis.paths import PATHS, Accuracy, Paths, decompose
from beamvis.pattern import Pattern
from beamvis.prediction import ENDS, End
from beamvis.ranking import PairScores
from beamvis.scene.linearising import Component
from beamvis.selector import Selector
from beamvis.vision.network import Floats

READING, SIGNAL = 0, 1
"""The two scales on which a level may come. Each is also the number of its gain's state."""
GAINS_DB = p.GAIN_DB, p.SIGNAL_GAIN_DB


class Forecast(NamedTuple):
    """The channel expected at one time, with nobody in the way. The beams are tx's, and then rx's."""

    profiles_db: Floats
    """(headings, paths, beams). A path gives a pair the sum of its two beams, since tx's hold its level."""
    jacobian_db: Floats
    """(states, paths, beams): how far each state moves those."""
    levels_db: Floats
    """(paths,): about what each gives its best pair."""
    is_known: NDArray[np.bool_]
    """(headings,): whether the pattern is known where the strongest path would then arrive."""

    def errors_db(self, states: Floats) -> Floats:
        """(..., paths, beams): what the states, (..., states), add to the profiles."""
        flat_db = states @ self.jacobian_db.reshape(len(self.jacobian_db), -1)
        return flat_db.reshape(states.shape[:-1] + self.jacobian_db.shape[1:])


class ChannelModel:
    """The state-space model for one kind of hypothesis. The map does not hold at its `unmapped` ends."""

    def __init__(
        self,
        selector: Selector,
        unmapped: Collection[End],
        lobes: Mapping[End, Lobes],
        pattern: Pattern | None,
    ) -> None:
        site, self.grid = selector.site, selector.grid
        self.unmapped = frozenset(unmapped)
        self.lobes = {axis: lobes[end] for axis, end in enumerate(ENDS) if end in lobes}
        self.accuracy = accuracy_of(selector)
        self.pattern = pattern
        self.ends = np.s_[: self.grid.shape[0]], np.s_[self.grid.shape[0] :]
        """Each end's part of the beams."""

        # Winners show few reflections, so their map gets one more path, which is unmapped at both ends.
        # A lost link has such a path too, after the one that it is on.
        self.is_lost = is_lost = len(unmapped) == len(ENDS)
        self._from_map = 0 if is_lost else site.paths.count if site.paths else PATHS if site.snr else 1
        self.paths = 2 if is_lost else self._from_map + (not site.has_snr)
        depth_error = p.DEPTH_ERROR if site.has_snr else p.WINNERS_DEPTH_ERROR
        self.depth_errors = np.float32(depth_error) * (np.arange(self.paths) < self._from_map)
        """(paths,): dB of error in a reading, for each dB by which its beams are off that path."""
        self.is_mapped = np.zeros((self.paths, sum(self.grid.shape)), bool)
        """(paths, beams): whether the map gives that beam's gain on that path."""
        self._has_choice = np.repeat(np.array(self.grid.shape) > 1, self.grid.shape)
        self.is_mapped[: self._from_map] = np.repeat([end not in unmapped for end in ENDS], self.grid.shape)
        self.is_mapped[:, ~self._has_choice] = True

        lasts_s = [p.GAIN_S] * len(GAINS_DB) + [p.POSITION_S] * 2 * len(site.moving_regions)
        self._level_states = len(lasts_s) + np.arange(self.paths)
        lasts_s += [p.MAP_S] * self.paths
        self.beam_states = np.zeros(self.is_mapped.shape, np.intp)
        for beam, is_mapped in enumerate(self.is_mapped.T):
            # The mapped paths share one state for a beam, since each is heard by beams of its own.
            self.beam_states[is_mapped, beam] = len(lasts_s)
            lasts_s += [p.MAP_S] * bool(is_mapped.any())
            for path in np.flatnonzero(~is_mapped):
                self.beam_states[path, beam] = len(lasts_s)
                has_lobe = path == 0 and int(beam >= self.grid.shape[0]) in self.lobes
                lasts_s.append(p.LOBE_S if has_lobe else p.UNMAPPED_S)
        self.lasts_s = np.array(lasts_s)
        """(states,): the time constant of each one's Ornstein-Uhlenbeck process."""

    def forecast(self, component: Component | None, usual_db: float, told_deg: float) -> Forecast:
        """`usual_db` is the strongest path's level, for the paths that the map does not have."""
        count, tx = self._from_map, self.ends[0]
        levels_db = np.full(self.paths, usual_db + p.UNMAPPED_PATH_DB, np.float32)
        levels_db[0] = usual_db
        gains_db = np.where(self.is_mapped, np.float32(0), np.float32(p.UNMAPPED_DB))
        jacobian_db = np.zeros((len(self.lasts_s), *gains_db.shape), np.float32)
        paths = paths_of(component.pair_scores, self.grid) if component else None
        if component and paths:
            levels_db[:count] = paths.levels_db[:count]
            gains_db[:count] += self._side_by_side(paths)
            for state, pair_scores in enumerate(component.displaced, len(GAINS_DB)):
                change = _change_of(paths, component.pair_scores, pair_scores, self.grid)
                jacobian_db[state, :count] = self._side_by_side(change)
                jacobian_db[state, :count, tx] += change.levels_db[:count, None]

        errors_db = p.WEAK_PATH_ERROR * (levels_db.max() - levels_db)  # (paths,)
        is_whole = self.is_mapped.all(axis=1)
        each_path, each_beam = np.arange(self.paths), np.arange(gains_db.shape[1])
        level_errors_db = np.where(is_whole, self.accuracy.level_db + errors_db, p.UNMAPPED_LEVEL_DB)
        jacobian_db[self._level_states, each_path, tx] = level_errors_db[:, None]
        beam_errors_db = np.where(
            self.is_mapped, self.accuracy.beam_db + errors_db[:, None], p.UNMAPPED_ERROR_DB
        )
        jacobian_db[self.beam_states, each_path[:, None], each_beam] = beam_errors_db * self._has_choice

        gains_db[:, tx] += levels_db[:, None]
        profiles_db, is_known = gains_db[None], np.ones(1, bool)
        if paths and self.pattern:
            profiles_db, is_known = self._turned(paths, gains_db, told_deg)
        return Forecast(profiles_db, jacobian_db, levels_db, is_known)

    def with_lobes(self, forecast: Forecast, anchor: int) -> Forecast:
        """Each unmapped end of the first path gets the usual lobe round that pair's beam."""
        profiles_db, jacobian_db = forecast.profiles_db.copy(), forecast.jacobian_db.copy()
        for axis, lobes in self.lobes.items():
            end = self.ends[axis]
            mean_db, root_db = lobes.around(self.grid.beam_of(anchor, axis))
            profiles_db[:, 0, end] = mean_db + (forecast.levels_db[0] if axis == 0 else 0)
            jacobian_db[self.beam_states[0, end], 0, end] = root_db
        return forecast._replace(profiles_db=profiles_db, jacobian_db=jacobian_db)

    def _side_by_side(self, paths: Paths) -> Floats:
        """(paths from the map, beams), with 0 for the beams that are unmapped."""
        count = self._from_map
        return np.asarray(np.concatenate([paths.tx_db, paths.rx_db], axis=1)[:count] * self.is_mapped[:count])

    def _turned(self, paths: Paths, surveyed_db: Floats, told_deg: float) -> tuple[Floats, NDArray[np.bool_]]:
        """From (paths, beams) to `Forecast.profiles_db` and `is_known`."""
        assert self.pattern
        axis = ENDS.index(self.pattern.end)
        own_db = (paths.tx_db, paths.rx_db)[axis]
        ahead_deg = self.pattern.bearings_of(own_db) if paths.bearings_deg is None else paths.bearings_deg
        bearings_deg = ahead_deg - (HEADINGS_DEG[:, None] + told_deg)  # (headings, paths)
        gains_db = self.pattern.gains_at(bearings_deg)
        is_known = self.pattern.knows(bearings_deg[:, paths.levels_db.argmax()])
        if not self.pattern.is_learned:  # The map itself is then better, for the surveyed heading.
            gains_db += (own_db.max(axis=1) - gains_db[0].max(axis=1))[:, None]
            gains_db[0], is_known[0] = own_db, True
        profiles_db = np.tile(surveyed_db, (p.HEADINGS, 1, 1))
        profiles_db[:, : self._from_map, self.ends[axis]] += gains_db - own_db
        return profiles_db, is_known


def paths_of(pair_scores: PairScores, grid: PairGrid) -> Paths:
    """The paths that stage 2 gave; or, if it scores pairs, a decomposition of its scores."""
    return pair_scores.paths or decompose(_pair_levels_db(pair_scores), grid)


def _pair_levels_db(pair_scores: PairScores) -> Floats:
    if pair_scores.snrs_db is not None:
        return pair_scores.snrs_db
    gaps = pair_scores.logits.max() - pair_scores.logits
    return np.asarray(-gaps * (p.LOGIT_DB[0] + p.LOGIT_DB[1] * gaps))


def _change_of(paths: Paths, here: PairScores, there: PairScores, grid: PairGrid) -> Paths:
    """How `paths`, which belong to the scores `here`, change in the scores `there`.

    Two maps of pairs may come apart into different paths, so their difference is read along the rows and
    columns of the first one's.
    """
    if other := there.paths:
        return Paths(other.levels_db - paths.levels_db, other.tx_db - paths.tx_db, other.rx_db - paths.rx_db)
    table_db = grid.table(_pair_levels_db(there) - _pair_levels_db(here), missing=0)
    rows, columns = paths.tx_db.argmax(axis=1), paths.rx_db.argmax(axis=1)
    levels_db = table_db[rows, columns]  # (paths,)
    return Paths(levels_db, table_db.T[columns] - levels_db[:, None], table_db[rows] - levels_db[:, None])


def accuracy_of(selector: Selector) -> Accuracy:
    """The errors of a bundle's map, with defaults for what it lacks. A noise of 0 is unknown."""
    site = selector.site
    if site.paths:
        known = site.paths.accuracy
    elif site.snr:
        spread = site.snr.spread
        known = Accuracy(noise_db=spread.pair_db, beam_db=spread.pair_db, level_db=spread.level_db)
    else:
        known = Accuracy(beam_db=p.LOGITS_BEAM_DB, level_db=p.LOGITS_LEVEL_DB)
    least = {
        "beam_db": max(known.beam_db, p.LEAST_BEAM_DB),
        "level_db": max(known.level_db, p.LEAST_LEVEL_DB),
    }
    return known.model_copy(update=least)
