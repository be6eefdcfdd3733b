"""Adding the boxes of a YOLO export of CVAT, Label Studio or Roboflow to a survey."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import yaml

from beamvis.errors import SurveyError
from beamvis.files import read_text
from beamvis.prediction import ENDS, Box, End
from beamvis.survey import Capture, Survey
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.importers.yolo_labels import read_labels, refuse_undeclared_poses

NAME_FILES = ("data.yaml", "obj.names", "classes.txt", "_darknet.labels")
LABEL_STUDIO_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
ROBOFLOW_SUFFIX = re.compile(r"_(jpe?g|png|bmp)\.rf\.\w+$", re.IGNORECASE)


def import_yolo(
    source: Path, survey: Survey, camera: str | None, classes: Mapping[End, str], replace: bool
) -> Counter[str]:
    """Add an unpacked export's boxes to a survey. `classes` are names or numbers, if not tx and rx."""
    if not source.is_dir():
        raise SurveyError(f"{source}: expected the folder of an export; unpack it first")
    names, is_pose = _describe_export(source)
    devices, counts = _devices(source, names, classes), Counter[str]()
    frames: dict[str, list[tuple[Capture, str]]] = defaultdict(list)
    for capture in survey.captures:
        for name, image in capture.images.items():
            frames[_plain(image.stem)].append((capture, name))
    labels: dict[tuple[str, str], dict[End, Box]] = {}
    label_files = []
    for path in sorted(source.rglob("*.txt")):
        matches = next((frames[stem] for stem in _original_stems(path) if stem in frames), [])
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
        label_files.append(path)
        height, width = survey.frame(capture, name).shape[:2]
        found = [
            (devices[kind], box)
            for kind, box in read_labels(path, (width, height), is_pose)
            if kind in devices
        ]
        if len(boxes := dict(found)) < len(found):
            raise SurveyError(f"{path}: expected at most one box for each radio, found {len(found)} boxes")
        if not boxes:  # The tools also write an empty file for a frame that nobody has looked at.
            counts["frames without a box, left as they were"] += 1
        elif name in capture.boxes and not replace:
            counts["frames that keep their boxes; --replace changes them"] += 1
        elif labels.setdefault((capture.name, name), boxes) != boxes:
            raise SurveyError(
                f"{path}: another file has other boxes for this frame; export without augmentation"
            )
    if not labels and counts.keys() <= {"text files of no frame"}:
        raise SurveyError(
            f"{source}: expected label files named like the frames of {survey.folder}, found none"
        )
    if not is_pose:
        refuse_undeclared_poses(label_files)
    if labels:
        SurveyWriter(survey.folder).set_boxes(labels, devices.values())
    return Counter({"frames boxed": len(labels), **counts})


def _original_stems(path: Path) -> Iterator[str]:
    """What a label's picture may have been called. Label Studio adds a prefix on upload, and on export."""
    stem = ROBOFLOW_SUFFIX.sub("", re.split(r"[/\\]", unquote(path.stem))[-1])
    yield _plain(stem)
    while prefix := LABEL_STUDIO_PREFIX.match(stem):
        stem = stem[prefix.end() :]
        yield _plain(stem)


def _plain(stem: str) -> str:
    """A file's stem with all punctuation made alike, since the tools replace spaces and dots in names."""
    return re.sub(r"[\W_]+", "-", stem)


def _devices(source: Path, names: Mapping[int, str], classes: Mapping[End, str]) -> dict[int, End]:
    """The radio that each class number stands for."""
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


def _describe_export(source: Path) -> tuple[dict[int, str], bool]:
    """An export's class names by number, and whether it says that its labels have keypoints."""
    if not (path := next((path for name in NAME_FILES for path in sorted(source.rglob(name))), None)):
        return {}, False
    text = read_text(path, SurveyError)
    try:
        description = yaml.safe_load(text) if path.suffix == ".yaml" else {"names": text.strip().splitlines()}
        names = description["names"]
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name).strip() for number, name in numbered}, "kpt_shape" in description
    except (KeyError, TypeError, ValueError, yaml.YAMLError):
        raise SurveyError(f"{path}: expected a list of class names") from None
