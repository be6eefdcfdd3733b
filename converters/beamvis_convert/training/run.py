"""A run: the full-precision result of training, in a folder."""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import keras

from beamvis.bundle.site import Site
from beamvis.errors import BeamvisError
from beamvis.files import check_writable, contents, replacing
from beamvis.images import Frame, write_image
from beamvis.survey.reader import BoxesByFrame
from beamvis_convert.training.found_boxes import SHEET, TABLE, load_found, save_found
from beamvis_convert.training.run_index import INDEX, Index, read_index


@dataclass(frozen=True)
class Run:
    site: Site
    models: Mapping[str, keras.Model]
    survey: Path
    left_out: dict[str, str] = field(default_factory=dict)
    found: BoxesByFrame = field(default_factory=dict)
    """The station's boxes, where training found it by itself. They are model-labelled."""
    sheet: Frame | None = None
    """A contact sheet of the found boxes, which is saved with the run."""

    @classmethod
    def load(cls, folder: Path) -> "Run":
        index = read_index(folder)
        models = {name: _load_model(folder / f"{name}.keras") for name in index.networks}
        survey = (folder.resolve() / index.survey).resolve()
        return cls(index.site, models, survey, index.left_out, load_found(folder))

    def save(self, folder: Path) -> None:
        check_target(folder)
        survey = Path(os.path.relpath(self.survey.resolve(), folder.resolve())).as_posix()
        index = Index(survey=survey, networks=list(self.models), site=self.site, left_out=self.left_out)
        with replacing(folder) as draft:
            draft.mkdir()
            (draft / INDEX).write_bytes(index.model_dump_json().encode())
            for name, model in self.models.items():
                model.save(draft / f"{name}.keras")
            if self.found:
                save_found(draft / TABLE, self.found)
            if self.sheet is not None:
                write_image(draft / SHEET, self.sheet)


def check_target(folder: Path) -> None:
    """A run may replace an earlier run, and nothing else."""
    check_writable(folder)
    if not folder.exists():
        return
    if not folder.is_dir():
        raise BeamvisError(f"{folder}: expected a folder for the run, found a file")
    own = set()
    if (folder / INDEX).is_file():
        networks = read_index(folder).networks
        own = {INDEX, TABLE, SHEET, *(f"{name}.keras" for name in networks)}
    if other := next((entry.name for entry in contents(folder) if entry.name not in own), None):
        raise BeamvisError(f"{folder} holds {other}, which is no part of a run; choose another folder")


def _load_model(path: Path) -> keras.Model:
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (KeyError, OSError, TypeError, ValueError, zipfile.BadZipFile):
        raise BeamvisError(f"{path} is missing or damaged; train again") from None
