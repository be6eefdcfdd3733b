import numpy as np
import pytest

from beamvis_edge.recording.saturation import Saturation


@pytest.mark.parametrize(
    ("seconds", "beam_at", "advice"),
    [
        (60, lambda time_s: 8 * np.sin(time_s), "for a few minutes"),
        (130, lambda time_s: 3, "hardly change"),
        (130, lambda time_s: time_s / 4, "still rare"),
        (130, lambda time_s: 8 * np.sin(time_s / 3), None),
    ],
)
def test_a_recording_has_enough_once_its_beams_keep_returning(seconds, beam_at, advice):
    saturation = Saturation()
    for time_s in np.arange(0, seconds, 0.1):
        after_a_break_s = time_s + 1000 * (time_s > 30)
        saturation.add((round(beam_at(time_s)), None), after_a_break_s)
    assert advice in saturation.lack() if advice else saturation.lack() is None
