"""The paper's experiments on a survey like its own, and its pipeline on positions that it has not seen."""

import time
from pathlib import Path

import click
import numpy as np

from beamvis import BeamSelector, BeamvisError
from beamvis.console import PATH
from beamvis.evaluation.scoring import Outcome, predict_captures, score
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.vision.paper.layout import Grid
from beamvis_convert.export.bundling import export
from beamvis_convert.training.networks import as_network, float_selector
from beamvis_convert.training.paper.convolutional import fully_convolutional
from beamvis_convert.training.paper.crops import classifying, crop_by_crop, crops_of
from beamvis_convert.training.paper.networks import LIGHTS, lit, network
from beamvis_convert.training.train import train

TRIALS = {
    "side": ("grid", ["side"]),
    "rear": ("grid", ["rear"]),
    "both": ("grid", ["side", "rear"]),
    "walk": ("walk-train", ["side"]),
}
COPIES = 6


def on_relit_copies(selector: Selector, survey: Survey) -> str:
    """The paper's own test: its training photographs, at light levels drawn from the same range."""
    rng, outcomes = np.random.default_rng(1), []
    for capture in survey.captures:
        frames = survey.frames(capture, selector.cameras)
        for gain in LIGHTS[0] * (LIGHTS[-1] / LIGHTS[0]) ** rng.random(COPIES):
            prediction = selector.predict({camera: lit(frame, gain) for camera, frame in frames.items()})
            outcomes.append(Outcome(capture, prediction, from_frames=True))
    figures = score(outcomes, survey.sweeps)
    assert figures
    return f"best pair {figures.model.top1:.1%}, answered {figures.answered:.1%}, of {len(outcomes)}"


def time_stage1() -> None:
    classifier, pixels = network((12, 12, 3), 2), np.zeros((750, 1000, 3), np.uint8)
    one_crop, crops = classifying(classifier), crops_of(pixels, Grid()).reshape(-1, 1, 12, 12, 3)
    ways = {
        "crop by crop, one call each": lambda _: [one_crop(crop) for crop in crops],
        "crop by crop, in batches": crop_by_crop(classifier, Grid()),
        "convolutional, stride 2 (370 x 495)": as_network(fully_convolutional(classifier, Grid(stride=2))),
        "convolutional, stride 5 (148 x 198)": as_network(fully_convolutional(classifier, Grid())),
    }
    for name, way in ways.items():
        times = []
        for _ in range(1 if "each" in name else 9):
            started = time.perf_counter()
            way(pixels)
            times.append(time.perf_counter() - started)
        click.echo(f"{name}: {np.median(times) * 1e3:.0f} ms")


@click.command(help=__doc__)
@click.argument("room", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice([*TRIALS, "timing"]))
@click.option("-o", "--output", type=PATH, default="build/paper", help="Where the runs and bundles go.")
def main(room: Path, names: tuple[str, ...], output: Path) -> None:
    unseen, empty = Survey.load(room / "walk-test"), Survey.load(room / "empty")
    for name in (name for name in TRIALS if name in names or not names):
        survey = Survey.load(room / TRIALS[name][0])
        run = train(survey, TRIALS[name][1], arch="paper")
        run.save(output / name)
        click.echo(f"\n{name}, stage 1 on held-out photographs: {run.site.detection}")
        selectors: dict[str, Selector] = {"Keras": float_selector(run.site, run.models)}
        try:
            (bundle := export(run, survey)).save(output / f"{name}.beamvis")
            click.echo(bundle.manifest.parity)
            selectors["int8"] = BeamSelector(bundle)
        except BeamvisError as refusal:
            click.echo(refusal)
        for form, selector in selectors.items() if survey.folder.name == "grid" else ():
            click.echo(f"{form}, relit copies: {on_relit_copies(selector, survey)}")
        form, selector = selectors.popitem()
        outcomes = list(predict_captures(selector, unseen, unseen.captures))
        click.echo(f"{form}, walk-test: {score(outcomes, unseen.sweeps)}")
        answers = sum(bool(o.prediction.best) for o in predict_captures(selector, empty, empty.captures))
        click.echo(f"answers in the empty room: {answers}")
    if "timing" in names or not names:
        time_stage1()


if __name__ == "__main__":
    main()
