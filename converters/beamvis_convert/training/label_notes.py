"""The notes that the labelling page keeps beside `boxes.csv`, on what that table cannot say.

In the table, a radio that a frame lacks is hidden. The notes tell that from a radio that nobody was asked
about, and hold the frames that are not yet complete enough for the table.
"""

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.prediction import Box, End
from beamvis.schema import Schema, read_json, validate
from beamvis.survey import Survey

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
    new: list[str]
    """The captures that were last found to have been added."""


def read_notes(survey: Survey) -> Notes:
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
