"""Playing a survey's captures back through a trained stage 2, to measure what a tracker needs to know."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from beamvis.edges import DEEP_DB
from beamvis.pair_grid import PairGrid
from beamvis.paths import PathOutputs, Paths
from beamvis.pattern import BEARINGS_DEG, Pattern
from beamvis.vision.compact.encoding import FEATURES, features
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.accuracy import sweep_accuracy, winners_accuracy
from beamvis_convert.training.compact.layers import Layer, run
from beamvis_convert.training.compact.targets import Targets

MAX_CAPTURES, STRETCH = 4000, 50  # A larger survey is sampled in stretches, which show its noise.
STEP = 0.05  # The map's slope is taken over so many radio sizes.
LOGITS_PER_DB = np.geomspace(0.5, 16, 31).tolist()
DETOUR_DB = 4.0  # A winner this far below the map's best was on another path, and was no near tie.
MIN_SIGHTINGS = 3  # A pattern is known at a bearing once the strongest path has come from near it so often.
EDGE_SPACINGS = 0.8  # An edge lies anywhere between two captures, so it may be off by most of their spacing.
MAX_EDGE_STEP = 0.1  # Over more radio sizes than this, a beam loses deeply without any edge.
MIN_EDGE_SHARE = 0.01  # Fewer places at edges are a blemish of the map, and not worth a check of every frame.
WEAKEST_AXIS = 0.5  # An axis with less than this share of the first one's strength finds few more edges.


class Playback:
    def __init__(
        self,
        layers: Sequence[Layer],
        meaning: PathOutputs,
        grid: PairGrid,
        targets: Targets,
        pattern_db: Floats | None,
    ) -> None:
        """`pattern_db` is the learned one, if the survey has headings."""
        self._layers, self._meaning, self._grid, self._targets = layers, meaning, grid, targets
        self._regions = targets.positions.regions
        rows = np.arange(len(targets.values))
        self._rows = rows[rows // STRETCH % -(-len(rows) // MAX_CAPTURES) == 0]
        self._inputs = np.stack([features(self._regions, targets.positions.centres[at]) for at in self._rows])
        self._learned = None
        if targets.headed and pattern_db is not None:
            gains_db, is_known = pattern_db.astype(float).round(2).tolist(), [True] * len(pattern_db)
            self._learned = Pattern(end=targets.headed, gains_db=gains_db, is_known=is_known, is_learned=True)

    def calibrated(self) -> PathOutputs:
        """The outputs' meaning, with their accuracy and their temperature."""
        clear_db, values = self._levels_db(self._inputs), self._targets.values[self._rows]
        measured: dict[str, object] = {
            "logits_per_db": _fit_temperature(clear_db, np.nanargmax(values, axis=1))
        }
        if self._meaning.has_snr:
            measured["accuracy"] = sweep_accuracy(clear_db, self._steepest_slopes_db(clear_db), values)
            measured["lowest_reading_db"] = round(float(np.nanmin(self._targets.values)), 2)
        else:
            measured["accuracy"] = winners_accuracy(self._targets.best_db)
        return self._meaning.model_copy(update=measured)

    def pattern(self) -> Pattern | None:
        """The learned pattern, if any. It is known at the bearings from which the strongest path came."""
        if not self._learned:
            return None
        seen_deg = [
            paths.bearings_deg[paths.levels_db.argmax()]
            for paths in self._paths(self._inputs)
            if paths.bearings_deg is not None
        ]
        rows = np.rint(np.array(seen_deg) * len(BEARINGS_DEG) / 360).astype(int) % len(BEARINGS_DEG)
        counts = np.bincount(rows, minlength=len(BEARINGS_DEG))
        is_known = np.roll(counts, -1) + counts + np.roll(counts, 1) >= MIN_SIGHTINGS
        return Pattern(**{**self._learned.model_dump(), "is_known": is_known.tolist()})

    def edge_steps(self, between: Floats) -> list[list[tuple[float, float]]]:
        """The principal axes of the directions in which a short step makes the best pair lose deeply.

        `between` are inputs for places between the captures, which is where a fitted map has its edges.
        """
        if not self._meaning.has_snr or self._targets.turning:
            return []
        length = min(EDGE_SPACINGS * self._targets.positions.spacing(), MAX_EDGE_STEP)
        best = self._levels_db(between).argmax(axis=1)

        def losses_db(number: int, axis: int, by: float) -> Floats:
            levels_db = self._levels_db(self._moved(between, number, axis, by))
            return np.asarray(levels_db.max(axis=1) - levels_db[np.arange(len(best)), best])

        # One coordinate alone crosses an edge at a slant, so its step is longer.
        slopes_db = np.zeros((len(best), len(self._regions), 2))
        for number, axis in self._moving_coordinates():
            slopes_db[:, number, axis] = losses_db(number, axis, 2 * length) - losses_db(
                number, axis, -2 * length
            )
        by_place_db = slopes_db.reshape(len(best), -1)  # (places, coordinates)
        at_edges_db = by_place_db[np.linalg.norm(by_place_db, axis=1) > DEEP_DB]
        if len(at_edges_db) < MIN_EDGE_SHARE * len(best):
            return []
        _, strengths, axes = np.linalg.svd(at_edges_db, full_matrices=False)
        axes = axes[strengths > WEAKEST_AXIS * strengths[0]].reshape(-1, len(self._regions), 2)
        steps_px = (length * axes * [region.radio_size for region in self._regions]).round(2)
        return [[(x, y) for x, y in step_px] for step_px in steps_px.tolist()]

    def _paths(self, inputs: Floats) -> list[Paths]:
        """The paths at each capture, turned by the station's heading if the survey has headings."""
        outputs = np.maximum(run(self._layers, inputs), 0)
        by_capture = [self._meaning.read(one, self._grid, self._learned) for one in outputs]
        if not (pattern := self._learned):
            return by_capture
        turned = []
        for paths, heading_deg in zip(by_capture, self._targets.headings_deg[self._rows], strict=True):
            bearings_deg = paths.bearings_deg - heading_deg
            profiles_db = {f"{pattern.end}_db": pattern.gains_at(bearings_deg)}
            turned.append(paths._replace(bearings_deg=bearings_deg, **profiles_db))
        return turned

    def _levels_db(self, inputs: Floats) -> Floats:
        """The predicted level of each pair. Shape (captures, pairs)."""
        return np.array([paths.pair_levels_db(self._grid) for paths in self._paths(inputs)])

    def _steepest_slopes_db(self, clear_db: Floats) -> Floats:
        """The map's slopes, (captures, pairs), along the coordinate that changes the strong pairs most."""
        weights = 10 ** ((clear_db - clear_db.max(axis=1, keepdims=True)) / 10)
        steepest_db = np.zeros_like(clear_db)
        for number, axis in self._moving_coordinates():
            slopes_db = (self._levels_db(self._moved(self._inputs, number, axis, STEP)) - clear_db) / STEP
            is_steeper = (weights * (slopes_db**2 - steepest_db**2)).sum(axis=1) > 0
            steepest_db[is_steeper] = slopes_db[is_steeper]
        return steepest_db

    def _moving_coordinates(self) -> list[tuple[int, int]]:
        """The coordinates of the moving radios, each as a region's number and 0 for x or 1 for y."""
        return [(n, axis) for n, region in enumerate(self._regions) for axis in (0, 1) if not region.is_fixed]

    def _moved(self, inputs: Floats, number: int, axis: int, by: float) -> Floats:
        """The inputs, with one region's radio moved by so many of its sizes wherever it was seen."""
        region, moved = self._regions[number], inputs.copy()
        is_seen = moved[:, FEATURES * number + 2]
        moved[:, FEATURES * number + axis] += is_seen * by * region.radio_size[axis] / region.radius
        return moved


def _fit_temperature(levels_db: Floats, winners: NDArray[np.intp]) -> float:
    """Temperature scaling: the factor that makes a softmax give the probability of being the best pair."""
    captures = np.arange(len(winners))
    is_clear = levels_db[captures, winners] > levels_db.max(axis=1) - DETOUR_DB

    def log_likelihood(factor: float) -> float:
        return float(log_softmax(levels_db * factor, axis=1)[captures, winners] @ is_clear)

    return float(max(LOGITS_PER_DB, key=log_likelihood))
