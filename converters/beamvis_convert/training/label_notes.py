"""The notes that the labelling page keeps beside `boxes.csv`, for what that table cannot say.

In the table, a radio without a row in a labelled frame counts as hidden. The notes distinguish a hidden radio
from one that nobody was asked about. They also hold the frames that are too incomplete for the table.
"""

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.prediction import Box, End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Survey

NOTES = ".labelling.json"

FrameName = tuple[str, str]
"""The names of a frame's capture and camera."""


class Answers(Schema):
    """What the user has said about the radios in one frame."""

    boxes: dict[End, Box | None]
    """Each radio's box in pixels, or `None` if it is hidden. A radio without an entry has no answer yet."""
    is_labelled: bool
    """Whether the frame is in `boxes.csv`."""


class Notes(Schema):
    """The contents of the notes file."""

    frames: dict[str, dict[str, Answers]]
    """What the page last saved, by capture and camera. Where `boxes.csv` has other boxes, those count."""
    new: list[str]
    """Names of captures that a stored file may list. They are kept, and have no effect."""


def read_notes(survey: Survey) -> Notes:
    """The survey's notes, which are empty if it has no such file."""
    if not (path := survey.folder / NOTES).exists():
        return Notes(frames={}, new=[])
    return validate(Notes, read_json(read_text(path, SurveyError), path, SurveyError), path, SurveyError)


def half_done_frames(survey: Survey) -> list[FrameName]:
    """The frames in `boxes.csv` that have no answer yet for a radio that their camera shows in others.

    A pass with `--device tx` leaves such frames, until the pass with `--device rx` has reached them.
    """
    notes = read_notes(survey).frames
    half_done = []
    for camera in survey.cameras:
        labelled = [capture for capture in survey.captures if camera in capture.boxes]
        shown = {device for capture in labelled for device in capture.boxes[camera]}
        for capture in labelled:
            note = notes.get(capture.name, {}).get(camera)
            if note and note.is_labelled and shown - note.boxes.keys() - capture.boxes[camera].keys():
                half_done.append((capture.name, camera))
    return half_done
