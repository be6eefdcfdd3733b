"""Write the rehearsal's clip, of an unmarked robot. From benchmarks/, run: python -m hall.rehearsal FOLDER"""

from itertools import islice
from pathlib import Path

import click

from beamvis.console import PATH
from beamvis.images import at_most
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.writer import SurveyWriter
from hall.__main__ import HALLS
from hall.loop import write_video
from hall.play import play
from hall.site import FRAMES_PER_S
from hall.surveys import as_sweep

SECONDS, FPS, WIDTH_PX, CRF = 130, 10, 640, 28
BEAM_STRIDE = 2  # Each end keeps every second beam, which makes the table a quarter as long.


@click.command(help=__doc__)
@click.argument("folder", type=PATH)
def main(folder: Path) -> None:
    frames, captures = [], []
    for number, moment in enumerate(
        islice(play(HALLS["robot"], SECONDS, seed=7), 0, None, FRAMES_PER_S // FPS)
    ):
        fewer = moment._replace(snr_db=moment.snr_db[::BEAM_STRIDE, ::BEAM_STRIDE].round())
        frames.append(at_most(moment.frame, WIDTH_PX))
        captures.append(NewCapture(str(number), "", moment.time_s, {}, as_sweep(fewer)))
    with SurveyWriter.creating(folder) as writer:
        writer.add(captures)
        write_video(writer.folder / "ceiling.mp4", frames, FPS, CRF)


if __name__ == "__main__":
    main()
