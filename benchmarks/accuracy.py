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
from beamvis.evaluation.scoring import losses, predict_captures, score
from beamvis.survey import Survey
from beamvis_convert.export.bundling import export
from beamvis_convert.training.train import train
from truth import clear_captures


def few_boxes(survey: Survey) -> Survey:
    return replace(
        survey, captures=[c if n < 20 else replace(c, boxes={}) for n, c in enumerate(survey.captures)]
    )


def winners_only(survey: Survey) -> Survey:
    won = {name: (quality == np.nanmax(quality)) * 1.0 for name, quality in survey.sweeps.values.items()}
    ever = np.flatnonzero(np.sum(list(won.values()), axis=0))
    pairs, values = [survey.sweeps.pairs[at] for at in ever], {name: row[ever] for name, row in won.items()}
    return replace(survey, sweeps=replace(survey.sweeps, pairs=pairs, values=values, has_snr=False))


class Trial(NamedTuple):
    train: str
    tests: tuple[str, ...]
    cameras: tuple[str, ...] = ()
    spoil: Callable[[Survey], Survey] = lambda survey: survey


ROOM = "room/walk-test", "room/empty"
TRIALS = {
    "side": Trial("room/walk-train", ROOM, ("side",)),
    "both": Trial("room/walk-train", ROOM),
    "grid": Trial("room/grid", ROOM, ("side",)),
    "few-boxes": Trial("room/walk-train", ROOM, ("side",), few_boxes),
    "winners": Trial("room/walk-train", ROOM, ("side",), winners_only),
    "street5": Trial("street5/train", ("street5/test",)),
    "street3": Trial("street3/train", ("street3/test",)),
    "hall": Trial("hall/train", ("hall/test", "hall/bumped", "hall/carried")),
    "hall2": Trial("hall2/train", ("hall2/test", "hall2/bumped", "hall2/carried")),
    "beside": Trial("beside/train", ("beside/test",)),
    "plaza": Trial("plaza/train", ("plaza/test",)),
}


def report(selector: BeamSelector, survey: Survey) -> None:
    outcomes = list(predict_captures(selector, survey, clear_captures(survey)))
    if not (figures := score(outcomes, survey.sweeps)):
        click.echo(
            f"{survey.folder}: {sum(bool(o.prediction.best) for o in outcomes)} answers, with no sweeps"
        )
        return
    swept = [outcome for outcome in outcomes if outcome.capture.name in survey.sweeps.values]
    lost_db = np.array([ranked[0] if ranked else 0 for ranked in losses(swept, survey.sweeps)])
    click.echo(f"{survey.folder}: {figures}")
    click.echo(f"answered over 1 dB wrong: {np.mean(lost_db > 1):.1%}; over 6 dB: {np.mean(lost_db > 6):.1%}")


@click.command(help=__doc__)
@click.argument("surveys", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--seed", "seeds", type=int, multiple=True, default=[0])
@click.option("-o", "--output", type=PATH, default="build/accuracy", help="Where the runs and bundles go.")
def main(surveys: Path, names: tuple[str, ...], seeds: tuple[int, ...], output: Path) -> None:
    for name in names or TRIALS:
        trial = TRIALS[name]
        survey = trial.spoil(Survey.load(surveys / trial.train))
        for seed in seeds:
            started = time.monotonic()
            run = train(survey, trial.cameras, seed)
            run.save(output / f"{name}-{seed}")
            export(run, survey).save(path := output / f"{name}-{seed}-int8.beamvis")
            peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1.024e-6
            click.echo(f"\n{path}: {path.stat().st_size / 1000:.0f} KB")
            click.echo(f"{time.monotonic() - started:.0f} s; the process has peaked at {peak_gb:.2f} GB")
            selector = BeamSelector(path)
            click.echo(selector.bundle.manifest.parity)
            for test in trial.tests:
                report(selector, Survey.load(surveys / test))


if __name__ == "__main__":
    main()
