import numpy as np
import pytest

from beamvis.evaluation.blockage.fades import Fades, dips_db, usual_interval_s
from beamvis.evaluation.blockage.foresight import judge

TIMES_S = np.arange(400) / 20


def during(*spans):
    return np.any([(start - 0.01 < TIMES_S) & (end - 0.01 > TIMES_S) for start, end in spans], axis=0)


def test_a_dip_is_a_fade_and_a_slope_or_noise_is_not():
    levels_db = (-50 - 0.6 * TIMES_S + np.random.default_rng(0).normal(0, 0.5, 400)).round()
    levels_db[during((5, 5.5), (11, 14))] -= 8
    levels_db[300:305] = np.nan
    fades = Fades(TIMES_S, dips_db(TIMES_S, levels_db))
    assert TIMES_S[fades.onsets()].tolist() == [5, 11]
    assert np.nanmax(fades.depths_db[~during((5, 5.5), (11, 14))]) < 3


def test_a_blockage_starts_only_after_a_second_of_recording_without_one():
    times_s = TIMES_S + 60 * (TIMES_S >= 10)
    fades = Fades(times_s, 20.0 * during((0.5, 1), (4, 4.3), (4.8, 5), (10, 10.2), (15, 15.5)))
    assert times_s[fades.onsets()].tolist() == [4, 75]


def test_a_warning_must_stand_until_the_fade_and_is_false_only_far_from_one():
    fades = Fades(TIMES_S, 20.0 * during((3, 3.5), (6, 6.5), (9, 9.5), (12, 12.5)))
    in_s = np.full(400, np.nan)
    in_s[during((2.4, 3.5))] = 0.25  # early
    in_s[during((5.7, 6))] = 0.45  # in time, and 0.2 s out
    in_s[during((8.5, 8.9), (11.9, 12.5))] = 0.25  # withdrawn; and late
    in_s[during((16, 17))] = 0.1  # false
    figures = judge(fades, in_s)
    assert (figures.blockages, figures.foreseen, figures.foreseen_early) == (4, 0.5, 0.25)
    assert figures.timing_error_s == pytest.approx(0.1)
    assert figures.false_time == pytest.approx(1 / (20 - 4 * 2.5), abs=0.003)
    assert judge(Fades(TIMES_S, np.zeros(400)), in_s) is None


def test_captures_that_share_a_time_do_not_shorten_the_usual_interval():
    assert usual_interval_s(TIMES_S.repeat(2)) == pytest.approx(0.05)
