"""What one hypothesis expects of the channel: its paths, and how the Kalman filter's states bend them.

Every state has a standard deviation of 1 before any reading. They are, in order: the gains of readings and of
signals; the error of each coordinate of the position; that of each path's level; and those of the beams.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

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
    """The channel expected at one time, with nobody in the way. The beams are tx's, and then rx's.

    A path gives a pair its level, plus the gains of the pair's two beams.
    """

    levels_db: Floats
    """(paths,): about what each gives its best pair."""
    gains_db: Floats
    """(beams, paths)."""
    jacobian_db: Floats
    """(beams, paths, states): how far each state moves the gains. A change of level moves all of tx's."""
    turns_db: Floats
    """(beams of the model's `turning_axis`, paths, headings): what each heading adds to their gains."""
    is_known: NDArray[np.bool_]
    """(headings,): whether the pattern is known where the strongest path would then arrive."""

    def errors_db(self, states: Floats) -> Floats:
        """(beams, paths, ...): what the states, (states, ...), add to the gains."""
        flat_db = self.jacobian_db.reshape(-1, len(states)) @ states
        return flat_db.reshape(self.gains_db.shape + states.shape[1:])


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
        self.turning_axis = ENDS.index(pattern.end) if pattern else 1
        """The end that has the pattern: 0 for tx, and 1 for rx. Without one, it has a single heading."""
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
        self.is_mapped = np.zeros((sum(self.grid.shape), self.paths), bool)
        """(beams, paths): whether the map gives that beam's gain on that path."""
        has_choice = np.repeat(np.array(self.grid.shape) > 1, self.grid.shape)
        is_end_mapped = [[end not in unmapped] for end in ENDS]
        self.is_mapped[:, : self._from_map] = np.repeat(is_end_mapped, self.grid.shape, axis=0)
        self.is_mapped[~has_choice] = True

        lasts_s = [p.GAIN_S] * len(GAINS_DB) + [p.POSITION_S] * 2 * len(site.moving_regions)
        self._level_states = len(lasts_s) + np.arange(self.paths)
        lasts_s += [p.MAP_S] * self.paths
        self.beam_states = np.zeros(self.is_mapped.shape, np.intp)
        """(beams, paths): the number of the state that holds each gain's error."""
        for beam, is_mapped in enumerate(self.is_mapped):
            # The mapped paths share one state for a beam, since each is heard by beams of its own.
            self.beam_states[beam, is_mapped] = len(lasts_s)
            lasts_s += [p.MAP_S] * bool(is_mapped.any())
            for path in np.flatnonzero(~is_mapped):
                self.beam_states[beam, path] = len(lasts_s)
                has_lobe = path == 0 and int(beam >= self.grid.shape[0]) in self.lobes
                lasts_s.append(p.LOBE_S if has_lobe else p.UNMAPPED_S)
        self.lasts_s = np.array(lasts_s)
        """(states,): the time constant of each one's Ornstein-Uhlenbeck process."""

        is_whole = np.asarray(self.is_mapped.all(axis=0))
        self._per_weak_db = self._jacobian(is_whole, self.is_mapped * has_choice[:, None])
        """What is added to the Jacobian for each dB of a weak path's extra error."""
        self._unplaced = Forecast(
            levels_db=np.float32(p.UNMAPPED_PATH_DB) * (np.arange(self.paths) > 0),
            gains_db=np.float32(p.UNMAPPED_DB) * ~self.is_mapped,
            jacobian_db=self._jacobian(
                np.where(is_whole, self.accuracy.level_db, p.UNMAPPED_LEVEL_DB),
                np.where(self.is_mapped, self.accuracy.beam_db, p.UNMAPPED_ERROR_DB) * has_choice[:, None],
            ),
            turns_db=np.zeros((self.grid.shape[self.turning_axis], self.paths, 1), np.float32),
            is_known=np.ones(1, bool),
        )
        """The forecast before the map is laid over it, for a strongest path of 0 dB."""

    def unplaced_forecast(self, usual_db: float) -> Forecast:
        """The forecast without a map. `usual_db` is the strongest path's level."""
        return self._unplaced._replace(levels_db=self._unplaced.levels_db + np.float32(usual_db))

    def forecast(self, component: Component, usual_db: float, told_deg: float) -> Forecast:
        """The forecast from the map. `usual_db` gives the level of any path that the map does not have."""
        count, paths = self._from_map, paths_of(component.pair_scores, self.grid)
        levels_db, gains_db, jacobian_db, turns_db, is_known = self.unplaced_forecast(usual_db)
        levels_db[:count] = paths.levels_db[:count]
        gains_db = gains_db.copy()
        gains_db[:, :count] += self._mapped_gains_db(paths)

        weak_errors_db = p.WEAK_PATH_ERROR * (levels_db.max() - levels_db)  # (paths,)
        jacobian_db = jacobian_db + self._per_weak_db * weak_errors_db[:, None]
        for state, pair_scores in enumerate(component.displaced, len(GAINS_DB)):
            change = _change_of(paths, component.pair_scores, pair_scores, self.grid)
            changes_db = self._mapped_gains_db(change)
            changes_db[self.ends[0]] += change.levels_db[:count]
            jacobian_db[:, :count, state] = changes_db

        if self.pattern:
            turns_db, is_known = self._turns(self.pattern, paths, told_deg)
        return Forecast(levels_db, gains_db, jacobian_db, turns_db, is_known)

    def with_lobes(self, forecast: Forecast, anchor: int) -> Forecast:
        """Each unmapped end of the first path gets the usual lobe round that pair's beam."""
        gains_db, jacobian_db = forecast.gains_db.copy(), forecast.jacobian_db.copy()
        for axis, lobes in self.lobes.items():
            end = self.ends[axis]
            mean_db, root_db = lobes.around(self.grid.beam_of(anchor, axis))
            gains_db[end, 0] = mean_db
            jacobian_db[end, 0, self.beam_states[end, 0]] = root_db
        return forecast._replace(gains_db=gains_db, jacobian_db=jacobian_db)

    def _jacobian(self, level_errors_db: NDArray[Any], beam_errors_db: NDArray[Any]) -> Floats:
        """The Jacobian for these errors of the levels, (paths,), and of the gains, (beams, paths)."""
        jacobian_db = np.zeros((*self.is_mapped.shape, len(self.lasts_s)), np.float32)
        jacobian_db[self.ends[0], np.arange(self.paths), self._level_states] = level_errors_db
        np.put_along_axis(jacobian_db, self.beam_states[:, :, None], beam_errors_db[:, :, None], axis=2)
        return jacobian_db

    def _mapped_gains_db(self, paths: Paths) -> Floats:
        """(beams, paths from the map), with 0 for the beams that are unmapped."""
        count = self._from_map
        gains_db: Floats = np.concatenate([paths.tx_db, paths.rx_db], axis=1)[:count].T
        return gains_db * self.is_mapped[:, :count]

    def _turns(self, pattern: Pattern, paths: Paths, told_deg: float) -> tuple[Floats, NDArray[np.bool_]]:
        """A forecast's `turns_db` and `is_known`."""
        own_db = (paths.tx_db, paths.rx_db)[self.turning_axis]  # (paths, beams)
        ahead_deg = pattern.bearings_of(own_db) if paths.bearings_deg is None else paths.bearings_deg
        bearings_deg = (ahead_deg - told_deg)[:, None] - HEADINGS_DEG  # (paths, headings)
        gains_db = pattern.gains_by_beam(bearings_deg)  # (beams, paths, headings)
        is_known = pattern.knows(bearings_deg[paths.levels_db.argmax()])
        turns_db = np.zeros((len(gains_db), self.paths, p.HEADINGS), np.float32)
        turns_db[:, : self._from_map] = gains_db - own_db.T[:, :, None]
        if not pattern.is_learned:  # The map then gives each path's peak, and all of the surveyed heading.
            turns_db[:, : self._from_map] += (own_db.max(axis=1) - gains_db[:, :, 0].max(axis=0))[:, None]
            turns_db[:, :, 0], is_known[0] = 0, True
        return turns_db, is_known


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
