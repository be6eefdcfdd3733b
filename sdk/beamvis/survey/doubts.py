"""Signs that a survey has been misread. Such a survey still opens, but is not split or trained on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from beamvis.codebook import beam_entries
from beamvis.errors import SurveyError
from beamvis.survey.columns import CAPTURE_COLUMNS, CORNERS
from beamvis.survey.reader import Capture, Survey, codebook_path, open_table, thousands_hint
from beamvis.survey.row import Row
from beamvis.survey.table import name_key
from beamvis.survey.times import doubt_about_times

GROUP_WORDS = re.compile(
    r"group|grp|(^|_)(pass|seq|sequence|run|session|take|trial|lap|walk|route|episode|clip)(e?s|id|no)?(_|\d|$)"
)
MIN_SIDE_PX = 1


def find_doubts(survey: Survey) -> Iterator[str]:
    """A message for each sign of a misreading, which names the file and says what to change."""
    yield from _about_groups(survey)
    if doubt := doubt_about_times(capture.time_s for capture in survey.captures):
        yield f"{survey.folder / 'captures.csv'}: {doubt}"
    yield from _about_cameras(survey)
    yield from _about_boxes(survey)
    yield from _about_weights(survey)


def require_no_doubt(survey: Survey) -> None:
    """Raise `SurveyError` with the first message of `find_doubts`, if there is one."""
    if doubt := next(find_doubts(survey), None):
        raise SurveyError(doubt)


def without_doubtful_times(captures: Sequence[Capture]) -> Sequence[Capture]:
    """The captures, without their times if those look misread, so that no wrong figure is made from them."""
    if doubt_about_times(capture.time_s for capture in captures):
        return [replace(capture, time_s=None) for capture in captures]
    return captures


def _about_groups(survey: Survey) -> Iterator[str]:
    """Look for groups that went unread. One pass would then be in both training and test data."""
    if not (path := survey.folder / "captures.csv").exists():
        return
    table = open_table(path)
    rows = list(table)
    has_groups = any(row.optional("group") for row in rows)
    if "group" in table.columns and not has_groups:
        return  # An empty group column is how a user says that there are no groups.

    ungrouped = [row for row in rows if not row.optional("group")]
    for column, at in table.columns.items():
        if column in CAPTURE_COLUMNS:
            continue
        named_like_it = GROUP_WORDS.search(column) and any(row.optional(column) for row in ungrouped)
        if named_like_it or _comes_in_blocks(ungrouped, column):
            if has_groups:
                otherwise = "If not, give each of those rows a group of its own"
            else:
                otherwise = "If there are no groups, add an empty column of that name"
            yield (
                f"{path}: which column is the group? If it is {table.header[at].strip()!r}, put its values "
                f"in a column named group, for the {len(ungrouped)} rows that have none. {otherwise}"
            )
            return

    listed = {name_key(row.text("capture")) for row in rows}
    known = {name_key(capture.name) for capture in survey.captures}
    strays = [row for row in rows if row.optional("group") and name_key(row.text("capture")) not in known]
    unlisted = [capture.name for capture in survey.captures if name_key(capture.name) not in listed]
    if strays and unlisted:
        yield str(
            strays[0].error(
                f"{len(strays)} names such as {strays[0].text('capture')!r} match no capture, and "
                f"{len(unlisted)} captures such as {unlisted[0]!r} have no row, and so no group. "
                "Write the names as the other tables do, or delete the rows that match nothing"
            )
        )


def _comes_in_blocks(rows: Sequence[Row], column: str) -> bool:
    """Whether each of a column's values fills one stretch of consecutive rows, as the names of passes do."""
    values = [value for row in rows if (value := row.optional(column))]
    runs = [value for value, _ in groupby(values)]
    is_mostly_filled = len(values) > len(rows) / 2  # A column of notes is mostly empty.
    return is_mostly_filled and 1 < len(runs) == len(set(runs)) <= len(values) / 2


def _about_cameras(survey: Survey) -> Iterator[str]:
    """Look for one camera under two spellings. A radio that is boxed under one would count as hidden."""
    spellings: dict[str, str] = {}
    for camera in survey.cameras:
        other = spellings.setdefault(re.sub(r"[\W_]", "", name_key(camera)), camera)
        if other == camera:
            continue
        # Two real cameras, such as x+ and x-, both have a frame in some capture, or have only boxes.
        most_frames = max(len({camera, other} & capture.images.keys()) for capture in survey.captures)
        if most_frames == 1:
            yield (
                f"{survey.folder}: the cameras {other!r} and {camera!r} differ only in punctuation. If they "
                "are one, spell it alike in frames.csv and boxes.csv. If they are two, rename one"
            )


def _about_boxes(survey: Survey) -> Iterator[str]:
    if not (path := survey.folder / "boxes.csv").exists():
        return
    for row in open_table(path):
        x0, y0, x1, y1 = map(row.number, CORNERS)
        if row.optional("device") and min(x1 - x0, y1 - y0) < MIN_SIDE_PX:
            box = f"the {row.text('device')} box of capture {row.text('capture')}"
            size = f"{x1 - x0:.3g} x {y1 - y0:.3g} pixels"
            yield str(row.error(f"{box} is {size}, which cannot be a radio{thousands_hint(row)}"))
            return


def _about_weights(survey: Survey) -> Iterator[str]:
    for end, codebook in survey.codebooks.items():
        if not (path := codebook_path(survey.folder, end)).exists():
            continue
        for beam, entry in zip(codebook.beams, beam_entries(path), strict=False):
            unread = [key for key, value in entry.items() if _may_be_weights(key, value)]
            if unread and not beam.weights:
                yield (
                    f"{path}: beam {beam.index} has no weights that can be read, and something under "
                    f'{unread[0]!r}. Write them as "weights": [[real, imaginary], ...], or remove that key'
                )
                break


def _may_be_weights(key: str, value: object) -> bool:
    is_list_of_numbers = isinstance(value, list) and not any(isinstance(item, str) for item in value)
    return bool(value) and (is_list_of_numbers or "weight" in key.lower())
