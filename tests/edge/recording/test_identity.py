"""`learn` stores a capture only if the station in view is the one that was measured."""

import asyncio
import time
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.learner import learning
from simulation import HERE, PROBING, STOCK, Simulation
from true_map import PAIRS, snrs_db

ELSEWHERE, UNSURVEYED = (5.4, 3.6), (3.0, 7.4)


@pytest.fixture
def learn(tmp_path, monkeypatch):
    """Runs a link for 8 s, and gives the place that each capture shows, and its loss there in dB."""
    at_once = SimpleNamespace(submit=lambda work, *arguments: work(*arguments), shutdown=lambda: None)
    monkeypatch.setattr("beamvis_edge.recording.learner.ThreadPoolExecutor", lambda *_: nullcontext(at_once))

    def run(measures, place, shown, learn_settings=(), **options):
        settings = {"learn": {"survey": tmp_path, **dict(learn_settings)}, "audit_interval_s": 1.0}
        simulation = Simulation(measures, [place], fps=10, **settings, **options)
        simulation.shown = lambda time_s: [shown(time_s)]
        captures = []

        def add(folder, frames, reading, group, time_s, headings_deg):
            at = shown(time.monotonic())
            loss_db = snrs_db(at).max() - snrs_db(at)[PAIRS.index(reading.pair)]
            captures.append(SimpleNamespace(at=at, loss_db=loss_db))

        async def keep_learning():
            async with learning([simulation.link]):
                await asyncio.Future()

        monkeypatch.setattr(RecordingFolder, "add", add)
        simulation.run(8, keep_learning())
        return captures

    return run


@pytest.mark.parametrize("measures", [PROBING, STOCK])
@pytest.mark.parametrize("look_alike", [ELSEWHERE, UNSURVEYED])
def test_nothing_is_stored_once_a_look_alike_is_all_that_shows(learn, measures, look_alike):
    captures = learn(measures, lambda _: HERE, shown=lambda time_s: HERE if time_s < 4 else look_alike)
    assert {capture.at for capture in captures} == {HERE}


def test_a_look_alike_that_takes_the_stations_very_place_is_not_stored(learn):
    captures = learn(PROBING, lambda time_s: HERE if time_s < 4 else ELSEWHERE, shown=lambda _: HERE)
    assert captures and max(capture.loss_db for capture in captures) < 1


@pytest.mark.parametrize("measures", [PROBING, STOCK])
def test_a_station_that_walks_out_of_the_survey_is_learned_there(learn, measures):
    def place(time_s):
        return HERE[0], float(np.interp(time_s, [3, 5], [HERE[1], UNSURVEYED[1]]))

    captures = learn(measures, place, shown=place)
    assert sum(capture.at == UNSURVEYED for capture in captures) >= 2


def test_a_station_that_has_turned_is_not_taken_for_a_look_alike(learn):
    turned = {"alter": lambda _, at: snrs_db(at, heading_deg=30), "kind": "turned"}
    assert learn(PROBING, lambda _: HERE, shown=lambda _: HERE, **turned)


@pytest.mark.parametrize("measures", [PROBING, STOCK])
def test_a_changed_room_is_learned_only_if_the_user_vouches_for_the_station(learn, measures):
    changed = {"shown": lambda _: HERE, "alter": lambda *_: snrs_db(ELSEWHERE)}
    assert not learn(measures, lambda _: HERE, **changed)
    assert len(learn(measures, lambda _: HERE, learn_settings={"check_station": False}, **changed)) >= 4
