"""Single frames of a survey, as other cameras would deliver them: in other pixel formats and shapes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import click
import cv2
import numpy as np

from beamvis import BeamSelector
from beamvis.console import PATH
from beamvis.images import Frame, Size
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.vision.camera_frame import Color
from disturbances import in_format
from truth import clear_captures

CAPTURES = 400


def squeeze(frame: Frame, size: Size) -> Frame:
    return cast(Frame, cv2.resize(frame, size, interpolation=cv2.INTER_AREA))


def crop(frame: Frame, size: Size) -> Frame:
    """As much of the middle of the frame as has the shape of `size`."""
    height, width = frame.shape[:2]
    zoom = min(width / size[0], height / size[1])
    left, top = round((width - zoom * size[0]) / 2), round((height - zoom * size[1]) / 2)
    return squeeze(frame[top : height - top, left : width - left], size)


class Delivery(NamedTuple):
    color: Color = "bgr"
    reshape: Callable[[Frame], Frame] = lambda frame: frame


SUBSTREAMS = (640, 360), (640, 352), (640, 480), (704, 576)
DELIVERIES = {
    "bgr": Delivery(),
    "nv12": Delivery("nv12"),
    "i420": Delivery("i420"),
    "yuyv": Delivery("yuyv"),
    "grey": Delivery("grey"),
    **{f"squeezed {w}x{h}": Delivery(reshape=partial(squeeze, size=(w, h))) for w, h in SUBSTREAMS},
    **{f"cropped {w}x{h}": Delivery(reshape=partial(crop, size=(w, h))) for w, h in SUBSTREAMS[1:]},
}


@click.command(help=__doc__)
@click.argument("bundle", type=PATH)
@click.argument("test", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice(list(DELIVERIES)))
def main(bundle: Path, test: Path, names: tuple[str, ...]) -> None:
    survey = Survey.load(test)
    captures = evenly_spaced(clear_captures(survey), CAPTURES)
    for name in names or DELIVERIES:
        color, reshape = DELIVERIES[name]
        selector = BeamSelector(bundle, color=color)
        losses_db = []
        for capture in captures:
            frames = {
                camera: in_format(reshape(survey.frame(capture, camera)), color)
                for camera in selector.site.cameras_with_frames
            }
            if best := selector.predict(frames).best:
                levels_db = np.nan_to_num(survey.sweeps.values[capture.name], nan=-np.inf)
                losses_db.append(levels_db.max() - levels_db[survey.sweeps.pairs.index(best.pair)])
        good, bad = np.less_equal(losses_db, 1).sum(), np.greater(losses_db, 3).sum()
        click.echo(
            f"{name:>18}: of {len(captures)} frames, {len(losses_db) / len(captures):.1%} answered, "
            f"{good / len(captures):.1%} within 1 dB, {bad / len(captures):.1%} over 3 dB"
        )


if __name__ == "__main__":
    main()
