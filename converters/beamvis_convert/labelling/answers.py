"""What has been answered for each frame: in `boxes.csv`, and in notes on what that table cannot say.

In the table, a frame with any row counts as fully labelled. So a half-done frame waits in the notes, and
they also tell a radio that is hidden from one that nobody was asked about.
"""

from collections import defaultdict

from beamvis.errors import BeamvisError, SurveyError
from beamvis.files import read_text, replacing
from beamvis.prediction import ENDS, Box, End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter

NOTES = ".labelling.json"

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


UNANSWERED = Answers(boxes={}, is_labelled=False)


class ChangedElsewhereError(BeamvisError):
    """Another tab or command has changed the frame."""


def read_answers(survey: Survey) -> dict[FrameName, Answers]:
    """Of every frame that has any."""
    notes = {
        (capture, camera): answers
        for capture, cameras in _read_notes(survey).frames.items()
        for camera, answers in cameras.items()
    }
    asked = {frame: note.boxes.keys() for frame, note in notes.items() if note.is_labelled}
    labels = {
        (capture, camera): boxes
        for capture, cameras in survey.saved_boxes().items()
        for camera, boxes in cameras.items()
    }
    # Whoever labelled the frames without notes was asked about the radios that they ever boxed.
    asked_before: dict[str, set[End]] = defaultdict(set)
    for (capture, camera), boxes in labels.items():
        if (capture, camera) not in asked:
            asked_before[camera].update(boxes)

    answers = {frame: note for frame, note in notes.items() if not note.is_labelled}
    for frame, boxes in labels.items():
        hidden = dict.fromkeys(asked.get(frame, asked_before[frame[1]]))
        answers[frame] = Answers(boxes={**hidden, **boxes}, is_labelled=True)
    return answers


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

        notes, (capture, camera) = _read_notes(survey), frame
        notes.frames.setdefault(capture, {})[camera] = now
        with replacing(survey.folder / NOTES) as draft:
            draft.write_bytes(notes.model_dump_json().encode())


def _read_notes(survey: Survey) -> Notes:
    if not (path := survey.folder / NOTES).exists():
        return Notes(frames={})
    return validate(Notes, read_json(read_text(path, SurveyError), path, SurveyError), path, SurveyError)
