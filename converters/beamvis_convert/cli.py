"""The `beamvis-convert` command. TensorFlow is imported late, so that help and mistakes are quick."""

import shlex
from pathlib import Path
from typing import get_args

import click

from beamvis.bundle import Precision
from beamvis.console import PATH, Commands
from beamvis.errors import BeamvisError
from beamvis.survey import Survey
from beamvis_convert.quiet import quiet


@click.group(cls=Commands, extra="convert")
@click.version_option(package_name="beamvis")
def main() -> None:
    """Train beamvis models on a survey, and export them as a bundle."""


def _start_tensorflow() -> None:
    with quiet():
        import tensorflow as tf

        tf.constant(0)


def _suggest(*words: object) -> None:
    click.echo(f"\nNext: {shlex.join(map(str, words))}")


@main.command()
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="RUN", help="The folder to write.")
@click.option("--camera", "cameras", multiple=True, metavar="NAME", help="Repeat for several. [default: all]")
@click.option("--arch", type=click.Choice(["compact"]), default="compact", help="The pipeline.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The same seed repeats a run.")
def train(folder: Path, output: Path, cameras: tuple[str, ...], arch: str, seed: int) -> None:
    """Learn to find the radios and choose their beams."""
    survey = Survey.load(folder)
    _start_tensorflow()
    from beamvis_convert import run, train

    run.check_target(output)
    trained = train.train(survey, cameras, seed)
    trained.save(output)
    if validation := trained.site.validation:
        click.echo(f"Validation, on groups held out of training\n{validation}")
    else:
        click.echo("No validation: no group could be held out. Give each pass its own group in captures.csv.")
    _suggest("beamvis-convert", "export", output, "-o", f"{output}.beamvis")


@main.command()
@click.argument("folder", metavar="RUN", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="BUNDLE", help="The file to write.")
@click.option("--precision", type=click.Choice(get_args(Precision)), default="int8")
@click.option("--survey", "survey_folder", type=PATH, help="Where the run's survey is, if it has moved.")
def export(folder: Path, output: Path, precision: Precision, survey_folder: Path | None) -> None:
    """Convert both stages to TFLite, and write a bundle if it matches the full-precision models."""
    if output.exists() and not (output.is_file() and output.suffix == ".beamvis"):
        raise BeamvisError(f"{output} exists, and only a .beamvis file is replaced; choose another name")
    _start_tensorflow()
    from beamvis_convert import export, run

    trained = run.Run.load(folder)
    if not (survey_folder or trained.survey.is_dir()):
        raise BeamvisError(f"the run's survey is no longer at {trained.survey}; name it with --survey")
    survey = Survey.load(survey_folder or trained.survey)
    bundle = export.export(trained, survey, precision)
    bundle.save(output)
    click.echo(f"Wrote {output} ({precision}, {output.stat().st_size / 1000:.0f} KB)")
    click.echo(f"Parity: {bundle.manifest.parity}")
    cameras = list(trained.site.cameras)
    if capture := next((c for c in survey.captures if c.images.keys() >= set(cameras)), None):
        images = [
            f"{name}={capture.images[name]}" if cameras[1:] else capture.images[name] for name in cameras
        ]
        _suggest("beamvis", "predict", output, *images)
    else:
        _suggest("beamvis", "inspect", output)
