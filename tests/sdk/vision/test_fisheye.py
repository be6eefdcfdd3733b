"""A drawn hall under a ceiling fisheye of 180 degrees, whose lens the aligner is never told."""

import numpy as np
import pytest

from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.image_circle import usable_area
from beamvis.vision.view.landmarks import Matcher, shrink
from beamvis.vision.view.reference import learn_landmarks
from disturbances import add_noise, dim
from hall.__main__ import HALLS
from hall.pictures import empty_room

HALL, SIZE = HALLS["fisheye"], (1280, 720)
RADIOS = np.array([(1.2, 3.4, 1), (5.6, 3.4, 1), (3.4, 6.2, 1), HALL.access_point])


@pytest.fixture(scope="module")
def matcher():
    return Matcher.of(learn_landmarks([empty_room(HALL)]))


def fit(matcher, hall):
    return matcher.fit(shrink(CameraFrame(add_noise(dim(empty_room(hall), 0.7), 3)), matcher.size))


@pytest.mark.parametrize("knocked_deg", [(1, 0, 0), (0, 2, 0), (2, -2, 1), (0, 0, 3), (-4, 3, 0)])
def test_a_knock_is_followed(matcher, knocked_deg):
    knocked = HALL.with_camera_moved(knocked_deg=knocked_deg)
    found = fit(matcher, knocked)
    before, after = HALL.camera.project(RADIOS), knocked.camera.project(RADIOS)
    assert not found.has_parallax()
    assert found.pose(before / SIZE) * SIZE == pytest.approx(after, abs=0.7)
    assert found.pose.inverse()(after / SIZE) * SIZE == pytest.approx(before, abs=0.7)


def test_a_carried_fisheye_is_not_taken_for_a_turned_one(matcher):
    assert fit(matcher, HALL.with_camera_moved(carried=(-0.35, 0.1, -0.2))).has_parallax()


def test_the_rim_of_the_image_circle_vouches_for_nothing_even_with_a_caption_outside_it():
    grey = empty_room(HALL)[:, :, 1].copy()
    grey[20:36, 10:500] = 255
    rows, columns = np.nonzero(usable_area(grey))
    assert 300 < np.hypot(columns - 640, rows - 360)[abs(rows - 360) < 300].max() < 335


def test_all_of_a_lit_picture_is_usable_and_so_is_a_night_scene(frame):
    assert usable_area(frame[:, :, 1]).all()
    night = np.zeros((360, 640), np.uint8)
    night[100:130, 300:330] = night[300:, :] = 200
    assert usable_area(night).all()
