"""Write the demo's clip: a loop of the first hall. From benchmarks/, run: python -m hall.loop FOLDER"""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from beamvis.console import PATH
from beamvis.images import Frame
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.writer import SurveyWriter
from beamvis_edge.demo import DELAY_MS, VIDEO
from hall.channel import RX, TX
from hall.play import perform
from hall.site import FRAMES_PER_S, Array, Hall
from hall.surveys import as_sweep, codebook

SECONDS = 12


def ellipse(centre: tuple[float, float], radii_m: tuple[float, float], phase: float, frames: int) -> Array:
    """A route, (frames, 2), that goes once round an ellipse in `SECONDS`, at an even speed."""
    angles = phase + np.linspace(0, 2 * np.pi, 1000)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii_m + centre
    gone_m = np.insert(np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum(), 0, 0)
    wanted_m = np.arange(frames) / (SECONDS * FRAMES_PER_S) % 1 * gone_m[-1]
    return np.column_stack([np.interp(wanted_m, gone_m, coordinate) for coordinate in points.T])


def write_video(path: Path, frames: Sequence[Frame], fps: int = FRAMES_PER_S, crf: int = 24) -> None:
    """A higher `crf` gives a smaller file and a poorer picture."""
    height, width = frames[0].shape[:2]
    source = f"-f rawvideo -pix_fmt bgr24 -s {width}x{height} -r {fps} -i -"
    # Without B-frames a decoder holds none back; and frequent key frames make seeking quick.
    h264 = f"-c:v libx264 -crf {crf} -bf 0 -g {FRAMES_PER_S} -pix_fmt yuv420p -fflags +bitexact"
    command = ["ffmpeg", "-loglevel", "error", *source.split(), *h264.split(), str(path)]
    subprocess.run(command, input=b"".join(frame.tobytes() for frame in frames), check=True)


@click.command(help=__doc__)
@click.argument("folder", type=PATH)
def main(folder: Path) -> None:
    count = SECONDS * FRAMES_PER_S
    route = ellipse((2.8, 5.4), (1.4, 0.6), phase=1.25 * np.pi, frames=count)
    walk = ellipse((2.8, 3.4), (2.2, 0.6), phase=np.pi, frames=count + 1)
    moments = list(perform(Hall(), route, [walk], np.random.default_rng(0), light_swing=0))
    late = round(DELAY_MS / 1000 * FRAMES_PER_S)
    with SurveyWriter.creating(folder) as writer:
        writer.set_codebook("tx", codebook(TX))
        writer.set_codebook("rx", codebook(RX))
        writer.add([NewCapture(f"c{n:03d}", "", m.time_s, {}, as_sweep(m)) for n, m in enumerate(moments)])
        write_video(writer.folder / VIDEO.name, [moments[n - late].frame for n in range(count)])


if __name__ == "__main__":
    main()
