"""A tracker searches most frames only where the radios just were, and must find what a whole search would."""

import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, sample
from beamvis.tracking.attention import SEARCH_S, Attention
from beamvis.vision.compact.window import Window
from beamvis.vision.view.landmarks import Matcher
from disturbances import add_marker, move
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
    attention = Attention(selector)
    return [attention.observe(frame, n / FPS, with_thumbnail=False) for n, frame in enumerate(frames)]


@pytest.mark.parametrize("stride", [1, 9])
def test_slow_or_fast_the_radios_are_found_where_a_whole_search_finds_them(selector, clip, stride):
    frames = clip[::stride]
    for frame, observation in zip(frames, follow(selector, frames), strict=True):
        whole = selector.observe(frame).findings
        assert observation.findings.keys() == whole.keys()
        assert all(np.allclose(observation.findings[key], whole[key], atol=0.5) for key in whole)


def test_most_frames_are_searched_in_tiles(selector, clip, monkeypatch):
    windows = counting(monkeypatch, Window, "cut")
    follow(selector, clip)
    assert np.mean([window.columns == window.rows == 47 for window in windows]) > 0.7


def test_a_look_alike_is_found_by_the_next_whole_search(selector, clip):
    twinned = add_marker(clip[0], clip[30], selector.predict(clip[30]).detections[1].box)
    counts = [len(seen.findings["side", "rx"]) for seen in follow(selector, [clip[0], *[twinned] * 12])]
    assert counts[0] == 1 and set(counts[round(SEARCH_S * FPS) + 1 :]) == {2}


def test_a_knocked_camera_is_aligned_anew_only_now_and_then_or_when_it_moves_again(
    selector, frame, monkeypatch
):
    fits = counting(monkeypatch, Matcher, "fit")
    observations = follow(selector, [move(frame, right=0.02)] * 10 + [move(frame, right=0.03)])
    assert [round(seen.offsets["side"].right_px) for seen in observations] == [20] * 10 + [30]
    assert len(fits) == 3


def test_a_detector_that_cannot_be_resized_searches_its_whole_window(clip, monkeypatch):
    monkeypatch.setattr("beamvis.bundle.runtime.LiteNetwork.resized", lambda *_: None)
    selector = BeamSelector(sample.BUNDLE)
    assert [seen.findings for seen in follow(selector, clip[:5])] == [
        selector.observe(f).findings for f in clip[:5]
    ]
