import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, BeamvisError, Reason, sample
from beamvis_convert.training.augment import erase, turn_hue
from disturbances import HARMLESS, add_marker


@pytest.fixture(scope="module")
def frames(room):
    return [room.frame(capture, "side") for capture in room.captures[::6]]


def boxes_of(prediction):
    return {"side": {d.device: d.box for d in prediction.detections}}


def test_candidates_are_ranked_and_carry_the_codebooks_weights_untouched(selector, frame, room):
    prediction = selector.predict(frame)
    probabilities = [candidate.probability for candidate in prediction.candidates]
    assert len(probabilities) == 5 and probabilities == sorted(probabilities, reverse=True)
    assert 0.5 < sum(probabilities) < 1.0001 and prediction.reason is None
    beams = json.loads((room.folder / "rx_codebook.json").read_text())["beams"]
    written = next(beam["weights"] for beam in beams if beam["index"] == prediction.best.rx_beam)
    weights = prediction.best.rx_weights
    assert weights.dtype == np.complex64 and weights.tobytes() == np.float32(written).tobytes()
    with pytest.raises(ValueError):
        weights.setflags(write=True)


def test_detections_match_the_surveys_boxes(selector, room):
    for capture in room.captures[::10]:
        detections = selector.predict(room.frame(capture, "side")).detections
        assert [d.device for d in detections] == ["tx", "rx"]
        for detection in detections:
            assert detection.box == pytest.approx(capture.boxes["side"][detection.device], abs=4)


@pytest.mark.parametrize("zoom", [0.64, 1.92, 4])
def test_another_resolution_is_the_same_view_in_the_callers_pixels(selector, frame, zoom):
    expected, found = selector.predict(frame), selector.predict(cv2.resize(frame, None, fx=zoom, fy=zoom))
    assert found.best.pair == expected.best.pair
    for ours, theirs in zip(expected.detections, found.detections, strict=True):
        assert (theirs.x / zoom, theirs.y / zoom) == pytest.approx((ours.x, ours.y), abs=1)


def test_the_frames_memory_layout_does_not_matter(selector, frame):
    expected = selector.predict(frame)
    frame.setflags(write=False)
    for same in (
        frame,
        {"side": frame},
        np.asfortranarray(frame),
        cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
        cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)[:, :, ::-1],
        np.repeat(frame, 2, axis=1)[:, ::2],
    ):
        assert selector.predict(same) == expected
    assert BeamSelector(sample.BUNDLE, color="rgb").predict(frame[:, :, ::-1]) == expected


def test_eight_threads_get_the_answers_of_one(selector, frames):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(selector.predict, frames * 30)) == [selector.predict(f) for f in frames] * 30


def test_the_current_beam_survives_a_near_tie_and_nothing_more(selector, room):
    kept = set()
    for capture in room.captures:
        best, *others = selector.predict_from_boxes(capture.boxes).candidates or [None]
        for current in others:
            tied = current.probability >= best.probability / 2
            ranked = selector.predict_from_boxes(capture.boxes, current=current).candidates
            assert ranked[0] == (current if tied else best) and set(ranked) == {best, *others}
            kept.add(tied)
    assert kept == {True, False}


def test_boxes_give_the_answer_of_the_frame(selector, frame):
    prediction = selector.predict(frame)
    assert selector.predict_from_boxes(boxes_of(prediction)).best.pair == prediction.best.pair


def test_a_missing_radio_is_not_seen(selector, frame):
    x0, y0, x1, y1 = map(int, selector.predict(frame).detections[0].box)
    frame[y0 - 8 : y1 + 8, x0 - 8 : x1 + 8] = 90
    prediction = selector.predict(frame)
    assert (prediction.reason, prediction.best, prediction.candidates) == (Reason.NOT_SEEN, None, ())
    assert [d.device for d in prediction.detections] == ["rx"] and prediction.unseen == ("tx",)


def test_a_radio_in_plain_view_elsewhere_is_outside_the_survey_and_not_unseen(selector, frame):
    tx = selector.predict(frame).detections[0]
    x0, y0, x1, y1 = map(round, tx.box)
    frame[y0 + 200 : y1 + 200, x0 + 60 : x1 + 60] = frame[y0:y1, x0:x1]
    erase(frame, tx.box)
    prediction = selector.predict(frame)
    assert (prediction.reason, prediction.unseen) == (Reason.OUTSIDE_SURVEY, ())
    found = prediction.detections[-1]
    assert found.device == "tx" and (found.x, found.y) == pytest.approx((tx.x + 60, tx.y + 200), abs=3)


@pytest.mark.parametrize("degrees", [-60, 60, 180])
def test_a_marker_of_another_hue_does_not_pass_for_the_radio(selector, frames, degrees):
    for frame in frames:
        x0, y0, x1, y1 = map(round, selector.observe(frame).detections[0].box)
        frame = frame.copy()
        frame[y0 - 2 : y1 + 2, x0 - 2 : x1 + 2] = turn_hue(frame[y0 - 2 : y1 + 2, x0 - 2 : x1 + 2], degrees)
        assert selector.predict(frame).unseen == ("tx",)


