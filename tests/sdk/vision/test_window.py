import numpy as np
import pytest

from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.window import Window

RAMP = CameraFrame(
    np.dstack([*np.meshgrid(np.arange(250), np.arange(200)), np.full((200, 250), 200)]).astype(np.uint8)
)


@pytest.mark.parametrize(("step", "zoom"), [(1, 1), (2.6, 1), (7, 1), (2.6, 0.5), (1.5, 3)])
@pytest.mark.parametrize("left", [10.3, -5.2])
def test_each_pixel_comes_from_the_centre_of_its_step_within_a_pixel_of_the_window(step, zoom, left):
    cut = Window(left, 20.7, step, step / 2, 20, 12, 2 if step > 4 else 1).cut(RAMP, zoom, zoom)
    xs = (cut.left + (np.arange(20) + 0.5) * cut.step_x) * zoom - 0.5
    ys = (cut.top + (np.arange(12) + 0.5) * cut.step_y) * zoom - 0.5
    assert cut.pixels[0, 7:, 0] == pytest.approx(xs[7:], abs=0.8)
    assert cut.pixels[:, -1, 1] == pytest.approx(ys, abs=0.8)
    assert (cut.left, cut.left + 20 * cut.step_x) == pytest.approx((left, left + 20 * step), abs=1.1 / zoom)


def test_what_lies_beyond_the_frame_is_black():
    assert Window(-4, 0, 2, 2, 4, 1, 1).cut(RAMP).pixels[0, :, 2].tolist() == [0, 0, 200, 200]
    assert Window(0, 196, 2, 2, 1, 4, 1).cut(RAMP).pixels[:, 0, 2].tolist() == [200, 200, 0, 0]
    assert not Window(-40, 300, 2, 2, 4, 4, 1).cut(RAMP).pixels.any()
