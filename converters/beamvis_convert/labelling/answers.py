"""What has been answered for each frame: in `boxes.csv`, and in notes on what that table cannot say.

In the table, a frame with any row counts as fully labelled. So a half-done frame waits in the notes, and
they also tell a radio that is hidden from one that nobody was asked about.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from beamvis.errors import BeamvisError, SurveyError
from beamvis.files import read_text, replacing
from beamvis.prediction import ENDS, Box, End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter

NOTES = ".labelling.json"

T = TypeVar("T")
FrameName = tuple[str, str]
"""A capture and a camera."""


class Answers(Schema):
    """For one frame."""

    boxes: dict[End, Box | None]
    """`None` for a radio that is hidden. One that is missing has no answer yet."""
    is_labelled: bool
    """Whether `boxes.csv` has them."""


class Notes(Schema):
    frames: dict[str, dict[str, Answers]]
    """By capture and camera: what the page last saved. Where the table has other boxes, those count."""
    new: list[str]
    """The captures that were last found to have been added."""


UNANSWERED = Answers(boxes={}, is_labelled=False)


class ChangedElsewhereError(BeamvisError):
    """Another tab or command has changed the frame."""


def read_answers(survey: Survey) -> dict[FrameName, Answers]:
    """Of every frame that has any."""
    noted, labels = _by_frame(read_notes(survey).frames), _by_frame(survey.saved_boxes())
    asked = {frame: set(note.boxes) for frame, note in noted.items() if note.is_labelled}
    asked_before = _ever_boxed({frame: boxes for frame, boxes in labels.items() if frame not in asked})

    answers = {frame: note for frame, note in noted.items() if not note.is_labelled}
    for (capture, camera), boxes in labels.items():
        hidden = dict.fromkeys(asked.get((capture, camera), asked_before[camera]))
        answers[capture, camera] = Answers(boxes={**hidden, **boxes}, is_labelled=True)
    return answers


def _ever_boxed(labels: Mapping[FrameName, Iterable[End]]) -> dict[str, set[End]]:
    """By camera. Whoever labelled frames without leaving notes was asked about these radios, and no other."""
    devices: dict[str, set[End]] = defaultdict(set)
    for (_, camera), boxed in labels.items():
        devices[camera].update(boxed)
    return devices


def _by_frame(nested: Mapping[str, Mapping[str, T]]) -> dict[FrameName, T]:
    return {
        (capture, camera): value for capture, cameras in nested.items() for camera, value in cameras.items()
    }


def change_answers(survey: Survey, frame: FrameName, was: Answers, now: Answers) -> None:
    """Raises `ChangedElsewhereError` unless they are still as they `was`."""
    writer = SurveyWriter(survey.folder)
    with writer.lock:
        if read_answers(survey).get(frame, UNANSWERED) != was:
            raise ChangedElsewhereError
        if now.is_labelled:
            changed = [end for end in ENDS if now.boxes.get(end) != was.boxes.get(end) or not was.is_labelled]
            writer.set_boxes({frame: {end: box for end, box in now.boxes.items() if box}}, changed)
        elif was.is_labelled:
            writer.unlabel(*frame)

        notes, (capture, camera) = read_notes(survey), frame
        notes.frames.setdefault(capture, {})[camera] = now
        _write_notes(survey, notes)


def note_new(survey: Survey, captures: list[str]) -> None:
    with SurveyWriter(survey.folder).lock:
        if (notes := read_notes(survey)).new != captures:
            _write_notes(survey, Notes(frames=notes.frames, new=captures))


def read_notes(survey: Survey) -> Notes:
    if not (path := survey.folder / NOTES).exists():
        return Notes(frames={}, new=[])
    return validate(Notes, read_json(read_text(path, SurveyError), path, SurveyError), path, SurveyError)


def _write_notes(survey: Survey, notes: Notes) -> None:
    with replacing(survey.folder / NOTES) as draft:
        draft.write_bytes(notes.model_dump_json().encode())
