"""A tracker passes over frames that can hold no news, and must miss nothing by it."""

import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, BeamTracker
from beamvis.errors import FrameError
from beamvis.tracking.attention import NO_NEWS
from beamvis.tracking.scene import Scene
from beamvis.vision.observer import Observer
from beamvis.vision.view.landmarks import Matcher
from beamvis_edge import demo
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


def follow(selector, frames, is_steady=False, fps=FPS):
    scene, observations = Scene(selector), []
    for number, frame in enumerate(frames):
        observations.append(scene.look(frame, number / fps, is_steady))
        scene.see(observations[-1], number / fps)
    return observations


def searched(observations):
    return [number for number, observation in enumerate(observations) if observation is not NO_NEWS]


def test_without_probes_every_frame_is_searched(selector, clip):
    assert [seen.findings for seen in follow(selector, clip)] == [selector.observe(f).findings for f in clip]


@pytest.mark.parametrize(("fps", "expected"), [(30, [0, 1, 7, 13]), (20, [0, 1, 5, 9, 13]), (7, range(14))])
def test_a_steady_link_is_searched_five_times_a_second_at_any_rate(selector, frame, fps, expected):
    assert searched(follow(selector, [frame] * 14, is_steady=True, fps=fps)) == list(expected)


def test_radios_that_are_not_where_they_were_foreseen_are_sought_in_every_frame(selector, clip):
    assert searched(follow(selector, [clip[0], clip[39]] * 5, is_steady=True)) == list(range(10))


def test_a_covered_camera_or_a_bad_frame_is_never_passed_over(selector, frame):
    *_, last = follow(selector, [frame] * 3 + [np.zeros_like(frame)], is_steady=True)
    assert last.moved_cameras == ["side"]
    with pytest.raises(FrameError, match="aspect ratio"):
        follow(selector, [frame] * 3 + [frame[:300]], is_steady=True)


def test_a_look_alike_is_found_by_the_next_search(selector, clip):
    twinned = add_marker(clip[0], clip[30], selector.predict(clip[30]).detections[1].box)
    observations = follow(selector, [clip[0]] * 2 + [twinned] * 7, is_steady=True)
    assert [len(observations[at].findings["side", "rx"]) for at in searched(observations)] == [1, 1, 2, 2]


@pytest.mark.parametrize(("probes", "least", "most"), [(True, 4, 12), (False, 40, 40)])
def test_a_tracker_searches_fewer_frames_only_while_probes_confirm_it(
    selector, frame, monkeypatch, probes, least, most
):
    outlook = selector.expect(selector.observe(frame).findings)
    radio = dict(zip(selector.site.pairs, outlook.snrs_db.tolist(), strict=True))
    tracker, searches = BeamTracker(selector), counting(monkeypatch, Observer, "observe")
    for now_s in np.arange(40) / FPS:
        tracker.see(frame, now_s)
        while probes and (wanted := tracker.probes(now_s)):
            tracker.hear({probe.pair: radio[probe.pair] for probe in wanted}, now_s)
        assert radio[tracker.predict(now_s).best.pair] > max(radio.values()) - 0.5
    assert least <= len(searches) <= most


def test_a_knocked_camera_is_aligned_anew_only_now_and_then_or_when_it_moves_again(
    selector, frame, monkeypatch
):
    fits = counting(monkeypatch, Matcher, "fit")
    observations = follow(selector, [move(frame, right=0.02)] * 10 + [move(frame, right=0.03)])
    assert [round(seen.offsets["side"].right_px) for seen in observations] == [20] * 10 + [30]
    assert len(fits) == 3


def test_a_fixed_radio_is_told_in_each_frames_own_pixels_when_their_size_changes():
    selector, frame = BeamSelector(demo.BUNDLE), cv2.VideoCapture(str(demo.VIDEO)).read()[1]
    large, small = (
        seen.detections[0] for seen in follow(selector, [cv2.resize(frame, None, fx=2, fy=2), frame])
    )
    assert small.device == "tx"
    assert (small.x, small.y) == pytest.approx((large.x / 2, large.y / 2), abs=1)
