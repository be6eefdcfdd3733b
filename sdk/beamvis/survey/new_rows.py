"""New captures and boxes, and how they become rows of a survey's tables."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from beamvis.prediction import ENDS, Box, End, Pair
from beamvis.survey.columns import BEAM_COLUMNS, BOX_COLUMNS, CORNERS, HEADING_COLUMNS, SIGNAL_COLUMNS
from beamvis.survey.reader import is_unknown
from beamvis.survey.row import Cells, Row
from beamvis.survey.table import Table, name_key

Measured = Mapping[Pair, float | None] | Pair
"""A sweep in dB, with `None` for a lost sample; or the one pair that the radios chose."""
Labels = Mapping[tuple[str, str], Mapping[End, Box]]
"""The boxes of whole frames, by capture and camera."""


class Picture(NamedTuple):
    """An image file to add to a survey."""

    path: str
    """The file's path from the survey's folder."""
    content: bytes | Path
    """An encoded picture, or a file to copy."""


@dataclass(frozen=True)
class NewCapture:
    """A capture to add to a survey. Its name, group and time are as in `Capture`."""

    name: str
    group: str = ""
    time_s: float | None = None
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    """Each camera's picture, by the camera's name."""
    measured: Measured | None = None
    signals_db: Mapping[End, float] = field(default_factory=dict)
    """What the radios reported on the pair that they chose."""
    headings_deg: Mapping[End, float] = field(default_factory=dict)


def capture_rows(captures: Sequence[NewCapture]) -> dict[str, list[Cells]]:
    """The rows that these captures add to each table, by the table's file name."""
    is_timed = any(capture.time_s is not None for capture in captures)
    signalling = [end for end in ENDS if any(end in capture.signals_db for capture in captures)]
    headed = [end for end in ENDS if any(end in capture.headings_deg for capture in captures)]
    rows: dict[str, list[Cells]] = {"sweeps.csv": [], "captures.csv": [], "frames.csv": []}
    for capture in captures:
        if capture.measured:
            rows["sweeps.csv"] += _sweep_rows(capture.name, capture.measured)
        time = {"time_s": capture.time_s} if is_timed else {}
        signals = {SIGNAL_COLUMNS[end]: capture.signals_db.get(end) for end in signalling}
        headings = {HEADING_COLUMNS[end]: capture.headings_deg.get(end) for end in headed}
        named = {"capture": capture.name, "group": capture.group}
        rows["captures.csv"].append({**named, **time, **signals, **headings})
        for camera, picture in capture.pictures.items():
            rows["frames.csv"].append({"capture": capture.name, "camera": camera, "image": picture.path})
    return rows


def _sweep_rows(capture: str, measured: Measured) -> list[Cells]:
    def row(pair: Pair) -> dict[str, object]:
        beams = {column: beam for column, beam in zip(BEAM_COLUMNS, pair, strict=True) if beam is not None}
        return {"capture": capture, **beams}

    if isinstance(measured, Mapping):
        return [row(pair) | {"snr_db": snr} for pair, snr in measured.items()]
    return [row(measured)]


def measured_columns(sweeps: Table) -> list[str]:
    """Which of `tx_beam`, `rx_beam` and `snr_db` a table uses; none if it has no rows."""
    first = next(iter(sweeps), None)
    if not first:
        return []
    beams = [column for column in BEAM_COLUMNS if first.optional(column)]
    return [*beams, "snr_db"] if "snr_db" in sweeps.columns else beams


def frame_key(row: Row) -> tuple[str, str]:
    """The `name_key` of a row's capture and of its camera."""
    return name_key(row.text("capture")), name_key(row.text("camera"))


def relabel(boxes: Table, labels: Labels, devices: Collection[End]) -> list[Row]:
    """All the table's rows, with these frames' boxes of these devices in place of their earlier ones."""
    frames: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in boxes:
        frames[frame_key(row)].append(row)
    for (capture, camera), seen in labels.items():
        key = name_key(capture), name_key(camera)
        blank = boxes.new_row({"capture": capture, "camera": camera})
        own, detected = list(filterfalse(is_unknown, frames[key])), filter(is_unknown, frames[key])
        frames[key] = [*_relabel_frame(boxes, own, blank, seen, devices), *detected]
    return [row for rows in frames.values() for row in rows]


def _relabel_frame(
    boxes: Table, rows: Sequence[Row], blank: Row, seen: Mapping[End, Box], devices: Collection[End]
) -> list[Row]:
    """One frame's rows, with the boxes in `seen` in place of the earlier boxes of `devices`.

    A hidden radio keeps a row without a device or corners if the frame has further columns, such as a note.
    A frame without any box also keeps one such row, which marks it as labelled.
    """
    before = _by_device(rows, boxed=[end for end in devices if end in seen])
    has_notes = any(any(boxes.changed(row, dict.fromkeys(BOX_COLUMNS)).cells) for row in rows)
    no_box = dict.fromkeys(["device", *CORNERS])
    after = []
    for end in ENDS:
        row = before.get(end)
        if end in devices and end in seen:
            corners = {column: round(float(side), 1) for column, side in zip(CORNERS, seen[end], strict=True)}
            after.append(boxes.changed(row or blank, {"device": end, **corners}))
        elif row and end not in devices and row.optional("device"):
            after.append(row)
        elif row and has_notes:
            after.append(boxes.changed(row, no_box))
    return after or [boxes.changed(rows[0] if rows else blank, no_box)]


def _by_device(rows: Sequence[Row], boxed: Collection[End]) -> dict[str, Row]:
    """One frame's rows by radio. Rows without a device belong, in order, to the radios that have no row.

    If one such row must serve for two radios, it goes to the one that is now `boxed`.
    """
    named = {device.lower(): row for row in rows if (device := row.optional("device"))}
    unnamed = [row for row in rows if not row.optional("device")]
    owners = [end for end in ENDS if end not in named]
    if len(unnamed) < len(owners):
        owners.sort(key=lambda end: end not in boxed)
    return named | dict(zip(owners, unnamed, strict=False))
