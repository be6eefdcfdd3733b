"""The `beamvis-convert` command. TensorFlow is imported late, so that help and mistakes are quick."""

import shlex
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import numpy as np

from beamvis.bundle.archive import Bundle
from beamvis.bundle.manifest import Precision
from beamvis.console import PATH, Commands, suggest
from beamvis.errors import BeamvisError, SurveyError
from beamvis.files import check_writable
from beamvis.prediction import ENDS, End
from beamvis.survey import Survey
from beamvis.survey.doubts import require_no_doubt
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.importers import cli as importers
from beamvis_convert.options import size
from beamvis_convert.quiet import quiet
from beamvis_convert.training.found_boxes import SHEET, ends_in, load_found
from beamvis_convert.training.run_index import RADIO_NOT_FOUND, read_index
from beamvis_convert.training.split import hold_out

if TYPE_CHECKING:
    from beamvis_convert.training.run import Run

cameras_option = click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="NAME",
    help="A camera to use. Repeat it for several.  [default: all]",
)
station_option = click.option(
    "--station",
    type=click.Choice(ENDS),
    help="The end that roams, to be found where nothing is boxed.  [default: rx; tx if only rx steers]",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="The random seed. The same one repeats a result.",
)


@click.group(cls=Commands, extra="convert")
@click.version_option(package_name="beamvis")
def main() -> None:
    """Train beamvis models on a survey, and export them as a bundle."""


def _start_tensorflow() -> None:
    with quiet():
        import tensorflow as tf

        tf.constant(0)


@main.command()
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="BUNDLE", help="A .beamvis file to write.")
@cameras_option
@station_option
@seed_option
def build(folder: Path, output: Path, cameras: tuple[str, ...], station: End | None, seed: int) -> None:
    """Train, export and report, in one step.

    For site.beamvis it also writes the folder site-run, and the page site-report.html.
    """
    if output.suffix != ".beamvis":
        raise click.UsageError(f"expected a name that ends in .beamvis for --output, found {output}")
    run_folder, page = (output.with_name(f"{output.stem}-{name}") for name in ("run", "report.html"))
    _check_bundle_target(output)
    survey = Survey.load(folder)
    _start_tensorflow()
    from beamvis_convert.export.bundling import export
    from beamvis_convert.export.report import write_report
    from beamvis_convert.training.run import check_target
    from beamvis_convert.training.train import train_and_validate

    check_target(run_folder)
    run, validation = train_and_validate(survey, cameras, seed, "compact", 1.0, station)
    _save_run(run, run_folder)
    bundle = export(run, survey)
    _save_bundle(bundle, output)
    write_report(page, bundle, validation)
    click.echo(f"Wrote {page}")
    suggest("beamvis-edge", "serve", "daemon.toml")


@main.command()
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="RUN", help="The folder to write.")
@cameras_option
@station_option
@click.option("--arch", type=click.Choice(["compact", "paper"]), default="compact", help="The pipeline.")
@seed_option
def train(
    folder: Path, output: Path, cameras: tuple[str, ...], station: End | None, arch: str, seed: int
) -> None:
    """Learn to find the radios and choose their beams."""
    survey = Survey.load(folder)
    _start_tensorflow()
    from beamvis_convert.training import run, train

    run.check_target(output)
    _save_run(train.train(survey, cameras, seed, arch, station=station), output)
    suggest("beamvis-convert", "export", output, "-o", f"{output}.beamvis")


