"""Reading and changing each frame's answers, which are kept in `boxes.csv` and in the notes beside it.

Any row in `boxes.csv` marks its frame as fully labelled, so a half-done frame is kept in the notes alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from beamvis.errors import BeamvisError
from beamvis.files import replacing
from beamvis.prediction import ENDS, Box, End
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.training.label_notes import NOTES, Answers, FrameName, read_notes

T = TypeVar("T")

UNANSWERED = Answers(boxes={}, is_labelled=False)


class ChangedElsewhereError(BeamvisError):
    """Another tab or command has changed the frame."""


def read_answers(survey: Survey) -> dict[FrameName, Answers]:
    """The stored answers of every frame that has any, from the table and the notes together."""
    noted, labels = _by_frame(read_notes(survey).frames), _by_frame(survey.saved_boxes())
    asked = {frame: set(note.boxes) for frame, note in noted.items() if note.is_labelled}
    asked_before = _ever_boxed({frame: boxes for frame, boxes in labels.items() if frame not in asked})

    present = {(capture.name, camera) for capture in survey.captures for camera in capture.images}
    answers = {frame: note for frame, note in noted.items() if not note.is_labelled and frame in present}
    for (capture, camera), boxes in labels.items():
        hidden = dict.fromkeys(asked.get((capture, camera), asked_before[camera]))
        answers[capture, camera] = Answers(boxes={**hidden, **boxes}, is_labelled=True)
    return answers


def _ever_boxed(labels: Mapping[FrameName, Iterable[End]]) -> dict[str, set[End]]:
    """The radios that are boxed in any of these frames, by camera.

    Frames that were labelled without notes are taken to have an answer for these radios, and for no other.
    """
    devices: dict[str, set[End]] = defaultdict(set)
    for (_, camera), boxed in labels.items():
        devices[camera].update(boxed)
    return devices


def _by_frame(nested: Mapping[str, Mapping[str, T]]) -> dict[FrameName, T]:
    return {
        (capture, camera): value for capture, cameras in nested.items() for camera, value in cameras.items()
    }


def radios_to_answer(answers: Mapping[FrameName, Answers], camera: str, devices: Sequence[End]) -> list[End]:
    """The radios that need an answer in a camera's frames: `devices`, and any other that is boxed in one.

    The camera can see such a radio, so a frame that joined the table without it would wrongly call it hidden.
    """
    own = [one for (_, its_camera), one in answers.items() if its_camera == camera]
    boxed = [end for end in ENDS if any(one.boxes.get(end) for one in own)]
    return list(dict.fromkeys([*devices, *boxed]))


def change_answers(
    survey: Survey, frame: FrameName, was: Answers, now: Answers, devices: Sequence[End]
) -> None:
    """Replace a frame's answers `was` with `now`, or raise `ChangedElsewhereError` if others are stored.

    A frame that is in `boxes.csv` stays there if `now.is_labelled`. Any frame joins the table once each of
    its `radios_to_answer` has an answer.
    """
    writer = SurveyWriter(survey.folder)
    with writer.lock:
        answers = read_answers(survey)
        if answers.get(frame, UNANSWERED) != was:
            raise ChangedElsewhereError
        stays = was.is_labelled and now.is_labelled
        if stays:
            changed = [end for end in ENDS if now.boxes.get(end) != was.boxes.get(end)]
            writer.set_boxes({frame: _visible(now)}, changed)
        elif was.is_labelled:
            writer.unlabel(*frame)
        # Every frame gets a note. Without one, which radios count as hidden in a frame is inferred from the
        # other frames' boxes, and would change with this frame's.
        _note(survey, answers | {frame: Answers(boxes=now.boxes, is_labelled=stays)})
        label_complete_frames(survey, writer, devices)


def label_complete_frames(survey: Survey, writer: SurveyWriter, devices: Sequence[End]) -> None:
    """Put in `boxes.csv` each frame whose radios all have answers. The caller must hold `writer.lock`."""
    answers = read_answers(survey)
    needed = {camera: set(radios_to_answer(answers, camera, devices)) for camera in survey.cameras}
    complete = {
        (capture, camera): Answers(boxes=one.boxes, is_labelled=True)
        for (capture, camera), one in answers.items()
        if not one.is_labelled and needed[camera] <= one.boxes.keys()
    }
    if complete:
        writer.set_boxes({frame: _visible(one) for frame, one in complete.items()})
        _note(survey, complete)


def _visible(answers: Answers) -> dict[End, Box]:
    return {end: box for end, box in answers.boxes.items() if box}


def _note(survey: Survey, answers: Mapping[FrameName, Answers]) -> None:
    notes = read_notes(survey)
    for (capture, camera), one in answers.items():
        notes.frames.setdefault(capture, {})[camera] = one
    with replacing(survey.folder / NOTES) as draft:
        draft.write_bytes(notes.model_dump_json().encode())
