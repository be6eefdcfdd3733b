"""The `beamvis-convert import` commands."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from beamvis.codebook import steering_weights
from beamvis.console import PATH, suggest
from beamvis.errors import SurveyError
from beamvis.images import Size
from beamvis.prediction import ENDS, End
from beamvis.survey import Survey
from beamvis.survey.reader import codebook_path
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.options import beam_numbers, series, size

if TYPE_CHECKING:
    from beamvis_convert.importers.codebook import Axis

into_survey = click.option(
    "-o", "--output", required=True, type=PATH, metavar="SURVEY", help="The survey's folder."
)


@click.group("import")
def commands() -> None:
    """Make a survey from other formats, or add to one."""


def _print(counts: Counter[str]) -> None:
    click.echo("\n".join(f"{count:>7} {what}" for what, count in counts.items()))


@commands.command()
@click.argument("source", type=PATH)
@into_survey
@click.option(
    "--frame-size",
    type=size,
    default="960x540",
    metavar="WxH",
    help="The frame's size in pixels, for boxes whose image is absent.",
)
def deepsense(source: Path, output: Path, frame_size: Size) -> None:
    """Make a survey from a DeepSense 6G scenario's folder."""
    from beamvis_convert.importers.deepsense import find_index, import_deepsense

    index = find_index(source)
    click.echo(f"Reading {index}")
    counts = import_deepsense(index, output, frame_size)
    _print(counts)
    if counts["boxed"]:
        suggest("beamvis-convert", "split", output, "-o", f"{output}-split")
    elif counts["with a frame"]:
        suggest("beamvis-convert", "label", output, "--device", "tx")
    else:
        click.echo("It cannot be trained on: none of the images or boxes that the index names is beside it.")


@commands.command()
@click.argument("source", type=PATH)
@into_survey
@click.option("--camera", metavar="NAME", help="Whose frames these are, if cameras share file names.")
@click.option("--tx", metavar="CLASS", help="The transmitter's class name or number.  [default: tx]")
@click.option("--rx", metavar="CLASS", help="The receiver's class name or number.  [default: rx]")
@click.option("--replace", is_flag=True, help="Also change frames that have boxes.")
def yolo(
    source: Path, output: Path, camera: str | None, tx: str | None, rx: str | None, replace: bool
) -> None:
    """Add boxes from a YOLO export of CVAT, Label Studio or Roboflow."""
    from beamvis_convert.importers.yolo import import_yolo

    classes = {end: name for end, name in zip(ENDS, (tx, rx), strict=True) if name}
    _print(import_yolo(source, Survey.load(output), camera, classes, replace))
    suggest("beamvis-convert", "train", output, "-o", f"{output.resolve()}-run")


@commands.command()
@click.argument("source", type=PATH, required=False)
@into_survey
@click.option("--end", type=click.Choice(ENDS), required=True, help="Whose codebook it is.")
@click.option(
    "--beams-in", type=click.Choice(["rows", "columns"]), help="The axis of SOURCE that is the beams."
)
@click.option(
    "--numbers",
    type=beam_numbers,
    metavar="LIST",
    help="The beams' numbers, such as 0:30,59:63.  [default: those swept]",
)
@click.option("--variable", metavar="NAME", help="The array to read from a .mat file.")
@click.option(
    "--azimuths", type=series, metavar="LIST", help="The beams' azimuths in degrees, such as -60:60:10."
)
@click.option(
    "--array",
    type=size,
    metavar="COLUMNSxROWS",
    help="Compute weights that steer an array of this size to --azimuths, instead of reading SOURCE.",
)
@click.option(
    "--spacing",
    type=click.FloatRange(0.01, 100),
    default=0.5,
    help="The distance between the columns of --array, in wavelengths.",
)
@click.option("--replace", is_flag=True, help="Overwrite the survey's codebook.")
def codebook(
    source: Path | None,
    output: Path,
    end: End,
    beams_in: "Axis | None",
    numbers: list[int] | None,
    variable: str | None,
    azimuths: list[float] | None,
    array: Size | None,
    spacing: float,
    replace: bool,
) -> None:
    """Add one end's weights from .npy, .mat or CSV, or compute them for a plain array."""
    from beamvis_convert.importers import codebook

    if (path := codebook_path(output, end)).exists() and not replace:
        raise SurveyError(f"{path} exists; --replace overwrites it")
    if source and not array:
        weights = codebook.read_weights(source, variable)
    elif array and azimuths and not source:
        columns, rows = array
        if columns * rows * len(azimuths) > codebook.MAX_WEIGHTS:
            raise SurveyError(f"expected at most {codebook.MAX_WEIGHTS:,} weights")
        weights, beams_in = steering_weights(columns, rows, azimuths, spacing), "rows"
    else:
        raise click.UsageError("expected either SOURCE, or --array with --azimuths")
    made = codebook.make_codebook(
        weights, beams_in, numbers or (), codebook.swept_beams(output, end), azimuths or ()
    )
    SurveyWriter(output).set_codebook(end, made)
    click.echo(f"Wrote {path}: {len(made.beams)} beams of {weights.size // len(made.beams)} elements")