def _save_run(trained: "Run", output: Path) -> None:
    """Save a run, and print what training found."""
    trained.save(output)
    if validation := trained.site.validation:
        click.echo(f"Validation, on groups held out of training\n{validation}")
        if trained.found and not validation.from_frames:
            click.echo("Each capture's box was chosen by its own sweep, so these figures may flatter it.")
        for name, value in trained.site.detection.items():
            click.echo(f"stage 1, {name}: {value:.3f}")
    else:
        click.echo("No validation: no group could be held out. Give each pass its own group in captures.csv.")
    for camera, delay_ms in trained.site.delays_ms.items():
        click.echo(f"Camera {camera}: its frames have a delay of {delay_ms:.0f} ms, against the sweeps.")
    for end in trained.site.turning:
        click.echo(
            f"{end} turned during the survey. One frame cannot show which way it faces, so BeamSelector "
            "declines. BeamTracker follows it by its readings, or by the headings that it tells."
        )
    click.echo(f"Blockage warnings: {trained.site.about_warnings()}.")
    command = shlex.join(["beamvis-convert", "label", str(trained.survey), "--run", str(output)])
    if trained.sheet is not None:
        click.echo(f"Check that every box in {output / SHEET} is on the station. If not, run: {command}")
    elif RADIO_NOT_FOUND in trained.left_out.values():
        click.echo(f"To box the captures in which a radio was not found: {command}")


def _check_bundle_target(output: Path) -> None:
    if output.exists() and not (output.is_file() and output.suffix == ".beamvis"):
        raise BeamvisError(f"{output} exists, and only a .beamvis file is replaced; choose another name")
    check_writable(output)


def _save_bundle(bundle: Bundle, output: Path) -> None:
    bundle.save(output)
    click.echo(f"Wrote {output} ({bundle.manifest.precision}, {output.stat().st_size / 1000:.0f} KB)")
    click.echo(f"Parity: {bundle.manifest.parity}")


@main.command()
@click.argument("folder", metavar="[RUN]", type=PATH, required=False)
@click.option("-o", "--output", required=True, type=PATH, metavar="BUNDLE", help="The file to write.")
@click.option(
    "--precision",
    type=click.Choice(get_args(Precision)),
    default="int8",
    help="The number format of the bundle's networks.",
)
@click.option(
    "--survey",
    "survey_folder",
    type=PATH,
    help="The survey, if you bring your own models or the run's survey has moved.",
)
@click.option("--detector", type=PATH, help="Instead of RUN: your own crop classifier, .keras or .h5.")
@click.option(
    "--predictor", type=PATH, help="Your own bit-map classifier. The options below describe your two models."
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="NAME",
    help="A camera. Repeat it in the order of the bit map's channels.",
)
@click.option(
    "--frame-size",
    type=size,
    metavar="WxH",
    help="The size in pixels to which frames are scaled.  [default: 1000x750]",
)
@click.option("--stride", type=click.IntRange(1), help="The pixels from one crop to the next.  [default: 5]")
@click.option(
    "--kept", type=click.IntRange(1), help="How many of the best crops are set in a bit map.  [default: 60]"
)
@click.option(
    "--pixel-range",
    type=(float, float),
    metavar="BLACK WHITE",
    help="The detector's input for black and for white.  [default: 0 1]",
)
@click.option(
    "--color", type=click.Choice(["rgb", "bgr"]), help="The order of the detector's channels.  [default: rgb]"
)
@click.option(
    "--antenna-class",
    type=click.IntRange(0, 1),
    help="The detector's class for a crop with an antenna.  [default: 1]",
)
@click.option("--classes", type=PATH, help="A table of class, tx_beam, rx_beam.  [default: by tx, then rx]")
def export(
    folder: Path | None,
    output: Path,
    precision: Precision,
    survey_folder: Path | None,
    detector: Path | None,
    predictor: Path | None,
    **conventions: Any,
) -> None:
    """Convert both stages to TFLite, and write a bundle if it matches the full-precision models."""
    conventions = {name: value for name, value in conventions.items() if value not in (None, ())}
    if (detector or predictor or conventions) if folder else not (detector and predictor and survey_folder):
        raise click.UsageError(
            "expected either RUN, or --detector, --predictor and --survey with their options"
        )
    _check_bundle_target(output)
    _start_tensorflow()
    from beamvis_convert.export.bundling import export
    from beamvis_convert.importers.own_models import Conventions, adopt
    from beamvis_convert.training.run import Run
    from beamvis_convert.training.train import score_run

    if folder:
        run, originals = Run.load(folder), None
        if not (survey_folder or run.survey.is_dir()):
            raise BeamvisError(f"the run's survey is no longer at {run.survey}; name it with --survey")
        survey = Survey.load(survey_folder or run.survey)
    else:
        assert detector and predictor and survey_folder
        survey = Survey.load(survey_folder)
        run, originals = adopt(detector, predictor, survey, Conventions(**conventions))
        click.echo(
            f"Your models on the survey. If this is poor, check the options.\n{score_run(run, survey)}"
        )
    bundle = export(run, survey, precision, originals)
    _save_bundle(bundle, output)
    for end, codebook in bundle.manifest.site.codebooks.items():
        if codebook != run.site.codebooks[end]:
            click.echo(f"The survey's {end} codebook has changed since training; the bundle has the new one.")
    names = run.site.cameras_with_frames
    if names and (capture := next((c for c in survey.captures if c.images.keys() >= set(names)), None)):
        images = [
            f"{name}={capture.images[name]}" if len(run.site.cameras) > 1 else capture.images[name]
            for name in names
        ]
        suggest("beamvis", "predict", output, *images)
    else:
        suggest("beamvis", "inspect", output)


