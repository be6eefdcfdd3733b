"""A DeepSense 6G scenario, as downloaded: a receiver with a camera, and a vehicle that transmits."""

import math
from collections import Counter
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size, read_image
from beamvis.prediction import Box, End, Pair
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.row import Row
from beamvis.survey.table import Table
from beamvis.survey.writer import SurveyWriter, picture_from
from beamvis_convert.importers.yolo_labels import read_labels
from beamvis_convert.progress import progress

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
    root = table.path.parent.resolve()
    rows = _by_capture_name(table)
    with SurveyWriter.creating(folder) as writer:
        sweeps = {
            name: sweep
            for name, row in progress(rows.items(), "Reading powers")
            if (sweep := _sweep(row, root))
        }
        # The labels are used only without powers: beside a `nan`, they name its place and not the best beam.
        winners = {} if sweeps else {name: pair for name, row in rows.items() if (pair := _winner(row))}
        captures = []
        labels: dict[tuple[str, str], dict[End, Box]] = {}
        crowded = 0
        for name, row in progress(rows.items(), "Reading boxes"):
            image = _path(row, IMAGE, root)
            pictures = {CAMERA: picture_from(image, root, row.line)} if image and image.is_file() else {}
            group = f"pass-{row.integer('seq_index')}" if row.text("seq_index") else ""
            captures.append(NewCapture(name, group, None, pictures, sweeps.get(name) or winners.get(name)))
            vehicles = _transmitter_boxes(row, root, image, frame_size)
            if vehicles is not None and len(vehicles) > 1:
                crowded += 1
            elif vehicles is not None:
                labels[name, CAMERA] = {"tx": vehicles[0]} if vehicles else {}
        writer.add(captures)
        if labels:
            writer.set_boxes(labels)

    counts = Counter(captures=len(captures))
    measured = "with a sweep" if sweeps else "with the best beam alone, as no power file was found"
    counts[measured] = len(sweeps or winners)
    counts["with a frame"] = sum(bool(capture.pictures) for capture in captures)
    counts["boxed"] = len(labels)
    if crowded:
        counts["left without a box, since several are of class 0"] = crowded
    return counts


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


def _by_capture_name(table: Table) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in table:
        if rows.setdefault(f"{row.integer('index'):06d}", row) is not row:
            raise row.error(f"the index {row.text('index')} appears twice")
    return rows


def _transmitter_boxes(row: Row, root: Path, image: Path | None, frame_size: Size) -> list[Box] | None:
    """`None` if the row has no file of boxes."""
    path = _path(row, ("unit1_bbox",), root)
    if image and not path:
        path = root / f"resources/annotations/bbox/{image.stem}.txt"
    if not (path and path.is_file()):
        return None
    if image and image.is_file():
        height, width = read_image(image).shape[:2]
        frame_size = width, height
    return [box for kind, box in read_labels(path, frame_size) if kind == TRANSMITTER]


def _winner(row: Row) -> Pair | None:
    return next(((None, row.integer(column)) for column in BEAM if not math.isnan(row.number(column))), None)


def _sweep(row: Row, root: Path) -> dict[Pair, float | None]:
    """Each beam's power in dB, of which only differences mean anything. Empty if there is none."""
    path = _path(row, POWER, root)
    if not (path and path.is_file()):
        return {}
    try:
        powers = [float(word) for word in read_text(path, SurveyError).split()]
    except ValueError as failure:
        raise SurveyError(f"{path}: expected one power on each line ({failure})") from None
    levels_db = [round(10 * math.log10(power), 4) if 0 < power < math.inf else None for power in powers]
    if all(level is None for level in levels_db):
        return {}
    return {(None, beam): level for beam, level in enumerate(levels_db, 1)}
