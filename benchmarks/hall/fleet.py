"""Write surveys of several stations in the first hall. From benchmarks/, run: python -m hall.fleet FOLDER

Each station gets a survey with its own sweeps. The first also has the frames, which show them all.
"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from beamvis.console import PATH
from beamvis.survey.writer import SurveyWriter
from hall.channel import RX, TX
from hall.play import play
from hall.site import Hall
from hall.surveys import as_capture, as_sweep, codebook


@click.command(help=__doc__)
@click.argument("folder", type=PATH)
@click.option("--stations", default=8)
@click.option("--seconds", default=60)
def main(folder: Path, stations: int, seconds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        writers = [stack.enter_context(SurveyWriter.creating(folder / str(n))) for n in range(stations)]
        for writer in writers:
            writer.set_codebook("tx", codebook(TX))
            writer.set_codebook("rx", codebook(RX))
        for number, moment in enumerate(play(Hall(), seconds, seed=6, twins=stations - 1, sweeps_twins=True)):
            capture = as_capture(f"c{number:05d}", moment)
            writers[0].add([capture])
            for writer, snr_db in zip(writers[1:], moment.twins_snr_db, strict=True):
                writer.add([replace(capture, pictures={}, measured=as_sweep(moment._replace(snr_db=snr_db)))])


if __name__ == "__main__":
    main()
