"""A tracker spends less on some frames, and must miss nothing by it."""

import cv2
import pytest

from beamvis import BeamSelector
from beamvis.scene.scene import Scene
from beamvis.vision.view.landmarks import Matcher
from beamvis_edge import demo
from disturbances import move
from room_clip import VIDEO

FPS = 30


@pytest.fixture(scope="module")
def clip():
    video = cv2.VideoCapture(str(VIDEO))
    return [video.read()[1] for _ in range(40)]


def counting(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: calls.append(arguments[0]) or original(*arguments))
    return calls


def follow(selector, frames):
    scene, observations = Scene(selector), []
    for number, frame in enumerate(frames):
        observations.append(scene.look(frame, number / FPS))
        scene.see(observations[-1], number / FPS)
    return observations


def test_every_frame_is_searched(selector, clip):
    assert [seen.findings for seen in follow(selector, clip)] == [selector.observe(f).findings for f in clip]


def test_a_knocked_camera_is_aligned_anew_only_when_it_moves_again(selector, frame, monkeypatch):
    fits = counting(monkeypatch, Matcher, "fit")
    observations = follow(selector, [move(frame, right=0.02)] * 10 + [move(frame, right=0.03)])
    assert [round(seen.offsets["side"].right_px) for seen in observations] == [20] * 10 + [30]
    assert len(fits) == 2


def test_a_fixed_radio_is_told_in_each_frames_own_pixels_when_their_size_changes():
    selector, frame = BeamSelector(demo.BUNDLE), cv2.VideoCapture(str(demo.VIDEO)).read()[1]
    large, small = (
        seen.detections[0] for seen in follow(selector, [cv2.resize(frame, None, fx=2, fy=2), frame])
    )
    assert small.device == "tx"
    assert (small.x, small.y) == pytest.approx((large.x / 2, large.y / 2), abs=1)
