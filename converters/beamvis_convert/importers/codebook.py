"""Codebooks from arrays of weights, or from an antenna array's size."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from beamvis.codebook import Beam, Codebook
from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.prediction import ENDS, End
from beamvis.survey.sweeps import read_sweeps
from beamvis.survey.table import Names

Matrix = NDArray[np.complex128]
Axis = Literal["rows", "columns"]
MAX_WEIGHTS = 2**20
MAT_HEADER_BYTES = 128  # A MATLAB file has a zero among its first so many bytes, and a text file has none.
# These are the first bytes of the files that Octave saves with -text, -binary, -zip and -hdf5.
OTHER_MAT_FORMATS = (b"#", b"Octave-1-", b"\x1f\x8b", b"\x89HDF")
MAX_TAPER = 4  # No element at an array's edge has this many times the amplitude of all the others.


def read_weights(path: Path, variable: str | None = None) -> Matrix:
    """A complex matrix from `.npy`, `.mat` or text. Real and imaginary parts may also be a last axis of 2."""
    try:
        if path.suffix.lower() == ".npy":
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            array = _read_mat(path, variable) if path.suffix.lower() == ".mat" else _read_csv(path)
    except NotImplementedError:
        raise SurveyError(f"{path} is in MATLAB's format 7.3; save it with -v7") from None
    except (EOFError, MatReadError, ValueError) as failure:
        raise SurveyError(f"{path}: expected an array of numbers ({failure})") from None
    if array.size > 2 * MAX_WEIGHTS:
        raise SurveyError(f"{path}: expected at most {MAX_WEIGHTS:,} weights, found {array.size:,}")
    if array.ndim == 3 and array.shape[2] == 2 and array.dtype.kind in "fi":
        array = np.ascontiguousarray(array, np.float64).view(np.complex128)[..., 0]
    if array.ndim != 2 or array.dtype.kind != "c" or not array.size or not np.isfinite(array).all():
        raise SurveyError(
            f"{path}: expected a matrix of finite complex weights such as 0.5-0.5j, found {array.dtype} "
            f"of shape {array.shape}. Real numbers are ambiguous: phases, or parts side by side"
        )
    edges = {"first column": array[:, 0], "last column": array[:, -1], "first row": array[0]}
    for place, line in edges.items():
        if _is_numbering(line) or _dwarfs_the_weights(line, array):
            raise SurveyError(
                f"{path}: its {place} runs from {line[0].real:g} to {line[-1].real:g}, like row numbers or "
                "angles and unlike weights; remove it, and give those with --numbers or --azimuths"
            )
    return np.asarray(array, np.complex128)


def _is_numbering(line: NDArray[Any]) -> bool:
    """Whether these are rising whole numbers. Weights of -1 and 1 are common, so they alone are not."""
    whole = len(line) > 1 and bool((line == line.real.round()).all())
    return whole and bool((np.diff(line.real) > 0).all()) and line.real.tolist() != [-1, 1]


def _dwarfs_the_weights(line: NDArray[Any], array: NDArray[Any]) -> bool:
    """Whether these are real, and far larger than any weight with an imaginary part, as angles would be."""
    truly_complex = np.abs(array[array.imag != 0])
    return bool(
        truly_complex.size and not line.imag.any() and np.abs(line).max() > MAX_TAPER * truly_complex.max()
    )


def _read_mat(path: Path, variable: str | None) -> NDArray[Any]:
    with path.open("rb") as file:
        start = file.read(MAT_HEADER_BYTES)
        if start.startswith(OTHER_MAT_FORMATS) or (start.strip() and start.isascii() and b"\0" not in start):
            raise SurveyError(
                f"{path} is text, or in a format of Octave's own, and not in MATLAB's; save it with -v7"
            )
        file.seek(0)
        try:
            variables = loadmat(file)
        except (IndexError, OSError, TypeError, zlib.error) as failure:  # SciPy raises these for damage.
            raise MatReadError(f"it is cut short or damaged: {failure}") from None
    arrays = {name: np.asarray(array) for name, array in variables.items() if not name.startswith("__")}
    chosen = [name for name in arrays if name == variable or (not variable and np.iscomplexobj(arrays[name]))]
    if len(chosen) != 1:
        raise SurveyError(f"{path} holds {list(arrays)}; name the weights with --variable")
    return arrays[chosen[0]]


def _read_csv(path: Path) -> NDArray[Any]:
    text = re.sub(r'["()]', "", read_text(path, SurveyError)).lower().replace("i", "j")
    text = re.sub(r" +([-+]) +", r"\1", text)
    delimiter = next((mark for mark in ";\t," if mark in text), None)
    rows: list[list[complex]] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.replace(",", ".").replace(" ", "") for cell in line.split(delimiter) if cell.strip()]
        try:
            row = list(map(complex, cells))
            numbered = not rows and "j" in text and "j" not in line and set(np.diff(row)) == {1}
            if numbered or (row and rows and len(row) != len(rows[0])):
                raise ValueError
        except ValueError:
            raise SurveyError(
                f"{path}, line {number}: expected as many weights such as 0.5-0.5j on every line, "
                "and no title, header or row numbers"
            ) from None
        rows += [row] if row else []
    array = np.array(rows)
    return array if "j" in text else array.real


def swept_beams(folder: Path, end: End) -> list[int]:
    """The sorted numbers of one end's beams in a survey's `sweeps.csv`, or none if it has no such file."""
    pairs = read_sweeps(path, {}, Names()).pairs if (path := folder / "sweeps.csv").exists() else []
    beams = sorted({beam for pair in pairs if (beam := pair[ENDS.index(end)]) is not None})
    if pairs and not beams:
        raise SurveyError(f"{path} has no {end} beams, so a codebook for {end} would go unused; check --end")
    return beams


def make_codebook(
    weights: Matrix,
    beams_in: Axis | None,
    numbers: Sequence[int],
    swept: Sequence[int],
    azimuths_deg: Sequence[float] = (),
) -> Codebook:
    """A codebook from weights of shape (beams, elements), or (elements, beams) if `beams_in` is "columns".

    The beams get `numbers` or, if there are none, the numbers that the survey has `swept`.
    """
    if not beams_in:  # Only `numbers` can show which axis is the beams, since a sweep may cover just some.
        if weights.shape.count(len(numbers)) != 1:
            raise SurveyError(
                f"the weights are of shape {weights.shape}, and either axis could be the beams; "
                "say which with --beams-in rows or --beams-in columns"
            )
        beams_in = "rows" if len(weights) == len(numbers) else "columns"
    weights = weights if beams_in == "rows" else weights.T
    if len(swept) > len(weights):
        raise SurveyError(f"the survey has swept {len(swept)} beams, and these weights have {len(weights)}")
    if not (numbers := numbers or swept):
        raise SurveyError("found no sweeps.csv to take the beams' numbers from; check -o, or give --numbers")
    if len(numbers) != len(weights):
        raise SurveyError(
            f"expected numbers for {len(weights)} beams, found {len(numbers)}; "
            f"give --numbers, such as 0:{len(weights) - 1}"
        )
    if azimuths_deg and len(azimuths_deg) != len(weights):
        raise SurveyError(f"expected {len(weights)} azimuths, found {len(azimuths_deg)}")
    if lacking := sorted({*swept} - {*numbers}):
        raise SurveyError(f"the survey has swept beam {lacking[0]}, which is not among --numbers")
    parts = np.stack([weights.real, weights.imag], axis=-1).tolist()
    return Codebook(
        beams=[
            Beam(index=number, azimuth_deg=azimuths_deg[at] if azimuths_deg else None, weights=parts[at])
            for at, number in enumerate(numbers)
        ]
    )