def test_candidates_carry_the_snr_that_the_survey_measured(selector, room):
    errors_db = []
    for capture in room.captures:
        measured = dict(zip(room.sweeps.pairs, room.sweeps.values[capture.name], strict=True))
        candidates = selector.predict_from_boxes(capture.boxes).candidates
        assert [c.snr_db for c in candidates] == sorted((c.snr_db for c in candidates), reverse=True)
        errors_db += [abs(c.snr_db - measured[c.pair]) for c in candidates]
    assert np.median(errors_db) < 0.5


def test_it_declines_at_the_edge_of_the_shadow(selector, room):
    """On the way from a place with the direct path to one in the panel's shadow."""
    shadowed, *_, lit = sorted(room.captures, key=lambda capture: room.sweeps.values[capture.name].max())
    reasons = []
    for share in np.linspace(0, 1, 200):
        boxes = {
            end: (1 - share) * np.array(box) + share * np.array(shadowed.boxes["side"][end])
            for end, box in lit.boxes["side"].items()
        }
        reasons.append(selector.predict_from_boxes({"side": boxes}).reason)
    assert set(reasons) == {None, Reason.UNCERTAIN} and reasons.count(None) > 140


def test_a_second_marker_is_ambiguous(selector, room):
    left, *_, right = sorted(room.captures, key=lambda capture: capture.boxes["side"]["tx"])
    frame = add_marker(room.frame(left, "side"), room.frame(right, "side"), right.boxes["side"]["tx"])
    assert selector.predict(frame).reason is Reason.AMBIGUOUS


@pytest.mark.parametrize("offset", [(0, 70), (-200, 0), (1e30, 0)])
def test_a_radio_far_from_the_survey_is_outside_it(selector, frame, offset):
    boxes = boxes_of(selector.predict(frame))
    x0, y0, x1, y1 = boxes["side"]["tx"]
    boxes["side"]["tx"] = x0 + offset[0], y0 + offset[1], x1 + offset[0] * 1.01, y1 + offset[1]
    assert selector.predict_from_boxes(boxes).reason is Reason.OUTSIDE_SURVEY


@pytest.mark.parametrize("name", HARMLESS)
def test_light_blur_and_compression_do_not_make_it_decline(selector, frames, name):
    assert {selector.predict(HARMLESS[name](frame)).reason for frame in frames} <= {None, Reason.UNCERTAIN}


def test_someone_close_to_the_camera_does_not_make_it_decline(selector, frame):
    frame[100:, 400:620] = 40
    assert selector.predict(frame).best


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: None, "found None"),
        (lambda f: "frame.jpg", "found str"),
        (lambda f: f[:0], r"found uint8 of shape \(0, 1000, 3\)"),
        (lambda f: f / 255, "expected a uint8 .* found float64"),
        (lambda f: f[:, :, 0], r"shape \(750, 1000\)"),
        (lambda f: f[:400], "aspect ratio of 1000 x 750, found 1000 x 400"),
        (lambda f: {"roof": f}, r"\['side'\], found 'roof'"),
        (lambda f: {}, "found none"),
    ],
)
def test_a_bad_frame_is_refused_with_what_was_expected(selector, frame, spoil, message):
    with pytest.raises(BeamvisError, match=message):
        selector.predict(spoil(frame))


@pytest.mark.parametrize(
    "boxes",
    [
        None,
        {"side": (1, 2, 3, 4)},
        {"roof": {}},
        {"side": {"ap": (1, 2, 3, 4)}},
        {"side": {"tx": (1, 2, 3)}},
        {"side": {"tx": (5, 2, 3, 4)}},
        {"side": {"tx": (1, 2, np.inf, 4)}},
    ],
)
def test_bad_boxes_are_refused(selector, boxes):
    with pytest.raises(BeamvisError, match="expected"):
        selector.predict_from_boxes(boxes)


@pytest.mark.parametrize(
    "setting", [{"top_k": 0}, {"threads": 0.5}, {"color": "yuv"}, {"delegate": "libno.so"}]
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # a half-made delegate
def test_bad_settings_are_refused(setting):
    with pytest.raises(BeamvisError, match=next(iter(setting))):
        BeamSelector(sample.BUNDLE, **setting)


def test_the_sdk_loads_nothing_that_only_a_workstation_needs():
    script = "import sys, beamvis.sample as s, beamvis; beamvis.BeamSelector(s.BUNDLE); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "cv2" in loaded.split() and not {"tensorflow", "keras", "grpc", "PIL"} & set(loaded.split())


def test_a_prediction_is_a_choice_from_an_observation_whose_positions_may_be_changed(selector, frame, room):
    observation = selector.observe(frame)
    assert selector.choose(observation) == selector.predict(frame)
    boxes = room.captures[0].boxes
    moved = {
        ("side", end): [((x0 + x1) / 2, (y0 + y1) / 2)] for end, (x0, y0, x1, y1) in boxes["side"].items()
    }
    candidates = selector.choose(replace(observation, findings=moved)).candidates
    assert candidates == selector.predict_from_boxes(boxes).candidates != selector.predict(frame).candidates