@main.command()
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option(
    "-o", "--output", required=True, type=PATH, metavar="FOLDER", help="A new folder for train/ and test/."
)
@click.option(
    "--test-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.25,
    help="The share of the survey to hold out for testing.",
)
@seed_option
def split(folder: Path, output: Path, test_share: float, seed: int) -> None:
    """Make a training and a test survey that share no group."""
    survey = Survey.load(folder)
    require_no_doubt(survey)
    parts = hold_out(survey.captures, test_share, np.random.default_rng(seed), counts=lambda _: True)
    if not all(parts):
        raise SurveyError(f"{folder}: expected several groups; give each pass its own in captures.csv")
    with SurveyWriter.creating(output) as draft:
        for name, captures in zip(("train", "test"), parts, strict=True):
            SurveyWriter(draft.folder / name).copy(survey, captures)
            click.echo(
                f"{output / name}: {len(captures)} captures; groups: {len({c.group for c in captures})}"
            )
    suggest("beamvis-convert", "train", output / "train", "-o", output / "run")


@main.command()
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("--count", type=click.IntRange(1, 10_000), default=20, help="Frames to box for each camera.")
@click.option("--run", type=PATH, help="Start from the boxes that this run found, and what it left out.")
@click.option(
    "--device",
    "devices",
    type=click.Choice(ENDS),
    multiple=True,
    help="The radios in view.  [default: the station that --run found, or else both]",
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The page's port. 0 takes a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
def label(
    folder: Path, count: int, run: Path | None, devices: tuple[End, ...], port: int, browser: bool
) -> None:
    """Box the radios in a few captures, on a local page. It saves as you go; Ctrl-C ends it."""
    from beamvis_convert.labelling.answers import radios_to_answer, read_answers
    from beamvis_convert.labelling.server import LabellingServer

    left_out = read_index(run).left_out if run else {}
    found = load_found(run) if run else {}
    devices = devices or ends_in(found) or ENDS
    server = LabellingServer(folder, count, devices, left_out, found)
    with suppress(KeyboardInterrupt), server.serve(port) as url:
        click.echo(f"Box the radios at {url} and press Ctrl-C when you have finished.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        while True:
            time.sleep(0.2)  # If Ctrl-C reaches one of the server's threads, only waking shows it here.
    survey = server.current_survey()
    labelled = survey.saved_boxes()
    click.echo(f"{len(labelled)} of {len(survey.captures)} captures are labelled.")
    answers = read_answers(survey)
    wanted = {camera: set(radios_to_answer(answers, camera, devices)) for camera in survey.cameras}
    unfinished = [
        one for (_, camera), one in answers.items() if one.boxes and wanted[camera] - one.boxes.keys()
    ]
    if unfinished:
        click.echo(f"Half-done frames, which the same command offers again: {len(unfinished)}.")
    if any(one.is_labelled for one in unfinished):
        click.echo("Until then, training leaves their boxes out.")
    suggest("beamvis-convert", "build", folder, "-o", "site.beamvis")


main.add_command(importers.commands)
