import numpy as np

from beamvis.survey import Capture, Survey
from beamvis.survey.new_rows import NewCapture
from beamvis.survey.signals import best_levels_db
from beamvis.survey.writer import SurveyWriter
from beamvis.vision.compact.layout import Region
from beamvis_convert.progress import tell_left_out
from beamvis_convert.training.compact.fades import find_fades
from beamvis_convert.training.compact.positions import Positions

REGION = Region(camera="a", device="rx", centre=(50, 0), radius=50, radio_size=(10, 10), window=None)


def fades(xs, levels_db, times_s):
    captures = [Capture(f"c{n}", "", time_s) for n, time_s in enumerate(times_s)]
    positions = Positions([REGION], [(c, {("a", "rx"): (x, 0)}) for c, x in zip(captures, xs, strict=True)])
    return find_fades(positions, levels_db)


def test_a_passer_by_is_a_fade_and_a_walls_shadow_is_not():
    """Ten passes along a rail. On one, the station rests for 1.5 s behind somebody."""
    xs = np.tile(np.linspace(0, 100, 100), 10)
    xs[320:350] = 20
    levels_db = np.where(xs > 70, 12.0, 25.0)
    levels_db[320:350] = levels_db[645:650] = 10
    assert np.flatnonzero(fades(xs, levels_db, np.arange(1000) / 20)).tolist() == [
        *range(320, 350),
        *range(645, 650),
    ]


def test_a_narrow_shadow_is_kept_although_most_visits_turned_back_before_it():
    """Two of eight passes reach the end of the rail, which is behind a wall."""
    xs = np.concatenate([np.linspace(0, 100 if lap in (2, 5) else 88, 40) for lap in range(8)])
    assert not fades(xs, np.where(xs > 92, 12.0, 25.0), np.arange(320) / 20).any()


def test_without_times_each_capture_is_a_visit_and_a_sparse_survey_is_left_whole():
    levels_db = np.where(np.arange(40) == 7, 10.0, 25.0)
    assert np.flatnonzero(fades(np.arange(40) * 2, levels_db, [None] * 40)).tolist() == [7]
    assert not fades(np.arange(40) * 20, levels_db, [None] * 40).any()


def test_a_stock_radios_signal_shows_fades_though_either_end_may_miss_a_reading(tmp_path):
    signals_db = [{"tx": -50, "rx": -62} for _ in range(40)]
    signals_db[7], signals_db[20] = {"tx": -58, "rx": -70}, {"rx": -70}
    signals_db[3], signals_db[4], signals_db[5] = {"tx": -50}, {"rx": -62}, {}
    captures = [NewCapture(f"c{n}", measured=(None, 0), signals_db=one) for n, one in enumerate(signals_db)]
    SurveyWriter(tmp_path).add(captures)
    levels_db = best_levels_db(Survey.load(tmp_path), [capture.name for capture in captures])
    assert np.flatnonzero(fades(np.arange(40) * 2, levels_db, [None] * 40)).tolist() == [7, 20]
    assert not fades(np.arange(40) * 2, np.full(40, np.nan), [None] * 40).any()


def test_captures_that_are_left_out_are_named_and_long_runs_become_spans(capsys):
    names = [f"c{n}" for n in range(20)]
    tell_left_out("why", ["c1", "c2", *names[10:18]], names)
    tell_left_out("why not", [], names)
    assert capsys.readouterr().err == "Left out, 10 of 20 captures: why\n  c1, c2, c10 to c17\n"
