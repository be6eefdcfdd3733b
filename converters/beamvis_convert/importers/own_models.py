"""A run from a crop classifier and a bit-map classifier that were trained elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import keras
import numpy as np

from beamvis.bundle.site import Site
from beamvis.errors import SurveyError
from beamvis.images import Size
from beamvis.prediction import ENDS, Pair
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.survey.sweeps import read_pair
from beamvis.survey.table import Table
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.network import PREDICTOR, Network
from beamvis.vision.paper.layout import DETECTOR, Grid
from beamvis_convert.importers.keras_file import load_foreign
from beamvis_convert.training.networks import as_network
from beamvis_convert.training.paper.convolutional import ModelError, fully_convolutional
from beamvis_convert.training.paper.crops import crop_by_crop
from beamvis_convert.training.paper.heads import antenna_mix, as_logits, with_head
from beamvis_convert.training.paper.predictor import tail_floor
from beamvis_convert.training.paper.thresholds import plan_layout
from beamvis_convert.training.run import Run
from beamvis_convert.training.view import align_survey

FLOOR_CAPTURES = 20  # The predictor's range of logits is measured on the bit maps of so many captures.


@dataclass(frozen=True)
class Conventions:
    """How the user's models expect their input, which their files do not say. The defaults are the paper's.

    Each field is the option of `beamvis-convert export` that has the same name.
    """

    cameras: Sequence[str] = ()
    frame_size: Size = (1000, 750)
    stride: int = 5
    kept: int = 60
    pixel_range: tuple[float, float] = (0, 1)
    color: Literal["bgr", "rgb"] = "rgb"
    antenna_class: int = 1
    classes: Path | None = None


def adopt(
    detector_file: Path, predictor_file: Path, survey: Survey, given: Conventions
) -> tuple[Run, dict[str, Network]]:
    """A run made of the user's models, and those models as the parity check's reference, by network name."""
    detector, predictor = load_foreign(detector_file), load_foreign(predictor_file)
    names = list(given.cameras) or survey.cameras
    height, width, channels = detector.input_shape[1:]
    grid = Grid(
        size=given.frame_size, window=(width, height), stride=given.stride, kept=given.kept, color=given.color
    )
    if channels != 3:
        raise ModelError(f"{detector_file}: expected crops of 3 colours, found {channels}")
    if predictor.input_shape[1:] != (shape := (*grid.shape, len(names))):
        raise ModelError(
            f"{predictor_file} takes bit maps of shape {predictor.input_shape[1:]}, and the detector "
            f"with the cameras {names} gives {shape}. Check --frame-size, --stride and --camera"
        )
    pairs = _pairs(survey, given.classes, predictor.output_shape[1])
    low, high = given.pixel_range
    scaling = keras.layers.Rescaling((high - low) / 255, low, name="beamvis_scaling")
    classifier = with_head(
        detector, antenna_mix(detector.output_shape[1], given.antenna_class), None, [scaling]
    )
    whole = as_network(fully_convolutional(classifier, grid))

    survey, views = align_survey(survey, names)
    complete = [capture for capture in survey.captures if capture.images.keys() >= set(names)]
    if not complete:
        raise SurveyError(
            f"{survey.folder}: expected captures with frames from {names}, found {survey.cameras}"
        )
    cameras = {name: camera for name, camera in views.items() if camera}
    layout = plan_layout(
        survey, {name: c.size for name, c in cameras.items()}, grid, whole, needs_every_camera=True
    )
    maps = np.zeros((min(len(complete), FLOOR_CAPTURES), math.prod(grid.shape), len(names)), np.float32)
    for row, capture in enumerate(evenly_spaced(complete, FLOOR_CAPTURES)):
        for channel, frame in enumerate(survey.frames(capture, names).values()):
            maps[row, grid.best_cells(whole(grid.prepare(CameraFrame(frame)))), channel] = 1
    models = {
        DETECTOR: fully_convolutional(as_logits(classifier, layout.floor), grid),
        PREDICTOR: as_logits(predictor, tail_floor(predictor, maps.reshape(-1, *shape))),
    }
    by_crops = crop_by_crop(classifier, grid)
    own: dict[str, Network] = {
        DETECTOR: lambda pixels: by_crops(pixels) - layout.floor,
        PREDICTOR: as_network(as_logits(predictor)),
    }
    site = Site(cameras=dict(cameras), pairs=pairs, codebooks=survey.codebooks, layout=layout)
    return Run(site, models, survey.folder), own


def _pairs(survey: Survey, table: Path | None, count: int) -> list[Pair]:
    """The beam pair of each class: from a table, or else every pair by rising tx beam and then rx beam."""
    if not survey.codebooks:
        raise SurveyError(f"{survey.folder}: expected sweeps.csv, to show the models' accuracy")
    beams = [sorted(survey.codebooks[end].weights) if end in survey.codebooks else [None] for end in ENDS]
    pairs: list[Pair] = [(tx, rx) for tx, rx in product(*beams)]
    if table:
        listed = [
            (row.integer("class"), read_pair(row, survey.codebooks, pairs[0]))
            for row in Table(table, ["class"])
        ]
        if (
            sorted(number for number, _ in listed) != list(range(count))
            or len({pair for _, pair in listed}) < count
        ):
            raise ModelError(
                f"{table}: expected each class from 0 to {count - 1} once, each with a pair of its own"
            )
        return [pair for _, pair in sorted(listed)]
    if len(pairs) != count:
        raise ModelError(
            f"the predictor has {count} classes and the survey {len(pairs)} beam pairs; give --classes a "
            "table with the columns class, tx_beam and rx_beam"
        )
    return pairs
