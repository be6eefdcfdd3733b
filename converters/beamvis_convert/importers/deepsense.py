"""A DeepSense 6G scenario, as downloaded: a receiver with a camera, and a vehicle that transmits."""

import math
from collections import Counter
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size, read_image
from beamvis.prediction import Box, End
from beamvis.survey import FRAME_COLUMNS
from beamvis.table import Row, Table, write_table
from beamvis_convert.importers.yolo_labels import read_labels
from beamvis_convert.progress import progress
from beamvis_convert.writing import copy_image, new_folder, save_boxes

CAMERA = "street"
TRANSMITTER = 0  # the other classes are other vehicles
IMAGE = ("unit1_rgb", "unit1_rgb_1")
POWER = ("unit1_pwr_60ghz", "unit1_pwr_1")
BEAM = ("unit1_beam_index", "beam_index_1", "unit1_beam")


def import_deepsense(index: Path, folder: Path, frame_size: Size) -> Counter[str]:
    """Write a new survey, and count what it got. `frame_size` is for boxes whose image is absent."""
    table = Table(index, ["index"])
    if not table.columns.keys() & {*POWER, *BEAM}:
        raise SurveyError(f"{table.path}: expected a column among {', '.join(POWER + BEAM)}")
    root, counts = table.path.parent.resolve(), Counter[str]()
    groups, frames, winners, powers = {}, list[tuple[str, str, str]](), [], {}
    labels: dict[tuple[str, str], dict[End, Box]] = {}
    with new_folder(folder) as draft:
        for row in progress(list(table), "Importing"):
            if (name := f"{row.integer('index'):06d}") in groups:
                raise row.error(f"the index {row.text('index')} appears twice")
            groups[name] = f"pass-{row.integer('seq_index')}" if row.text("seq_index") else ""
            image, size = _path(row, IMAGE, root), frame_size
            if image and image.is_file():
                frames.append((name, CAMERA, copy_image(image, root, draft, len(frames))))
            marked = _path(row, ("unit1_bbox",), root) or (
                image and root / f"resources/annotations/bbox/{image.stem}.txt"
            )
            if marked and marked.is_file():
                if image and image.is_file():
                    size = read_image(image).shape[1::-1]
                found = [box for kind, box in read_labels(marked, size) if kind == TRANSMITTER]
                if len(found) > 1:
                    counts["left without a box, since several are of class 0"] += 1
                else:
                    labels[name, CAMERA] = {"tx": found[0]} if found else {}
            if (power := _path(row, POWER, root)) and power.is_file():
                powers[name] = _read_power(power)
            if column := next((c for c in BEAM if row.text(c) and not math.isnan(row.number(c))), None):
                winners.append((name, row.integer(column)))

        # The labels are used only without powers: beside a `nan`, they name its place and not the best beam.
        powers = {name: sweep for name, sweep in powers.items() if any(snr is not None for snr in sweep)}
        if powers:
            samples = (
                (name, beam, snr) for name, sweep in powers.items() for beam, snr in enumerate(sweep, 1)
            )
            write_table(draft / "sweeps.csv", ["capture", "rx_beam", "snr_db"], samples)
        else:
            write_table(draft / "sweeps.csv", ["capture", "rx_beam"], winners)
        write_table(draft / "captures.csv", ["capture", "group"], groups.items())
        if frames:
            write_table(draft / "frames.csv", FRAME_COLUMNS, frames)
        if labels:
            save_boxes(draft, labels)
    swept = (
        {"with a sweep": len(powers)}
        if powers
        else {"with the best beam alone, as no power file was found": len(winners)}
    )
    return Counter(
        {"captures": len(groups), **swept, "with a frame": len(frames), "boxed": len(labels), **counts}
    )


def find_index(source: Path) -> Path:
    found = sorted(source.glob("*.csv")) if source.is_dir() else [source]
    if len(found) != 1:
        raise SurveyError(
            f"{source}: expected one scenarioN.csv, found {[path.name for path in found]}; name the file"
        )
    return found[0]


def _path(row: Row, columns: tuple[str, ...], root: Path) -> Path | None:
    if not (text := next(filter(None, map(row.text, columns)), None)):
        return None
    path = Path(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise row.error(f"expected a path inside the scenario, found {text}")
    return root / path


def _read_power(path: Path) -> list[float | None]:
    """Each beam's power in dB, of which only differences mean anything; `None` where it was lost."""
    try:
        powers = [float(word) for word in read_text(path, SurveyError).split()]
    except ValueError as failure:
        raise SurveyError(f"{path}: expected one power on each line ({failure})") from None
    return [round(10 * math.log10(power), 4) if 0 < power < math.inf else None for power in powers]
