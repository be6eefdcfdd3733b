"""The `beamvis` command."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from beamvis.bundle.archive import Bundle
from beamvis.bundle.runtime import LiteNetwork
from beamvis.console import PATH, Commands
from beamvis.errors import BeamvisError, FrameError, SurveyError
from beamvis.evaluation import board
from beamvis.evaluation.blockage.fades import Fades, measure_fades
from beamvis.evaluation.blockage.foresight import NEEDED, fades_to_foresee, judge, timed_frames, warnings_over
from beamvis.evaluation.blockage.outage import SWITCH_S, SurveyedLink, compare_outages
from beamvis.evaluation.drawing import draw
from beamvis.evaluation.over_time.comparison import CURVE_PRICES_DB, MIN_MOMENTS, compare
from beamvis.evaluation.over_time.timeline import MAX_GAP_S
from beamvis.evaluation.over_time.traffic import TIMINGS, Timing
from beamvis.evaluation.scoring import STAGE_1_UNTESTED, fates, predict_captures, score
from beamvis.files import replacing
from beamvis.images import read_image, write_image
from beamvis.prediction import Prediction, describe
from beamvis.selector import BeamSelector
from beamvis.survey.doubts import find_doubts, without_doubtful_times
from beamvis.survey.fingerprints import fingerprints
from beamvis.survey.reader import Survey

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def delegate_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--delegate` and `--delegate-option` to a command."""

    def parse(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
        if not all("=" in pair for pair in pairs):
            raise click.BadParameter("expected KEY=VALUE")
        return dict(pair.split("=", 1) for pair in pairs)

    library = click.option("--delegate", metavar="LIBRARY", help="An accelerator's TFLite delegate.")
    setting = click.option(
        "--delegate-option",
        "options",
        multiple=True,
        callback=parse,
        metavar="KEY=VALUE",
        help="A setting of the delegate. Repeat for several.",
    )
    return library(setting(command))


@click.group(cls=Commands)
@click.version_option(package_name="beamvis")
def main() -> None:
    """Choose 60 GHz beams from camera frames, with a bundle from beamvis-convert."""


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--top-k", type=click.IntRange(1), default=3, help="How many beam pairs to show.")
@click.option("--draw", "drawing", type=PATH, metavar="FILE", help="Draw the prediction into a .png or .jpg.")
@delegate_options
@as_json
def predict(
    bundle: Path,
    images: tuple[str, ...],
    top_k: int,
    drawing: Path | None,
    delegate: str | None,
    options: dict[str, str],
    as_json: bool,
) -> None:
    """Print the beams for each image, a line each.

    With several cameras, write CAMERA=IMAGE. Neighbouring images from different cameras are one moment.
    """
    selector = BeamSelector(bundle, top_k=top_k, delegate=delegate, delegate_options=options)
    moments = _moments(images, selector.cameras)
    if drawing and (moments[1:] or drawing.resolve() in (Path(p).resolve() for p in moments[0].values())):
        raise click.UsageError("--draw takes the images of one moment, and a file that is not one of them")
    for moment in moments:
        frames, title = {c: read_image(Path(path)) for c, path in moment.items()}, " + ".join(moment.values())
        try:
            prediction = selector.predict(frames)
        except FrameError as error:
            raise FrameError(f"{title}: {error}") from None
        if drawing:
            write_image(drawing, draw(frames, prediction))
        if as_json:
            click.echo(json.dumps({"images": moment, **prediction.as_dict()}))
        else:
            click.echo(f"{title}: {_describe_prediction(prediction)}")


def _moments(images: Sequence[str], cameras: Sequence[str]) -> list[dict[str, str]]:
    """Group the images into moments, each by camera. A camera that comes again starts a new moment."""
    moments: list[dict[str, str]] = [{}]
    for image in images:
        camera, named, path = image.partition("=")
        if not (named and camera in cameras):
            if len(cameras) > 1 or (named and not Path(image).exists()):
                raise BeamvisError(
                    f"expected CAMERA=IMAGE with a camera among {list(cameras)}, found {image!r}"
                )
            camera, path = cameras[0], image
        if camera in moments[-1]:
            moments.append({})
        moments[-1][camera] = path
    return moments


def _describe_prediction(prediction: Prediction) -> str:
    ranked = " | ".join(f"{describe(c.pair)} ({c.probability:.0%})" for c in prediction.candidates)
    return "; ".join([ranked or f"no beam, sweep instead ({prediction.reason})", *prediction.remarks()])


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write a page with the details.")
@click.option(
    "--measurement-us",
    type=click.FloatRange(0, 1e7),
    help="How long your radios take to measure one pair, for outage and throughput.",
)
@click.option(
    "--also",
    "other_links",
    type=(PATH, PATH),
    multiple=True,
    metavar="BUNDLE SURVEY",
    help="Another link of the station's, from the same walk, for hand-over. Repeat for several.",
)
@click.option(
    "--switch-ms", type=click.FloatRange(0, 5000), default=SWITCH_S * 1000, help="How long a hand-over takes."
)
@delegate_options
@as_json
def evaluate(
    bundle: Path,
    folder: Path,
    report: Path | None,
    measurement_us: float | None,
    other_links: tuple[tuple[Path, Path], ...],
    switch_ms: float,
    delegate: str | None,
    options: dict[str, str],
    as_json: bool,
) -> None:
    """Score a bundle against a survey's sweeps, beside the best fixed beam and the radios alone."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"expected a .html file for --report, found {report}")
    selector, survey = BeamSelector(bundle, delegate=delegate, delegate_options=options), Survey.load(folder)
    if not (outcomes := list(predict_captures(selector, survey, without_doubtful_times(survey.captures)))):
        raise SurveyError(
            f"{folder}: expected a camera among {list(selector.cameras)}, found {survey.cameras}"
        )
    for doubt in find_doubts(survey):
        click.echo(f"Warning: {doubt}", err=True)
    known = set(selector.site.trained_on)
    seen = sum(bool(known & fingerprints(survey, outcome.capture, selector.cameras)) for outcome in outcomes)
    figures = score(outcomes, survey.sweeps)
    timings = TIMINGS if measurement_us is None else {"yours": Timing.of_each(measurement_us), **TIMINGS}
    over_time = compare(selector, survey, outcomes, timings, CURVE_PRICES_DB if report else ())
    foresight = outages = None
    if fades := fades_to_foresee(selector, survey, outcomes):
        foresight = judge(fades, warnings_over(selector, timed_frames(outcomes)))
        others = (_other_link(*paths, fades, delegate, options) for paths in other_links)
        outages = compare_outages(
            [SurveyedLink(selector, survey, outcomes, fades), *others], switch_ms / 1000
        )
    elif other_links:
        raise SurveyError(f"{folder}: for --also, expected a bundle that warns, and a survey with {NEEDED}")
    if report:
        from beamvis.evaluation.report import render  # The template engine is slow to import.

        with replacing(report) as draft:
            page = render(
                selector.bundle, selector, survey, outcomes, figures, seen, over_time, foresight, outages
            )
            draft.write_text(page, encoding="utf-8")
        click.echo(f"Wrote {report}", err=True)
    unswept = fates(o for o in outcomes if o.capture.name not in survey.sweeps.values)
    left_out = len(survey.captures) - len(outcomes)
    if as_json:
        scored = figures.model_dump() if figures else {}
        counts = {"without_sweep": unswept, "left_out": left_out, "trained_on": seen}
        scored["over_time"] = over_time and over_time.model_dump()
        scored["warnings"] = foresight and foresight.model_dump()
        scored["handover"] = outages and outages.model_dump()
        click.echo(json.dumps(scored | counts, indent=2))
        return
    if figures:
        click.echo(figures)
    if unswept:
        counted = ", ".join(f"{count} {fate}" for fate, count in unswept.most_common())
        lost = sum(outcome.capture.name in survey.sweeps.lost for outcome in outcomes)
        cause = f" (in {lost}, every sample was lost)" if lost else ""
        click.echo(f"{unswept.total()} captures have no sweep to score against{cause}: {counted}")
    if left_out:
        click.echo(f"{left_out} captures are left out: they have no frame or box that the bundle takes.")
    if seen:
        click.echo(f"The bundle was trained on {seen} of these captures, so the figures flatter it.")
    if figures and not figures.from_frames:
        click.echo(STAGE_1_UNTESTED)
    if over_time:
        click.echo(f"{over_time.noise}\n\n{over_time}")
    elif any(capture.time_s is not None for capture in survey.captures):
        click.echo(
            f"\nThere are no figures over time. They need snr_db, and {MIN_MOMENTS} captures within "
            f"{MAX_GAP_S:g} s of the one before, each with its own time_s in seconds."
        )
    if selector.site.warnings:
        click.echo(f"\nWarnings: {foresight or f'not scored, since that takes a survey with {NEEDED}'}")
    if outages:
        click.echo(f"\n{outages}")


def _other_link(
    bundle: Path, folder: Path, first: Fades, delegate: str | None, options: dict[str, str]
) -> SurveyedLink:
    """Load a link for `--also`. Its survey must overlap in time with the `first` link's fades."""
    selector, survey = BeamSelector(bundle, delegate=delegate, delegate_options=options), Survey.load(folder)
    outcomes = list(predict_captures(selector, survey, without_doubtful_times(survey.captures)))
    times_s = [outcome.capture.time_s or 0 for outcome in timed_frames(outcomes)]
    if not (times_s and times_s[0] < first.times_s[-1] and first.times_s[0] < times_s[-1]):
        raise SurveyError(f"{folder}: expected frames from the same times as the first survey's")
    fades = measure_fades(selector, survey, timed_frames(outcomes))
    if all(map(math.isnan, fades.depths_db)):
        raise SurveyError(f"{folder}: expected snr_db or a signal, without which it shows no blockage")
    return SurveyedLink(selector, survey, outcomes, fades)


@main.command()
@click.argument("path", metavar="BUNDLE", type=PATH)
@as_json
def inspect(path: Path, as_json: bool) -> None:
    """Show what a bundle holds, and how it did in validation and in the parity check."""
    bundle = Bundle.load(path)
    manifest, site = bundle.manifest, bundle.manifest.site
    operators = {name: LiteNetwork(model).operators().kinds for name, model in bundle.models.items()}
    if as_json:
        click.echo(
            json.dumps({**manifest.model_dump(), "format": bundle.stored_format, "operators": operators})
        )
        return
    rows = [("bundle", f"{bundle.identity[:16]}, format {bundle.stored_format}")]
    rows.append(("pipeline", f"{site.layout.arch}, {manifest.precision}, {len(site.pairs)} beam pairs"))
    for name, camera in site.cameras.items():
        rows.append(("camera", f"{name}, {'{} x {}'.format(*camera.size) if camera else 'boxes only'}"))
    rows += [("delay", f"{camera}, {delay_ms:.0f} ms") for camera, delay_ms in site.delays_ms.items()]
    rows += [
        ("turning", f"{end}, so only a tracker with its heading or readings answers") for end in site.turning
    ]
    rows.append(("warnings", site.about_warnings()))
    for end, codebook in site.codebooks.items():
        elements = max(len(beam.weights or ()) for beam in codebook.beams) or "no"
        rows.append(
            ("codebook", f"{end}, {len(codebook.beams)} beams, {elements} weights, {codebook.identity[:16]}")
        )
    for name, model in bundle.models.items():
        shape = " x ".join(map(str, bundle.samples[name].inputs.shape[1:]))
        rows.append(("network", f"{name}, input {shape}, {len(model) / 1000:.0f} KB"))
        rows.append(("", " ".join(operators[name])))
    rows += [("parity", str(manifest.parity)), ("validation", str(site.validation or "none"))]
    _print_rows(rows)


@main.command()
@click.argument("path", metavar="BUNDLE", type=PATH)
@delegate_options
def check(path: Path, delegate: str | None, options: dict[str, str]) -> None:
    """Prove that this machine computes a bundle rightly, by replaying its known answers."""
    _print_rows([*board.describe_machine().items(), ("delegate", delegate or "none")])
    _print_rows(board.check_apart(path, delegate, options))
    click.echo("The bundle runs rightly here.")


@main.command()
@click.argument("path", metavar="BUNDLE", type=PATH)
@click.option("--seconds", type=click.FloatRange(0, 600), default=2.0, help="How long to run it.")
@click.option("--threads", type=click.IntRange(1), default=1, help="How many threads each network uses.")
@delegate_options
@as_json
def bench(
    path: Path, seconds: float, threads: int, delegate: str | None, options: dict[str, str], as_json: bool
) -> None:
    """Time a bundle on this machine, on the example that it carries."""
    figures = board.bench(path, seconds, threads, delegate, options)
    if as_json:
        click.echo(json.dumps({**board.describe_machine(), **figures}, indent=2))
        return
    _print_rows(
        [
            *board.describe_machine().items(),
            ("load", f"{figures['load_ms']:.1f} ms"),
            ("first call", f"{figures['first_call_ms']:.2f} ms"),
            *(
                (name, "p50 {p50:.3f} ms, p99 {p99:.3f} ms".format(**ms))
                for name, ms in figures["ms"].items()
            ),
            ("tracked", "mean {mean:.3f} ms, p99 {p99:.3f} ms a step".format(**figures["tracked_step_ms"])),
            ("peak memory", f"{figures['peak_memory_mb']:.0f} MB"),
        ]
    )


def _print_rows(rows: Sequence[tuple[str, str]]) -> None:
    for label, text in rows:
        click.echo(f"{label:<12}" + text.replace("\n", "\n" + " " * 12))
