"""How often a bundle answers, and answers wrongly, when its first camera is disturbed."""

from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import cast

import click
import cv2

from beamvis import BeamSelector
from beamvis.console import PATH
from beamvis.evaluation.scoring import MARGIN_DB, Outcome, losses
from beamvis.images import Frame, read_image
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from disturbances import FOREIGN, HARMLESS, MOVED, NUDGED, Disturbance, add_marker
from truth import clear_captures

MAX_FRAMES = 200


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("folder", metavar="SURVEY", type=PATH)
@click.option("--elsewhere", type=PATH, help="A folder of JPEG pictures of another place.")
def main(bundle: Path, folder: Path, elsewhere: Path | None) -> None:
    selector, survey = BeamSelector(bundle), Survey.load(folder)
    camera = selector.cameras[0]
    captures = evenly_spaced([c for c in clear_captures(survey) if camera in c.images], MAX_FRAMES)
    frames = [survey.frame(capture, camera) for capture in captures]
    markers = [(f, box) for f, c in zip(frames, captures, strict=True) for box in c.boxes[camera].values()]
    donors = cycle(markers[len(markers) // 3 :] + markers[: len(markers) // 3])
    trials: dict[str, Disturbance] = {
        "undisturbed": lambda frame: frame,
        **HARMLESS,
        **NUDGED,
        **MOVED,
        "second marker": lambda frame: add_marker(frame, *next(donors)),
        **FOREIGN,
    }
    if elsewhere:
        trials["another place"] = _pictures(elsewhere)
    click.echo(f"{len(frames)} frames\n{'':<18}{'answered':>9}{'over 1 dB wrong':>17}")
    for name, disturb in trials.items():
        outcomes = [
            Outcome(capture, selector.predict({camera: disturb(frame)}), from_frames=True)
            for capture, frame in zip(captures, frames, strict=True)
        ]
        answered = [outcome for outcome in outcomes if outcome.prediction.best]
        swept = [outcome for outcome in answered if outcome.capture.name in survey.sweeps.values]
        wrong = sum(not ranked[0] <= MARGIN_DB for ranked in losses(swept, survey.sweeps))
        share = f"{wrong / len(frames):.1%}" if len(swept) == len(answered) else "no sweeps"
        click.echo(f"{name:<18}{len(answered) / len(frames):>9.1%}{share:>17}")


def _pictures(folder: Path) -> Callable[[Frame], Frame]:
    paths = cycle(sorted(folder.glob("*.jpg")))
    return lambda frame: cast(Frame, cv2.resize(read_image(next(paths)), frame.shape[1::-1]))


if __name__ == "__main__":
    main()
