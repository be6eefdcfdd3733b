"""Train, export and score with default settings, on surveys and on poorer versions of them."""

import resource
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from beamvis import BeamSelector
from beamvis.console import PATH
from beamvis.evaluation.scoring import predict_captures, score
from beamvis.survey import Survey
from beamvis_convert.export.bundling import export
from beamvis_convert.training.train import train


def few_boxes(survey: Survey) -> Survey:
    return replace(
        survey, captures=[c if n < 20 else replace(c, boxes={}) for n, c in enumerate(survey.captures)]
    )


def winners_only(survey: Survey) -> Survey:
    won = {name: (quality == np.nanmax(quality)) * 1.0 for name, quality in survey.sweeps.values.items()}
    ever = np.flatnonzero(np.sum(list(won.values()), axis=0))
    pairs, values = [survey.sweeps.pairs[at] for at in ever], {name: row[ever] for name, row in won.items()}
    return replace(survey, sweeps=replace(survey.sweeps, pairs=pairs, values=values, has_snr=False))


def tenfold(survey: Survey) -> Survey:
    """For time and memory: every capture ten times, under new names."""
    copies = {f"{capture.name}-{n}": capture for capture in survey.captures for n in range(10)}
    values = {name: survey.sweeps.values[capture.name] for name, capture in copies.items()}
    captures = [replace(capture, name=name) for name, capture in copies.items()]
    return replace(survey, captures=captures, sweeps=replace(survey.sweeps, values=values))


class Trial(NamedTuple):
    train: str
    test: str
    cameras: tuple[str, ...] = ()
    spoil: Callable[[Survey], Survey] = lambda survey: survey


TRIALS = {
    "side": Trial("room/walk-train", "room/walk-test", ("side",)),
    "both": Trial("room/walk-train", "room/walk-test"),
    "grid": Trial("room/grid", "room/walk-test", ("side",)),
    "few-boxes": Trial("room/walk-train", "room/walk-test", ("side",), few_boxes),
    "winners": Trial("room/walk-train", "room/walk-test", ("side",), winners_only),
    "tenfold": Trial("room/walk-train", "room/walk-test", ("side",), tenfold),
    "street5": Trial("street5/train", "street5/test"),
    "street3": Trial("street3/train", "street3/test"),
}


@click.command(help=__doc__)
@click.argument("surveys", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--seed", "seeds", type=int, multiple=True, default=[0])
@click.option("-o", "--output", type=PATH, default="build/accuracy", help="Where the runs and bundles go.")
def main(surveys: Path, names: tuple[str, ...], seeds: tuple[int, ...], output: Path) -> None:
    for name in names or TRIALS:
        trial = TRIALS[name]
        survey, test = trial.spoil(Survey.load(surveys / trial.train)), Survey.load(surveys / trial.test)
        for seed in seeds:
            started = time.monotonic()
            run = train(survey, trial.cameras, seed)
            run.save(output / f"{name}-{seed}")
            for precision in ("int8", "float32"):
                export(run, survey, precision).save(path := output / f"{name}-{seed}-{precision}.beamvis")
                peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1.024e-6
                click.echo(f"\n{path}: {path.stat().st_size / 1000:.0f} KB")
                click.echo(
                    f"{time.monotonic() - started:.0f} s so far; the process peaked at {peak_gb:.2f} GB"
                )
                selector = BeamSelector(path)
                click.echo(selector.bundle.manifest.parity)
                click.echo(score(list(predict_captures(selector, test, test.captures)), test.sweeps))
                if trial.train.startswith("room"):
                    empty = Survey.load(surveys / "room/empty")
                    outcomes = predict_captures(selector, empty, empty.captures)
                    click.echo(f"answers in the empty room: {sum(bool(o.prediction.best) for o in outcomes)}")


if __name__ == "__main__":
    main()
