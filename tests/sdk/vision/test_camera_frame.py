import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, BeamTracker, BeamvisError, Reason, sample
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.window import Window
from cameras import crop, squeeze
from disturbances import in_format, move

OPENCV = {"nv12": cv2.COLOR_YUV2BGR_NV12, "i420": cv2.COLOR_YUV2BGR_I420, "yuyv": cv2.COLOR_YUV2BGR_YUYV}


def places(prediction):
    return np.array([(detection.x, detection.y) for detection in prediction.detections])


@pytest.mark.parametrize("color", OPENCV)
def test_pixels_have_the_colours_that_opencv_converts_them_to(frame, color):
    raw = in_format(frame, color)
    ours, opencvs = CameraFrame(raw, color), CameraFrame(cv2.cvtColor(raw, OPENCV[color]))
    rows, columns = np.random.default_rng(0).integers(750, size=(2, 2, 200))
    assert cv2.absdiff(ours.green_at(rows, columns), opencvs.green_at(rows, columns)).max() <= 1
    assert cv2.absdiff(ours.shrunk((250, 187)), opencvs.shrunk((250, 187))).mean() < 0.5
    window = Window(left=-40, top=300, step_x=4, step_y=4, columns=200, rows=60, supersampling=2)
    for cut in (window.cut, window.warp):
        assert cv2.absdiff(cut(ours).pixels, cut(opencvs).pixels).mean() < 0.5
        assert not cut(ours).pixels[:, :9].any()


@pytest.mark.parametrize("color", OPENCV)
@pytest.mark.parametrize("shift", [0, 0.02])
def test_a_yuv_frame_gives_the_beams_of_its_bgr_one(selector, frame, color, shift):
    frame = move(frame, right=shift)
    expected, raw = selector.predict(frame), in_format(frame, color)
    padded = np.concatenate([raw, raw[:, :24]], axis=1)[
        :, :1000
    ]  # A driver's rows often have a wider stride.
    found = BeamSelector(sample.BUNDLE, color=color).predict(padded)
    assert found.best.pair == expected.best.pair
    assert places(found) == pytest.approx(places(expected), abs=1)


def test_a_tracker_takes_its_selectors_format(selector, frame):
    tracker = BeamTracker(BeamSelector(sample.BUNDLE, color="nv12"))
    tracker.see(in_format(frame, "nv12"), 0)
    assert places(tracker.predict(0)) == pytest.approx(places(selector.predict(frame)), abs=1)


@pytest.mark.parametrize(
    ("given", "color", "message"),
    [
        ("nv12", "bgr", "color='grey' or color='nv12' or color='i420'"),
        ("yuyv", "bgr", "give the selector color='yuyv'$"),
        ("bgr", "nv12", r"expected a uint8 array of shape \(height \* 3 / 2, width\).*color='bgr'"),
        ("nv12", "grey", "aspect ratio of 1000 x 750, found 1000 x 1125"),
        ("grey", "i420", "aspect ratio of 1000 x 750, found 1000 x 500"),
    ],
)
def test_a_frame_in_another_format_is_refused_with_a_hint(frame, given, color, message):
    with pytest.raises(BeamvisError, match=message):
        BeamSelector(sample.BUNDLE, color=color).predict(in_format(frame, given))


@pytest.mark.parametrize("size", [(640, 464), (640, 360), (704, 576), (600, 600)])
def test_a_squeezed_view_gives_the_same_beams_and_a_cropped_one_is_declined(selector, frame, size):
    expected, squeezed = selector.predict(frame), selector.predict(squeeze(frame, size))
    assert squeezed.best.pair == expected.best.pair and squeezed.offsets["side"].is_in_place
    assert places(squeezed) / size == pytest.approx(places(expected) / (1000, 750), abs=0.002)
    assert selector.predict(crop(frame, size)).reason is Reason.VIEW_CHANGED


def test_a_squeezed_view_is_followed_when_its_camera_turns(selector, frame):
    offset = selector.predict(squeeze(move(frame, down=0.03, degrees=2), (640, 360))).offsets["side"]
    assert offset.is_aligned and (offset.down_px, offset.roll_deg) == pytest.approx((14.4, -2), abs=0.3)
