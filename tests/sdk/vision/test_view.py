import cv2
import numpy as np
import pytest

from beamvis import Offset, Reason
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.landmarks import Matcher, shrink
from beamvis.vision.view.reference import learn_landmarks
from disturbances import FOREIGN, MOVED, NUDGED, carry, dim, move
from hall.pictures import empty_room
from hall.site import Hall


@pytest.fixture(scope="module")
def frames(room):
    return [room.frame(capture, "side") for capture in room.captures[::12]]


def positions(selector, frame):
    """Where the radios are found, in the surveyed view."""
    return np.ravel(list(selector.observe(frame).findings.values()))


def test_a_still_camera_is_in_place_without_its_landmarks_being_asked(selector, frames, monkeypatch):
    monkeypatch.delattr(Matcher, "fit")
    assert {str(selector.predict(frame).offsets["side"]) for frame in frames} == {"in place"}


@pytest.mark.parametrize("name", NUDGED)
def test_a_nudged_camera_is_followed(selector, frames, name):
    for frame in frames:
        assert positions(selector, NUDGED[name](frame)) == pytest.approx(positions(selector, frame), abs=2.6)


@pytest.mark.parametrize("size", [1, 0.64])
def test_the_offset_and_the_detections_are_in_the_callers_pixels(selector, frame, size):
    frame = cv2.resize(frame, None, fx=size, fy=size, interpolation=cv2.INTER_AREA)
    offset = selector.predict(move(frame, right=0.03, down=-0.02, degrees=2, zoom=1.04)).offsets["side"]
    assert (offset.right_px, offset.down_px) == pytest.approx((30 * size, -20 * size), abs=1)
    assert offset.is_aligned and offset.roll_deg == pytest.approx(-2, abs=0.1)
    assert offset.zoom == pytest.approx(1.04, abs=0.003)
    shifted = selector.predict(move(frame, right=0.03)).detections
    for before, after in zip(selector.predict(frame).detections, shifted, strict=True):
        assert after.box == pytest.approx(np.add(before.box, [30 * size, 0] * 2), abs=2)


def test_an_offset_reads_as_words():
    offset = Offset(right_px=-12.2, down_px=0.3, roll_deg=1.26, zoom=0.97, is_aligned=True)
    assert str(offset) == "12 px left, 1.3 degrees clockwise, 3% smaller"


@pytest.mark.parametrize("name", MOVED)
def test_a_camera_that_moved_far_is_followed_rightly_or_not_at_all(selector, frames, name):
    for frame in frames:
        moved = MOVED[name](frame)
        if (observation := selector.observe(moved)).moved_cameras:
            assert selector.choose(observation).reason is Reason.VIEW_CHANGED
        for key, points in observation.findings.items():
            assert points[0] == pytest.approx(selector.observe(frame).findings[key][0], abs=3)


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_picture_is_a_changed_view_with_no_offset(selector, frames, name):
    for frame in frames:
        prediction = selector.predict(FOREIGN[name](frame))
        assert (prediction.reason, prediction.unseen) == (Reason.VIEW_CHANGED, ())
        assert prediction.offsets == {"side": None}


def test_a_half_covered_camera_is_not_said_to_have_moved(selector, frame):
    frame[:, :640] = 40
    prediction = selector.predict(frame)
    assert (prediction.reason, prediction.offsets) == (Reason.VIEW_CHANGED, {"side": None})


def test_a_carried_camera_is_a_changed_view_with_a_rough_offset(selector, frame):
    prediction = selector.predict(carry(frame))
    offset = prediction.offsets["side"]
    assert prediction.reason is Reason.VIEW_CHANGED and not offset.is_aligned and 8 < offset.right_px < 22


@pytest.mark.parametrize(
    ("movement", "has_parallax"),
    [
        ({"aimed": (0.25, -0.2, 0.2)}, False),
        ({"aimed": (-0.3, 0.3, -0.3)}, False),
        ({"carried": (-0.2, 0.2, 0)}, True),
        ({"carried": (0, 0, -0.3)}, True),
        ({"carried": (-0.25, -0.3, -0.2)}, True),
    ],
)
def test_in_a_room_with_depth_a_turn_is_measured_and_parallax_is_noticed(movement, has_parallax):
    before, after = Hall(), Hall().with_camera_moved(**movement)
    matcher = Matcher.of(learn_landmarks([empty_room(before)]))
    fit = matcher.fit(shrink(CameraFrame(dim(empty_room(after), 0.6)), matcher.size))
    assert fit.has_parallax() == has_parallax
    if not has_parallax:
        stations, size = np.array([(1.2, 3.4, 1), (5.6, 3.4, 1), (3.4, 6.2, 1)]), (1280, 720)
        found = fit.pose(before.camera.project(stations) / size) * size
        assert found == pytest.approx(after.camera.project(stations), abs=1)


def test_the_surveyed_view_is_the_commonest_pose(frame):
    landmarks = learn_landmarks([move(frame, right=0.03), move(frame, degrees=2), frame, frame, frame])
    matcher = Matcher.of(landmarks)
    assert matcher.fit(shrink(CameraFrame(frame), matcher.size)).is_still


def test_a_bare_wall_has_no_landmarks():
    assert learn_landmarks([np.full((90, 160, 3), 128, np.uint8)] * 3) is None
