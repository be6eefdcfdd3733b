"""Learning each camera's view, and bringing all of a survey's frames and boxes into it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from beamvis.errors import SurveyError
from beamvis.images import Frame, Size, read_image
from beamvis.prediction import Box
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture, Survey
from beamvis.survey.reader import BoxesByFrame
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.aligner import Aligner, SurveyedCamera, View
from beamvis.vision.view.landmarks import Matcher, shrink
from beamvis.vision.view.poses import Pose, in_pixels, map_box
from beamvis.vision.view.reference import MAX_FRAMES, learn_landmarks
from beamvis.vision.view.resampling import straighten
from beamvis_convert.progress import progress, tell, tell_left_out
from beamvis_convert.training.edges import DARK_LEVEL, Picture, learn_edges, to_study

MIN_EDGES = 12  # A camera needs this many steady edges across its picture, and as many down it.
# This share of intact edges leaves room for people to stand before the rest. A nudge breaks more.
MIN_INTACT_SHARE = 0.55
# A shift of 0.1% of the width leaves more than this share of the edges intact, and one of 0.3% far fewer.
STILL_SHARE = 0.8


@dataclass(frozen=True)
class AlignedSurvey(Survey):
    """A survey as it would be if its cameras had never moved."""

    poses: Mapping[tuple[str, str], Pose] = field(default_factory=dict)
    """The camera's pose, by capture and camera, for each frame that was taken after it had moved."""

    def frame(self, capture: Capture, camera: str) -> Frame:
        # `Survey.frame` would check the boxes, but they were checked before they were aligned.
        frame = read_image(capture.images[camera])
        pose = self.poses.get((capture.name, camera))
        return frame if pose is None else straighten(frame, pose)

    def in_own_frames(
        self, boxes: BoxesByFrame, cameras: Mapping[str, SurveyedCamera | None]
    ) -> BoxesByFrame:
        """From the surveyed views back to the pixels of the frames as they were taken."""

        def as_taken(capture: str, name: str, box: Box) -> Box:
            pose, camera = self.poses.get((capture, name)), cameras[name]
            if pose is None or camera is None:
                return box
            return map_box(in_pixels(pose, camera.size, camera.size), box)

        return {
            capture: {
                name: {end: as_taken(capture, name, box) for end, box in own.items()}
                for name, own in by_camera.items()
            }
            for capture, by_camera in boxes.items()
        }


def align_survey(
    survey: Survey, names: Sequence[str]
) -> tuple[AlignedSurvey, dict[str, SurveyedCamera | None]]:
    """The survey less the frames that cannot be aligned; and its cameras, `None` for any without frames."""
    cameras = {name: _learn_camera(survey, name) for name in names}
    captures = {capture.name: capture for capture in survey.captures}
    poses = {}
    for name, camera in cameras.items():
        if not camera:
            continue
        aligner = Aligner(camera)
        moved, lost = 0, []
        framed = [capture for capture in captures.values() if name in capture.images]
        for capture in progress(framed, f"Aligning {name}"):
            aligned, _ = aligner.align(CameraFrame(_read(survey, capture, name, camera.size)))
            if not aligned:
                lost.append(capture.name)
                captures[capture.name] = _without_camera(capture, name)
            elif aligned.pose is not None:
                moved += 1
                poses[capture.name, name] = aligned.pose
                captures[capture.name] = _with_boxes_aligned(capture, name, aligned.pose, camera.size)
        if moved:
            tell(f"Camera {name} had moved in {moved} of its {len(framed)} frames, which are aligned.")
        why = f"their frames from {name} cannot be aligned with the others. Was it covered, or carried?"
        tell_left_out(why, lost, list(captures))
    kept = list(captures.values())
    return AlignedSurvey(survey.folder, kept, survey.sweeps, survey.codebooks, poses), cameras


def _learn_camera(survey: Survey, name: str) -> SurveyedCamera | None:
    studied = evenly_spaced([capture for capture in survey.captures if name in capture.images], MAX_FRAMES)
    if not studied:
        return None
    size = CameraFrame(survey.frame(studied[0], name)).size

    def frames() -> Iterator[Frame]:
        return (_read(survey, capture, name, size) for capture in studied)

    landmarks = learn_landmarks(frames())
    pictures = list(_in_view(frames(), Matcher.of(landmarks))) if landmarks else []
    across, down = learn_edges(pictures or [to_study(frame) for frame in frames()])
    if min(len(across), len(down)) < MIN_EDGES:
        raise SurveyError(
            f"{survey.folder}: expected {MIN_EDGES} steady upright and level edges in the frames of camera "
            f"{name}, found {len(across)} and {len(down)}, so a moved camera would go unnoticed. "
            "Fix the camera in one place for the whole survey, with sharp furniture or posters in view"
        )
    if not landmarks:
        tell(f"Camera {name} shows too few steady corners to be followed. If it moves, beamvis will decline.")
    view = View(
        across=across,
        down=down,
        dark_level=DARK_LEVEL,
        min_intact_share=MIN_INTACT_SHARE,
        still_share=STILL_SHARE,
        landmarks=landmarks,
    )
    return SurveyedCamera(size=size, view=view)


def _in_view(frames: Iterator[Frame], matcher: Matcher) -> Iterator[Picture]:
    """Those of the frames that can be aligned, for their edges to be studied."""
    for frame in frames:
        fit = matcher.fit(shrink(CameraFrame(frame), matcher.size))
        if fit and fit.is_still:
            yield to_study(frame)
        elif fit and not fit.has_parallax():
            yield straighten(to_study(frame), fit.pose)


def _read(survey: Survey, capture: Capture, camera: str, size: Size) -> Frame:
    frame = survey.frame(capture, camera)
    height, width = frame.shape[:2]
    if size != (width, height):
        raise SurveyError(
            f"{capture.images[camera]}: expected {size[0]} x {size[1]} like the other frames of camera "
            f"{camera}, found {width} x {height}"
        )
    return frame


def _without_camera(capture: Capture, camera: str) -> Capture:
    images = {name: path for name, path in capture.images.items() if name != camera}
    boxes = {name: seen for name, seen in capture.boxes.items() if name != camera}
    unknown = {name: seen for name, seen in capture.unknown.items() if name != camera}
    return replace(capture, images=images, boxes=boxes, unknown=unknown)


def _with_boxes_aligned(capture: Capture, camera: str, pose: Pose, size: Size) -> Capture:
    """A radio that the surveyed view does not reach counts as hidden."""
    to_view = in_pixels(pose.inverse(), size, size)
    if camera in capture.unknown:
        detected = [map_box(to_view, box) for box in capture.unknown[camera]]
        capture = replace(capture, unknown={**capture.unknown, camera: detected})
    if camera not in capture.boxes:
        return capture
    width, height = size
    seen = {}
    for device, box in capture.boxes[camera].items():
        x0, y0, x1, y1 = in_view = map_box(to_view, box)
        if 0 <= (x0 + x1) / 2 < width and 0 <= (y0 + y1) / 2 < height:
            seen[device] = in_view
    return replace(capture, boxes={**capture.boxes, camera: seen})
