"""Importing a DeepSense 6G scenario, which has a receiver with a camera and a vehicle that transmits."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size, read_image
from beamvis.prediction import Box, End, Pair
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.row import Row
from beamvis.survey.table import Table
from beamvis.survey.times import doubt_about_times
from beamvis.survey.writer import SurveyWriter, picture_from
from beamvis_convert.importers.yolo_labels import read_labels
from beamvis_convert.progress import progress

CAMERA = "street"
TRANSMITTER = 0  # This is the transmitter's class in the box files. Other classes are other vehicles.
BEAM = ("unit1_beam_index", "beam_index_1", "unit1_beam")
TIME = ("time_stamp_utc", "time_stamp")
STAMP = re.compile(r"(\d\d?)([-:])(\d\d?)\2(\d\d?)-(\d{1,6})")
"""A time stamp is like 03-20-31-142, which ends in milliseconds, or 03:20:31-142000, in microseconds."""
DAY_S = 86_400


def import_deepsense(index: Path, folder: Path, frame_size: Size) -> Counter[str]:
    """Write a new survey, and count what it got. `frame_size` is for boxes whose image is absent."""
    table = Table(index, ["index"])
    power_columns = ("unit1_pwr_60ghz", _latest(table, "unit1_pwr"))
    if not table.columns.keys() & {*power_columns, *BEAM}:
        raise SurveyError(f"{table.path}: expected a column among {', '.join(power_columns + BEAM)}")
    image_columns = ("unit1_rgb", _latest(table, "unit1_rgb"))
    box_columns = ("unit1_bbox", _latest(table, "unit1_bbox"))
    root = table.path.parent.resolve()
    rows = _by_capture_name(table)
    times_s = _read_times(rows)
    with SurveyWriter.creating(folder) as writer:
        powers = {
            name: _read_powers(path)
            for name, row in progress(rows.items(), "Reading powers")
            if (path := _path(row, power_columns, root)) and path.is_file()
        }
        in_db = _are_in_db(powers.values())
        sweeps = {name: sweep for name, own in powers.items() if (sweep := _sweep(own, in_db))}
        # The beam labels are used only if there are no powers. Where a power is `nan`, the label names that
        # beam instead of the best one.
        winners = {} if sweeps else {name: pair for name, row in rows.items() if (pair := _winner(row))}
        captures = []
        labels: dict[tuple[str, str], dict[End, Box]] = {}
        crowded = 0
        for name, row in progress(rows.items(), "Reading boxes"):
            image = _path(row, image_columns, root)
            pictures = {CAMERA: picture_from(image, root, row.line)} if image and image.is_file() else {}
            group = f"pass-{row.integer('seq_index')}" if row.text("seq_index") else ""
            measured = sweeps.get(name) or winners.get(name)
            captures.append(NewCapture(name, group, times_s.get(name), pictures, measured))
            vehicles = _transmitter_boxes(_path(row, box_columns, root), root, image, frame_size)
            if vehicles is not None and len(vehicles) > 1:
                crowded += 1
            elif vehicles is not None:
                labels[name, CAMERA] = {"tx": vehicles[0]} if vehicles else {}
        writer.add(captures)
        if labels:
            writer.set_boxes(labels)

    counts = Counter(captures=len(captures))
    if sweeps:
        counts["with a sweep, from powers that are already in dB" if in_db else "with a sweep"] = len(sweeps)
    else:
        cause = "no power file has a reading" if powers else "no power file was found"
        counts[f"with the best beam alone, as {cause}"] = len(winners)
    counts["with a time"] = len(times_s)
    if untimed := sum(any(map(row.optional, TIME)) for name, row in rows.items() if name not in times_s):
        counts["left without a time, since their stamps repeat or are not like 03-20-31-142"] = untimed
    counts["with a frame"] = sum(bool(capture.pictures) for capture in captures)
    counts["boxed"] = len(labels)
    if crowded:
        counts["left without a box, since several are of class 0"] = crowded
    return counts


def find_index(source: Path) -> Path:
    """The scenario's index table: `source` itself, or the only CSV file in that folder."""
    found = sorted(source.glob("*.csv")) if source.is_dir() else [source]
    if len(found) != 1:
        raise SurveyError(
            f"{source}: expected one scenarioN.csv, found {[path.name for path in found]}; name the file"
        )
    return found[0]


def _latest(table: Table, stem: str) -> str:
    """The last column of a series such as unit1_rgb_1 to unit1_rgb_5. The powers belong to that frame."""
    numbers = [int(match[1]) for column in table.columns if (match := re.fullmatch(rf"{stem}_(\d+)", column))]
    return f"{stem}_{max(numbers, default=1)}"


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


def _read_times(rows: Mapping[str, Row]) -> dict[str, float]:
    """Each capture's seconds since the first day's midnight, or nothing if the stamps are too coarse."""
    times_s = {}
    previous_s = 0.0
    for name, row in rows.items():
        if not (stamp := STAMP.fullmatch("".join(map(row.text, TIME)).strip("[]'\" "))):
            continue
        hours, separator, minutes, seconds, fraction = stamp.groups()
        per_second = 1e3 if separator == "-" and len(fraction) <= 3 else 1e6
        time_s = int(hours) * 3600 + int(minutes) * 60 + int(seconds) + int(fraction) / per_second
        while time_s < previous_s - DAY_S / 2:  # The stamps have no date, and midnight has passed.
            time_s += DAY_S
        times_s[name] = previous_s = round(time_s, 6)
    return {} if doubt_about_times(times_s.values()) else times_s


def _transmitter_boxes(
    path: Path | None, root: Path, image: Path | None, frame_size: Size
) -> list[Box] | None:
    """A row's boxes of the transmitter's class, in pixels, or `None` if the row has no file of boxes."""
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


def _read_powers(path: Path) -> list[float]:
    try:
        return [float(word) for word in read_text(path, SurveyError).split()]
    except ValueError as failure:
        raise SurveyError(f"{path}: expected one power on each line ({failure})") from None


def _are_in_db(files: Iterable[Sequence[float]]) -> bool:
    """Whether the powers are in dB, which shows in several different values below -1.

    Linear power is not negative, apart from noise near zero, or one value that marks a lost sample.
    """
    return len({power for powers in files for power in powers if -math.inf < power < -1}) > 1


def _sweep(powers: Sequence[float], in_db: bool) -> dict[Pair, float | None]:
    """Each beam's power in dB from an arbitrary reference, or nothing if no beam has a reading."""
    levels_db = powers if in_db else [10 * math.log10(power) if power > 0 else math.nan for power in powers]
    if not any(map(math.isfinite, levels_db)):
        return {}
    return {
        (None, beam): round(level, 4) if math.isfinite(level) else None
        for beam, level in enumerate(levels_db, 1)
    }
