"""The hall's moments as a survey."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from beamvis.codebook import Beam, Codebook
from beamvis.images import as_jpeg
from beamvis.prediction import Pair
from beamvis.sampling import evenly_spaced
from beamvis.survey.new_rows import NewCapture, Picture
from beamvis.survey.table import write_table
from beamvis.survey.writer import SurveyWriter
from hall.channel import RX, TX, Antenna
from hall.play import HallMoment
from hall.site import WIDTH_PX

CAMERA = "corner"
GROUP_S = 10


def codebook(antenna: Antenna) -> Codebook:
    azimuths_deg = np.degrees(antenna.azimuths).round(2).tolist()
    weights = np.stack([antenna.weights.real, antenna.weights.imag], axis=-1).round(6).tolist()
    return Codebook(
        beams=[Beam(index=n, azimuth_deg=azimuths_deg[n], weights=weights[n]) for n in range(antenna.beams)]
    )


def as_sweep(moment: HallMoment) -> dict[Pair, float | None]:
    levels_db = np.ndenumerate(moment.snr_db)
    return {(tx, rx): None if np.isnan(db) else round(float(db), 2) for (tx, rx), db in levels_db}


def as_capture(name: str, moment: HallMoment) -> NewCapture:
    picture = Picture(f"{CAMERA}/{name}.jpg", as_jpeg(moment.frame, WIDTH_PX))
    group = f"g{moment.time_s // GROUP_S:.0f}"
    return NewCapture(name, group, moment.time_s, {CAMERA: picture}, as_sweep(moment))


def write_survey(folder: Path, moments: Iterable[HallMoment], boxed: int | None) -> None:
    """Write the survey, and a `truth.csv` for the benchmarks with the loss that people cause."""
    boxes, truth = {}, []
    with SurveyWriter.creating(folder) as writer:
        writer.set_codebook("tx", codebook(TX))
        writer.set_codebook("rx", codebook(RX))
        for number, moment in enumerate(moments):
            name = f"c{number:05d}"
            writer.add([as_capture(name, moment)])
            boxes[name, CAMERA] = moment.boxes
            truth.append([name, f"{moment.blocked_db:.1f}"])
        writer.set_boxes(dict(evenly_spaced(list(boxes.items()), boxed or len(boxes))))
        write_table(writer.folder / "truth.csv", ["capture", "blocked_db"], truth)
