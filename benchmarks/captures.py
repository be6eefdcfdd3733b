"""Accuracy against the number of captures, with stage 2 trained and scored on the surveys' boxes."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from beamvis.console import PATH
from beamvis.evaluation.scoring import predict_captures, score
from beamvis.survey import Survey
from beamvis_convert.training.networks import float_selector
from beamvis_convert.training.train import train

COUNTS, DRAWS = (12, 25, 50, 100, 200), 3


@click.command(help=__doc__)
@click.argument("training", type=PATH)
@click.argument("test", type=PATH)
@click.option("--camera", default="side")
def main(training: Path, test: Path, camera: str) -> None:
    survey, unseen = Survey.load(training), Survey.load(test)
    for count in COUNTS:
        shares = []
        for seed in range(DRAWS):
            chosen = np.random.default_rng(seed).permutation(len(survey.captures))[:count]
            captures = [replace(survey.captures[at], images={}, group="all") for at in chosen]
            run = train(replace(survey, captures=captures), [camera], seed)
            outcomes = predict_captures(float_selector(run.site, run.models), unseen, unseen.captures)
            figures = score(list(outcomes), unseen.sweeps)
            shares.append(f"{figures and figures.model.within_1db:.1%}")
        click.echo(f"{count:>4} captures: {', '.join(shares)} within 1 dB")


if __name__ == "__main__":
    main()
