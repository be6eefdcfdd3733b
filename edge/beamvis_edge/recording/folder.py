"""The survey that is being recorded: keeping other recorders out, and naming its new captures."""

import fcntl
import math
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from beamvis.codebook import Codebook
from beamvis.errors import SurveyError
from beamvis.evaluation.scoring import in_time_order
from beamvis.files import SCRATCH_PREFIX
from beamvis.images import Frame, as_jpeg
from beamvis.prediction import End
from beamvis.survey import Survey
from beamvis.survey.new_rows import Measured, NewCapture, Picture
from beamvis.survey.reader import codebook_path, open_table
from beamvis.survey.writer import SurveyWriter
from beamvis_edge.daemon.policy.readings import Reading, SweepReading
from beamvis_edge.recording.saturation import Saturation
from beamvis_edge.recording.views import SurveyedView

JPEG_QUALITY = 92
CAPTURE_BYTES = 1_000_000  # A disk with less free space than this, about one large frame, counts as full.
OWN_NAME = re.compile(r"\bc(\d{1,9})\b", re.IGNORECASE)
"""Finds the number in the capture c00012, its group from-c00012 or its picture c00012-0.jpg."""
OWN_FILE = re.compile(r"(sweeps|captures|frames)\.csv|.x_codebook\.json|\.unfinished|c\d+-\d+\.jpg")


class RecordingFolder:
    """A survey's folder, locked against other recorders within a `with` block. It continues any survey."""

    def __init__(self, path: Path, max_mb: float = math.inf) -> None:
        self.path = path
        self.count = 0
        """The number of captures that have both a frame and a measurement."""
        self.views: dict[str, SurveyedView] = {}
        """The view of each camera that the survey already had frames from when it was opened."""
        self.saturation = Saturation()
        self._writer = SurveyWriter(path, max_mb)
        self._number = 0
        self._shapes: dict[str, tuple[int, ...]] = {}

    def __enter__(self) -> "RecordingFolder":
        self.path.mkdir(parents=True, exist_ok=True)
        self._claim = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._writer.recover()
            self._remove_abandoned_drafts()
            self._resume()
        except BaseException as failure:
            os.close(self._claim)
            if isinstance(failure, BlockingIOError):
                raise SurveyError(f"{self.path} is being recorded by another process") from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._claim)

    def check(self, codebooks: Mapping[End, Codebook]) -> None:
        """Raises whatever would prevent a recording with these codebooks.

        Call it outside a `with` block. It only reads, so another process may be recording meanwhile.
        """
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise SurveyError(f"{nearest} is not a folder that this user can write to")
        if shutil.disk_usage(nearest).free < CAPTURE_BYTES:
            raise SurveyError(f"the disk that holds {nearest} is full")
        self._resume()
        for end, codebook in codebooks.items():
            self._check_codebook(end, codebook)

    @property
    def next_name(self) -> str:
        return f"c{self._number:05d}"

    def keep_codebook(self, end: End, codebook: Codebook) -> None:
        self._check_codebook(end, codebook)
        if not codebook_path(self.path, end).exists():
            self._writer.set_codebook(end, codebook)

    def _check_codebook(self, end: End, codebook: Codebook) -> None:
        path = codebook_path(self.path, end)
        if path.exists() and Codebook.load(path).identity != codebook.identity:
            raise SurveyError(f"{path} is not the codebook of the {end} radio; record into a new folder")

    def add(
        self,
        frames: Mapping[str, Frame],
        reading: Reading,
        group: str,
        time_s: float,
        headings_deg: Mapping[End, float] | None = None,
    ) -> None:
        """Store one capture. It raises `ViewError`, and stores nothing, if a frame cannot be aligned."""
        pictures = {}
        for number, (camera, frame) in enumerate(frames.items()):
            self._check_size(camera, frame)
            aligned = self.views[camera].align(frame) if camera in self.views else frame
            path = f"{re.sub(r'[^A-Za-z0-9_-]', '_', camera)}/{self.next_name}-{number}.jpg"
            pictures[camera] = Picture(path, as_jpeg(aligned, frame.shape[1], JPEG_QUALITY))
        headings_deg = {end: round(heading_deg, 1) for end, heading_deg in (headings_deg or {}).items()}
        capture = NewCapture(
            self.next_name, group, round(time_s, 3), pictures, *_rounded(reading), headings_deg
        )
        self._writer.add([capture])
        self._number += 1
        self.count += 1
        self.saturation.add(reading.pair, time_s)

    def _remove_abandoned_drafts(self) -> None:
        """Remove a killed recorder's temporary files. Others stay, as labelling or training may own them."""
        for scratch in [*self.path.glob(f"{SCRATCH_PREFIX}*"), *self.path.glob(f"*/{SCRATCH_PREFIX}*")]:
            drafts = [draft.name for draft in scratch.glob("*/*")]
            if all(map(OWN_FILE.fullmatch, drafts)):
                shutil.rmtree(scratch, ignore_errors=True)

    def _resume(self) -> None:
        """Read the existing survey. New captures are numbered above any number in its files or rows."""
        names = [picture.name for picture in self.path.glob("*/*.jpg")]
        if (self.path / "captures.csv").exists():
            rows = open_table(self.path / "captures.csv")
            names += [row.text(column) for row in rows for column in ("capture", "group")]
        if any((self.path / table).exists() for table in ("frames.csv", "boxes.csv", "sweeps.csv")):
            survey = Survey.load(self.path)
            names += [capture.name for capture in survey.captures]
            self._writer.count_on_from(survey.sweeps)
            self.count = sum(bool(c.images) and c.name in survey.sweeps.values for c in survey.captures)
            self._recall_pairs(survey)
            cameras = {camera for capture in survey.captures for camera in capture.images}
            self.views = {camera: SurveyedView(survey, camera) for camera in sorted(cameras)}
            self._shapes = {camera: view.shape for camera, view in self.views.items()}
        self._number = _number_after(names)

    def _recall_pairs(self, survey: Survey) -> None:
        sweeps, self.saturation = survey.sweeps, Saturation()
        for capture in in_time_order(survey.captures):
            if capture.images and capture.time_s is not None and capture.name in sweeps.values:
                self.saturation.add(sweeps.pairs[np.nanargmax(sweeps.values[capture.name])], capture.time_s)

    def _check_size(self, camera: str, frame: Frame) -> None:
        shape = self._shapes.setdefault(camera, frame.shape)
        if shape != frame.shape:
            raise SurveyError(
                f"camera {camera}: expected {shape[1]} x {shape[0]} like the survey's other frames, "
                f"found {frame.shape[1]} x {frame.shape[0]}"
            )


def _rounded(reading: Reading) -> tuple[Measured, dict[End, float]]:
    """The reading as a survey stores it: its sweep or chosen pair, and each end's signal, to 0.01 dB."""
    if isinstance(reading, SweepReading):
        return {pair: None if snr is None else round(snr, 2) for pair, snr in reading.snrs_db.items()}, {}
    return reading.pair, {end: round(signal_db, 2) for end, signal_db in reading.signals_db.items()}


def _number_after(names: Iterable[str]) -> int:
    return max((int(number) + 1 for name in names for number in OWN_NAME.findall(name)), default=0)
