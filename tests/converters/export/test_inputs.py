from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from beamvis_convert.export.inputs import make_inputs


def test_a_boxed_radio_is_painted_out_even_if_stage_1_finds_none_of_it(drawn_run, drawn_survey, monkeypatch):
    capture = next(capture for capture in drawn_survey.captures if capture.boxes)
    survey = replace(drawn_survey, captures=[capture])
    blind = SimpleNamespace(site=drawn_run.site, cameras=list(drawn_run.site.cameras))
    monkeypatch.setattr("beamvis_convert.export.inputs.relight", lambda frame, rng: frame)
    (whole, painted), _ = make_inputs(survey, blind, count=2, seed=0)
    boxes = [(camera, box) for camera, seen in capture.boxes.items() for box in seen.values()]
    assert boxes
    for camera, box in boxes:
        x0, y0, x1, y1 = map(round, box)
        before, after = (one.frames[camera][y0:y1, x0:x1].astype(float) for one in (whole, painted))
        assert np.abs(after - before).mean() > 20
