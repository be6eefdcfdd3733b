"""The bundles and runs that each release stored."""

import json
from pathlib import Path
from typing import NamedTuple

from beamvis.survey import Survey

FOLDER = Path(__file__).parents[1] / "released"


class Stored(NamedTuple):
    """One pipeline's bundle and run, and the survey on which the bundle's answers were recorded."""

    release: str
    format: int
    arch: str
    survey_name: str

    def __str__(self):
        return f"{self.release}-{self.arch}"

    @property
    def bundle(self):
        return FOLDER / self.release / f"{self.arch}.beamvis"

    @property
    def run(self):
        return FOLDER / self.release / f"{self.arch}-run"

    def answers(self):
        return json.loads((FOLDER / self.release / "answers.json").read_text())[self.arch]

    def survey(self):
        return Survey.load(FOLDER / self.release / self.survey_name)

    def frames(self):
        """By capture, from the survey's only camera."""
        survey = self.survey()
        return {capture.name: survey.frame(capture, survey.cameras[0]) for capture in survey.captures}


COMPACT = Stored("0.1.0", 1, "compact", "drawn")
PAPER = Stored("0.1.0", 1, "paper", "drawn")
WARNING = Stored("0.2.0", 2, "compact", "hall")
STORED = [COMPACT, PAPER, WARNING]
RELEASES = sorted({stored.release for stored in STORED})
