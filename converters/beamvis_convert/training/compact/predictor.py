"""Training stage 2: a small network from the radios' positions to the channel's paths."""

from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag

from beamvis.pair_grid import PairGrid
from beamvis.paths import PATHS, PathOutputs, directions
from beamvis.pattern import Pattern
from beamvis.prediction import ENDS
from beamvis.vision.compact.encoding import FEATURES
from beamvis.vision.network import Floats
from beamvis_convert.training.compact.examples import draw_examples
from beamvis_convert.training.compact.layers import Layer, for_export, layers_of, run
from beamvis_convert.training.compact.path_losses import SweepLoss, WinnerLoss, make_loss
from beamvis_convert.training.compact.path_model import PROFILE_FLOOR_DB, START_DB, UNIT_DB, PathModel
from beamvis_convert.training.compact.playback import Playback
from beamvis_convert.training.compact.targets import Targets
from beamvis_convert.training.fitting import Batch, annealed, fit
from beamvis_convert.training.plan import TrainingPlan

HIDDEN = 128
FIRST_WEIGHTS, LAST_WEIGHTS = 0.7, 0.005
"""Large first weights put a bend at every beam's edge, and small last ones let each path start flat."""
STEPS, BATCH = 5000, 128
LEARNING_RATE = 6e-3
# Weight decay is a prior for smoothness, so it falls once a survey has more captures than this.
MAX_WEIGHT_DECAY, DECAY_CAPTURES = 0.1, 800
MIN_JITTER = 0.025  # A box or the detector errs by about so many radio sizes.
SPACING_JITTER = 0.35  # A sparse survey is blurred by this fraction of its spacing, to fill its gaps.
PROJECTIONS = 15  # The rounding errors of so many outputs average out to a tenth of a degree in a bearing.
TYPICAL_EXAMPLES = 2048  # The rounding is fitted on so many examples, and edges are sought among them.
BELOW_WEAKEST_DB = 25.0  # No path is stored as further than this below the best of the weakest place.


class Predictor(NamedTuple):
    model: keras.Model
    paths: PathOutputs
    pattern: Pattern | None
    edge_steps: list[list[tuple[float, float]]]


def train_predictor(plan: TrainingPlan, targets: Targets, title: str) -> Predictor:
    grid, positions = PairGrid(plan.survey.sweeps.pairs), targets.positions
    path_model, loss = PathModel(grid, targets), make_loss(grid, targets, plan.survey.sweeps.has_snr)
    jitter = max(MIN_JITTER, SPACING_JITTER * positions.spacing())
    *hidden, last = _learn(plan, targets, path_model, loss, jitter, title)

    typical, _ = next(draw_examples(positions.regions, positions.centres, jitter, TYPICAL_EXAMPLES, plan.rng))
    last, floor_db, unit_db = _from_zero(last, run([*hidden, last], typical), path_model, targets)
    widths = path_model.widths
    if targets.headed:
        last, widths = _with_projections(last, widths, ENDS.index(targets.headed))
    meaning = PathOutputs(
        count=PATHS,
        widths=widths,
        level_floor_db=floor_db + loss.usual_db,
        level_unit_db=unit_db,
        profile_floor_db=PROFILE_FLOOR_DB,
        has_snr=plan.survey.sweeps.has_snr,
    )
    replay = Playback(
        [*hidden, last], meaning, grid, targets, path_model.pattern_db() if targets.headed else None
    )
    spacing = positions.spacing()
    between, _ = next(
        draw_examples(positions.regions, positions.centres, spacing, TYPICAL_EXAMPLES, plan.rng)
    )
    model = for_export([*hidden, last], typical)
    return Predictor(model, replay.calibrated(), replay.pattern(), replay.edge_steps(between))


def _learn(
    plan: TrainingPlan,
    targets: Targets,
    path_model: PathModel,
    loss: SweepLoss | WinnerLoss,
    jitter: float,
    title: str,
) -> list[Layer]:
    positions, steps = targets.positions, plan.steps(STEPS)
    normal = keras.initializers.RandomNormal
    model = keras.Sequential(
        [
            keras.Input((FEATURES * len(positions.regions),)),
            keras.layers.Dense(HIDDEN, activation="relu", kernel_initializer=normal(stddev=FIRST_WEIGHTS)),
            keras.layers.Dense(HIDDEN, activation="relu"),
            keras.layers.Dense(path_model.outputs, kernel_initializer=normal(stddev=LAST_WEIGHTS)),
        ]
    )

    def batches() -> Iterator[Batch]:
        examples = draw_examples(positions.regions, positions.centres, jitter, BATCH, plan.rng)
        for step, (inputs, rows) in enumerate(examples):
            headings_deg = targets.headings_deg[rows].astype(np.float32)
            yield inputs, rows, loss.batch(rows), headings_deg, np.array(step / steps, np.float32)

    def total_loss(
        outputs: tf.Tensor, rows: tf.Tensor, measured: tf.Tensor, headings_deg: tf.Tensor, progress: tf.Tensor
    ) -> tf.Tensor:
        paths = path_model.powers(outputs, headings_deg, progress)
        return loss(paths, rows, measured, progress) + paths.gauge

    weight_decay = MAX_WEIGHT_DECAY * min(DECAY_CAPTURES / len(positions.captures), 1)
    optimizer = annealed(LEARNING_RATE, steps, weight_decay)
    fit(model, total_loss, optimizer, batches(), steps, title, also=path_model.variables)
    return layers_of(model)


def _from_zero(
    last: Layer, raw: Floats, path_model: PathModel, targets: Targets
) -> tuple[Layer, float, float]:
    """The last layer as `PathOutputs` reads it, with the levels' floor and unit. `raw` are typical outputs.

    Every kind of output gets about the same range, since they share one int8 scale.
    """
    span = -PROFILE_FLOOR_DB
    levels_db = UNIT_DB * raw.reshape(len(raw), PATHS, -1)[:, :, 0] + START_DB  # (examples, paths)
    floor_db = float(levels_db.max(axis=1).min()) - BELOW_WEAKEST_DB
    unit_db = (float(levels_db.max()) - floor_db) / span

    factors = np.full((PATHS, 1 + sum(path_model.widths)), UNIT_DB, np.float32)
    offsets = np.full(factors.shape, span, np.float32)
    factors[:, 0], offsets[:, 0] = UNIT_DB / unit_db, (START_DB - floor_db) / unit_db
    if targets.headed:
        vector = np.s_[:, 1:3] if targets.headed == "tx" else np.s_[:, -2:]
        factors[vector], offsets[vector] = span / 2.5, 0  # A vector may then be a quarter too long.
    return last.scaled(factors.ravel(), offsets.ravel()), floor_db, unit_db


def _with_projections(last: Layer, widths: tuple[int, int], axis: int) -> tuple[Layer, tuple[int, int]]:
    """Each bearing's vector, at the end with that `axis`, becomes its projections round the middle output."""
    blocks = [np.eye(width, dtype=np.float32) for width in (1, *widths)]  # The first is for the level.
    blocks[1 + axis] = directions(PROJECTIONS)
    is_projection = np.repeat(np.arange(3) == 1 + axis, [block.shape[1] for block in blocks])
    spread = block_diag(*blocks * PATHS).astype(np.float32)  # (outputs before, outputs after)
    offsets = np.tile(is_projection, PATHS) * np.float32(-PROFILE_FLOOR_DB / 2)
    return Layer(last.kernel @ spread, last.bias @ spread + offsets), (blocks[1].shape[1], blocks[2].shape[1])
