"""Boxes in YOLO's text form, as CVAT, Label Studio and Roboflow export them."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import yaml

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.images import Size
from beamvis.prediction import ENDS, Box, End
from beamvis.survey import BOX_OVERHANG, Capture, Survey
from beamvis_convert.writing import save_boxes

NAME_FILES = ("data.yaml", "obj.names", "classes.txt")
LABEL_STUDIO_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
ROBOFLOW_SUFFIX = re.compile(r"_(jpe?g|png|bmp)\.rf\.\w+$", re.IGNORECASE)


def read_labels(path: Path, size: Size) -> list[tuple[int, Box]]:
    """Each line's class, and its box or its polygon's in the pixels of a frame of `size`."""
    labels = []
    for number, line in enumerate(read_text(path, SurveyError).splitlines(), 1):
        try:
            if not (words := [float(word) for word in line.split()]):
                continue
            kind, x, y, width, height, *more = words
            xs, ys = (
                (words[1::2], words[2::2])
                if more[1:]
                else ((x - width / 2, x + width / 2), (y - height / 2, y + height / 2))
            )
            if not (
                kind.is_integer() and all(-BOX_OVERHANG <= share <= 1 + BOX_OVERHANG for share in (*xs, *ys))
            ):
                raise ValueError
            if min(xs) == max(xs) or min(ys) == max(ys):
                raise ValueError
        except ValueError:
            raise SurveyError(
                f"{path}, line {number}: expected a class, then x, y, width and height from 0 to 1, "
                f"found {line[:80]!r}"
            ) from None
        labels.append(
            (int(kind), (min(xs) * size[0], min(ys) * size[1], max(xs) * size[0], max(ys) * size[1]))
        )
    return labels


def import_yolo(
    source: Path, survey: Survey, camera: str | None, classes: Mapping[End, str], replace: bool
) -> Counter[str]:
    """Add an unpacked export's boxes to a survey. `classes` are names or numbers, if not tx and rx."""
    if not source.is_dir():
        raise SurveyError(f"{source}: expected the folder of an export; unpack it first")
    devices, counts = _devices(source, classes), Counter[str]()
    frames: dict[str, list[tuple[Capture, str]]] = defaultdict(list)
    for capture in survey.captures:
        for name, image in capture.images.items():
            frames[_plain(image.stem)].append((capture, name))
    labels: dict[tuple[str, str], dict[End, Box]] = {}
    for path in sorted(source.rglob("*.txt")):
        stem = ROBOFLOW_SUFFIX.sub("", re.split(r"[/\\]", unquote(path.stem))[-1])
        matches = frames.get(_plain(stem)) or frames.get(_plain(LABEL_STUDIO_PREFIX.sub("", stem)), [])
        matches = [
            (c, name) for c, name in matches if c.images[name].parent.name == path.parent.name
        ] or matches
        matches = [(capture, name) for capture, name in matches if camera in (None, name)]
        if len(matches) > 1:
            raise SurveyError(
                f"{path} could be for {len(matches)} frames of that name; choose one camera with --camera"
            )
        if not matches:
            counts["text files of no frame"] += 1
            continue
        capture, name = matches[0]
        height, width = survey.frame(capture, name).shape[:2]
        found = [(devices[kind], box) for kind, box in read_labels(path, (width, height)) if kind in devices]
        if len(boxes := dict(found)) < len(found):
            raise SurveyError(f"{path}: expected at most one box for each radio, found {len(found)} boxes")
        kept = {end: box for end, box in capture.boxes.get(name, {}).items() if end not in devices.values()}
        if not boxes:  # the tools also write an empty file for a frame that nobody has looked at
            counts["frames without a box, left as they were"] += 1
        elif name in capture.boxes and not replace:
            counts["frames that keep their boxes; --replace changes them"] += 1
        elif labels.setdefault((capture.name, name), kept | boxes) != kept | boxes:
            raise SurveyError(
                f"{path}: another file has other boxes for this frame; export without augmentation"
            )
    if not labels and counts.keys() <= {"text files of no frame"}:
        raise SurveyError(
            f"{source}: expected label files named like the frames of {survey.folder}, found none"
        )
    if labels:
        save_boxes(survey.folder, labels)
    return Counter({"frames boxed": len(labels), **counts})


def _plain(stem: str) -> str:
    """The tools replace spaces and dots in names."""
    return re.sub(r"[\W_]+", "-", stem)


def _devices(source: Path, classes: Mapping[End, str]) -> dict[int, End]:
    names = _class_names(source)
    devices: dict[int, End] = {}
    for end in ENDS:
        wanted = classes.get(end, end).lower()
        number = next(
            (n for n, name in names.items() if name.lower() == wanted),
            int(wanted) if wanted.isdecimal() else None,
        )
        if number is not None:
            devices[number] = end
    # A radio whose class went unnoticed would count as hidden in every frame.
    in_doubt = not classes and len(devices) < min(len(ENDS), len(names))
    if not devices or in_doubt or not classes.keys() <= set(devices.values()):
        raise SurveyError(
            f"{source}: its classes are {list(names.values())}; say which are the radios with --tx and --rx, "
            "or with one of those if only that radio is in view"
        )
    return devices


def _class_names(source: Path) -> dict[int, str]:
    if not (path := next((path for name in NAME_FILES for path in sorted(source.rglob(name))), None)):
        return {}
    text = read_text(path, SurveyError)
    try:
        names = yaml.safe_load(text)["names"] if path.suffix == ".yaml" else text.strip().splitlines()
        return {
            int(n): str(name).strip()
            for n, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (KeyError, TypeError, ValueError, yaml.YAMLError):
        raise SurveyError(f"{path}: expected a list of class names") from None
