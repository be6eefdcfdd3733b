import numpy as np
import pytest

from beamvis.vision.compact.window import Window

RAMP = np.dstack([*np.meshgrid(np.arange(250), np.arange(200)), np.full((200, 250), 200)]).astype(np.uint8)


@pytest.mark.parametrize(("step", "zoom"), [(1, 1), (2.6, 1), (7, 1), (2.6, 0.5), (1.5, 3)])
def test_each_pixel_comes_from_the_centre_of_its_step(step, zoom):
    pixels = Window(10.3, 20.7, step, step / 2, 20, 12, 2 if step > 4 else 1).cut(RAMP, zoom, zoom)
    assert pixels[0, :, 0] == pytest.approx((10.3 + (np.arange(20) + 0.5) * step) * zoom - 0.5, abs=1)
    assert pixels[:, 0, 1] == pytest.approx((20.7 + (np.arange(12) + 0.5) * step / 2) * zoom - 0.5, abs=1)


def test_what_lies_beyond_the_frame_is_black():
    assert Window(-4, 0, 2, 2, 4, 1, 1).cut(RAMP)[0, :, 2].tolist() == [0, 0, 200, 200]
    assert not Window(-40, 300, 2, 2, 4, 4, 1).cut(RAMP).any()
