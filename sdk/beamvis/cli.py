"""The `beamvis` command."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from beamvis.bundle import Bundle
from beamvis.console import PATH, Commands
from beamvis.errors import BeamvisError, FrameError, SurveyError
from beamvis.images import read_image
from beamvis.prediction import Prediction, describe
from beamvis.scoring import predict_captures, score
from beamvis.selector import BeamSelector
from beamvis.survey import Survey, fingerprint

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(cls=Commands)
@click.version_option(package_name="beamvis")
def main() -> None:
    """Choose 60 GHz beams from camera frames, with a bundle from beamvis-convert."""


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--top-k", type=click.IntRange(1), default=3, help="How many beam pairs to show.")
@as_json
def predict(bundle: Path, images: tuple[str, ...], top_k: int, as_json: bool) -> None:
    """Print the beams for each image, a line each.

    With several cameras, write CAMERA=IMAGE. Neighbouring images from different cameras are one moment.
    """
    selector = BeamSelector(bundle, top_k=top_k)
    for moment in _moments(images, selector.cameras):
        frames, title = {c: read_image(Path(path)) for c, path in moment.items()}, " + ".join(moment.values())
        try:
            prediction = selector.predict(frames)
        except FrameError as error:
            raise FrameError(f"{title}: {error}") from None
        if as_json:
            click.echo(json.dumps({"images": moment, **prediction.as_dict()}))
        else:
            click.echo(f"{title}: {_verdict(prediction)}")


def _moments(images: Sequence[str], cameras: Sequence[str]) -> list[dict[str, str]]:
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


def _verdict(prediction: Prediction) -> str:
    ranked = " | ".join(f"{describe(c.pair)} ({c.probability:.0%})" for c in prediction.candidates)
    return ranked or f"no beam, sweep instead ({prediction.reason})"


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("folder", metavar="SURVEY", type=PATH)
@as_json
def evaluate(bundle: Path, folder: Path, as_json: bool) -> None:
    """Score a bundle against a survey's sweeps, beside the best fixed beam."""
    selector, survey = BeamSelector(bundle), Survey.load(folder)
    if not (outcomes := list(predict_captures(selector, survey, survey.captures))):
        raise SurveyError(
            f"{folder}: expected a camera among {list(selector.cameras)}, found {survey.cameras}"
        )
    known = set(selector.site.trained_on)
    seen = sum(fingerprint(outcome.capture, selector.cameras) in known for outcome in outcomes)
    figures = score(outcomes, survey.sweeps)
    unswept = Counter(
        str(o.prediction.reason or "answered") for o in outcomes if o.capture.name not in survey.sweeps.values
    )
    if as_json:
        scored = figures.model_dump() if figures else {}
        click.echo(json.dumps({**scored, "without_sweep": unswept, "trained_on": seen}, indent=2))
        return
    if figures:
        click.echo(figures)
    if unswept:
        fates = ", ".join(f"{count} {fate}" for fate, count in unswept.most_common())
        click.echo(f"{unswept.total()} captures have no sweep to score against: {fates}")
    if seen:
        click.echo(f"The bundle was trained on {seen} of these captures, so the figures flatter it.")


@main.command()
@click.argument("path", metavar="BUNDLE", type=PATH)
@as_json
def inspect(path: Path, as_json: bool) -> None:
    """Show what a bundle holds, and how it did in validation and in the parity check."""
    bundle = Bundle.load(path)
    manifest, site = bundle.manifest, bundle.manifest.site
    if as_json:
        click.echo(json.dumps({"identity": bundle.identity, **manifest.model_dump()}))
        return
    rows = [("bundle", f"{bundle.identity[:16]}, format {manifest.format}")]
    rows.append(("pipeline", f"{site.layout.arch}, {manifest.precision}, {len(site.pairs)} beam pairs"))
    for name, camera in site.cameras.items():
        rows.append(("camera", f"{name}, {'{} x {}'.format(*camera.size) if camera else 'boxes only'}"))
    for end, codebook in site.codebooks.items():
        elements = max(len(beam.weights or ()) for beam in codebook.beams) or "no"
        rows.append(
            ("codebook", f"{end}, {len(codebook.beams)} beams, {elements} weights, {codebook.identity[:16]}")
        )
    for name, model in bundle.models.items():
        shape = " x ".join(map(str, bundle.samples[name].inputs.shape[1:]))
        rows.append(("network", f"{name}, input {shape}, {len(model) / 1000:.0f} KB"))
    rows += [("parity", str(manifest.parity)), ("validation", str(site.validation or "none"))]
    for label, text in rows:
        click.echo(f"{label:<12}" + text.replace("\n", "\n" + " " * 12))
