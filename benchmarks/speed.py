"""Time `predict` on one thread, in alternating rounds beside the paper's pipeline and MobileNetV2.

It takes the runs and bundles that accuracy.py and paper.py leave.
"""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
import cv2
import keras
import numpy as np
import tensorflow as tf

from beamvis import BeamSelector
from beamvis.bundle.manifest import Precision
from beamvis.bundle.runtime import LiteNetwork
from beamvis.codebook import Codebook
from beamvis.console import PATH
from beamvis.evaluation.scoring import Outcome, score
from beamvis.images import Frame
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.vision.network import PREDICTOR
from beamvis.vision.paper.layout import Grid
from beamvis_convert.export.bundling import export
from beamvis_convert.export.quantise import quantise
from beamvis_convert.training.networks import float_selector
from beamvis_convert.training.paper.convolutional import fully_convolutional
from beamvis_convert.training.paper.networks import network
from beamvis_convert.training.run import Run
from timing import Calls, compare

ROUNDS = 10
HALL_FRAMES = 200
COLD_START = """
import time; started = time.perf_counter()
import sys, cv2
from beamvis import BeamSelector
assert BeamSelector(sys.argv[1]).predict(cv2.imread(sys.argv[2])).best
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
seconds, megabytes = time.perf_counter() - started, int(peak.split()[1]) * 1.024e-3
print(f"import, load and first answer: {seconds:.2f} s, {megabytes:.0f} MB")
"""


def untrained(model: keras.Model) -> Calls:
    pixels = np.random.default_rng(0).integers(256, size=model.input_shape[1:], dtype=np.uint8)
    return [partial(LiteNetwork(quantise(model, "int8", [pixels])), pixels)] * 3


def with_4096_pairs(selector: BeamSelector) -> Selector:
    """The same stage 1, before an untrained stage 2 of 64 x 64 beams."""
    example = selector.bundle.samples[PREDICTOR].inputs[0]
    model = keras.Sequential(
        [
            keras.Input(example.shape),
            *(keras.layers.Conv2D(n, 1, activation="relu") for n in (128, 128, 4096)),
        ]
    )
    codebooks = dict.fromkeys(("tx", "rx"), Codebook.of_numbers(range(64)))
    site = selector.site.model_copy(
        update={"pairs": list(np.ndindex(64, 64)), "codebooks": codebooks, "paths": None, "pattern": None}
    )
    return Selector(site, {**selector.networks, PREDICTOR: LiteNetwork(quantise(model, "int8", [example]))})


def over(selector: Selector, moments: Sequence[dict[str, Frame]]) -> Calls:
    calls = (
        partial(selector.predict, {name: frames[name] for name in selector.cameras}) for frames in moments
    )
    return [call for call in calls if call().best]  # A frame that is declined may be quicker.


@click.command(help=__doc__)
@click.argument("surveys", type=PATH)
@click.option("--compact", type=PATH, default="build/accuracy")
@click.option("--paper", type=PATH, default="build/paper")
def main(surveys: Path, compact: Path, paper: Path) -> None:
    cv2.setNumThreads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    room, street = Survey.load(surveys / "room/walk-test"), Survey.load(surveys / "street5/test")
    moments = [room.frames(capture, room.cameras) for capture in room.captures]
    side = BeamSelector(path := compact / "side-0-int8.beamvis")

    def exported(folder: Path, precision: Precision) -> BeamSelector:
        run = Run.load(folder)
        return BeamSelector(export(run, Survey.load(run.survey), precision))

    hall, in_hall = Survey.load(surveys / "hall/test"), BeamSelector(compact / "hall-0-int8.beamvis")
    paper_run = Run.load(paper / "side")
    trials: dict[str, Calls] = {
        "compact int8": over(side, moments),
        "compact float16": over(exported(compact / "side-0", "float16"), moments),
        "compact float32": over(exported(compact / "side-0", "float32"), moments),
        "compact int8, two cameras": over(BeamSelector(compact / "both-0-int8.beamvis"), moments),
        "compact int8, 4,096 pairs": over(with_4096_pairs(side), moments),
        "compact int8, street5": over(
            BeamSelector(compact / "street5-0-int8.beamvis"),
            [street.frames(c, ["street"]) for c in street.captures if c.images] * 5,
        ),
        "compact int8, hall": over(
            in_hall, [hall.frames(c, hall.cameras) for c in hall.captures[:HALL_FRAMES]]
        ),
        "paper Keras": over(float_selector(paper_run.site, paper_run.models), moments[:2]),
        "paper float32": over(exported(paper / "side", "float32"), moments[:3]),
        "paper int8": over(BeamSelector(paper / "side.beamvis"), moments[:3]),
        "paper's stage 1, stride 2, int8": untrained(
            fully_convolutional(network((12, 12, 3), 2), Grid(stride=2))
        ),
        "MobileNetV2 int8": untrained(keras.applications.MobileNetV2(weights=None)),
    }
    for size in ((1000, 750), (1920, 1440), (4000, 3000)):
        resized = [{"side": np.asarray(cv2.resize(frames["side"], size), np.uint8)} for frames in moments]
        outcomes = [
            Outcome(c, side.predict(frames), True) for c, frames in zip(room.captures, resized, strict=True)
        ]
        figures = score(outcomes, room.sweeps)
        trials[f"{size[0]} x {size[1]}, {figures and figures.model.within_1db:.1%} within 1 dB"] = over(
            side, resized
        )

    compare(trials, ROUNDS)
    subprocess.run([sys.executable, "-c", COLD_START, path, room.captures[0].images["side"]], check=True)


if __name__ == "__main__":
    main()
