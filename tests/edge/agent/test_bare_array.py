"""Arrays that only probe: their agent sweeps for them, and keeps their link alive."""

import asyncio
import threading
from unittest.mock import patch

import numpy as np
import pytest

from beamvis import sample
from beamvis.survey import Survey
from beamvis.survey.columns import HEADING_COLUMNS
from beamvis.survey.signals import read_by_end
from beamvis_edge.agent import Agent, bare_array
from beamvis_edge.agent.bare_array import BareArray, only_probes
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from beamvis_edge.radios import Radio
from beamvis_edge.radios.replay import ReplayRadio
from beamvis_edge.recording.recorder import Plan, record
from outside import free_port, until
from room_clip import CLIP, VIDEO
from true_map import PAIRS, best_pair, snrs_db

HERE, THERE = (2.0, 4.0), (5.0, 4.0)


class Array(Radio):
    measures = ("probe",)
    beams = range(32)
    sweeps_by_itself = False

    def __init__(self):
        super().__init__()
        self.at, self.beam, self.probed = HERE, None, []

    def steer(self, beam, weights):
        self.beam = beam

    def release(self):
        self.beam = None

    def probe(self, pairs):
        self.probed += pairs
        levels_db = snrs_db(self.at)
        return {pair: levels_db.item(PAIRS.index(pair)) for pair in pairs}


@pytest.fixture
def bare(monkeypatch):
    monkeypatch.setattr(bare_array, "SEARCH_S", 60)
    bare = BareArray(Array())
    bare.peer_beams = range(9)
    return bare


def await_rounds(bare):
    """Wait until the thread that keeps the link alive has been through a whole round."""
    with patch.object(bare._wake, "wait", wraps=bare._wake.wait) as pause:
        until(lambda: pause.call_count >= 2)


def test_only_a_driver_that_reports_no_sweep_of_any_kind_is_swept_for():
    assert only_probes(Array()) and not only_probes(ReplayRadio(ReplayRadio.Options(survey=CLIP), "tx"))


def test_a_radio_that_sweeps_by_itself_is_never_steered_without_a_lease(bare):
    bare._driver.sweeps_by_itself = True
    earlier_threads = set(threading.enumerate())
    with bare:
        bare.release()
        bare.sweep()
        until(lambda: set(threading.enumerate()) <= earlier_threads)  # Nothing is left that could steer it.
    assert bare._driver.beam is None


def test_a_sweep_from_a_known_pair_costs_about_the_beams_of_both_ends(bare):
    assert len(bare.sweep()) == len(PAIRS) and bare.pair == best_pair(HERE)
    assert len(bare.sweep()) == 32 + 9 - 1
    bare._driver.at, bare.decided = THERE, (0, 0)
    assert (0, 0) in (swept := bare.sweep()) and len(swept) < 130 and bare.pair == best_pair(THERE)


def test_a_sweep_ends_with_its_budget(bare, monkeypatch):
    monkeypatch.setattr(bare_array.time, "monotonic", lambda: len(bare._driver.probed) / 100)
    assert len(bare.sweep(budget_s=0.3)) == 32


def test_without_a_lease_it_follows_the_station_and_with_one_it_obeys(bare):
    driver = bare._driver
    with bare:
        bare.release()
        until(lambda: driver.beam == best_pair(HERE)[0])
        driver.at = THERE
        until(lambda: driver.beam == best_pair(THERE)[0])
        bare.steer(3, None)
        await_rounds(bare)
        assert driver.beam == 3


def test_it_keeps_the_radios_rate_limit(bare):
    bare.min_interval_s = 60
    with bare:
        bare.release()
        until(lambda: bare.pair)
        await_rounds(bare)
        assert bare._driver.beam is None


class Robot(ReplayRadio):
    def heading(self):
        return -90


def bare_radios():
    tx, rx = (Robot(Robot.Options(survey=CLIP, measures=["probe"]), end) for end in ("tx", "rx"))
    rx.measures = ["heading"]
    return tx, rx


def test_it_records_a_survey_with_the_stations_heading(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    settings = DaemonSettings.model_validate(
        {"listen": address, "links": {"lab": {"cameras": {"side": str(VIDEO)}}}}
    )

    async def main():
        async with background(*(Agent(radio, "lab", address).run() for radio in bare_radios())):
            await record(
                settings, {"lab": tmp_path}, Plan(["tx", "rx"], 5, rate=4, max_gap_ms=2000, group_seconds=9)
            )

    asyncio.run(main())
    survey = Survey.load(tmp_path)
    assert survey.sweeps.has_snr and len(survey.sweeps.pairs) == 169
    np.testing.assert_equal(read_by_end(survey, HEADING_COLUMNS, [survey.captures[-1].name]), [(np.nan, 270)])


def test_it_is_audited_and_its_probes_can_have_their_weights():
    link = {
        "bundle": sample.BUNDLE,
        "cameras": {"side": str(VIDEO)},
        "lease_ms": 500,
        "audit_interval_s": 0.2,
    }
    daemon = Daemon(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": link}}))
    radios = bare_radios()

    async def main():
        async with (
            daemon.running(),
            background(*(Agent(r, "lab", daemon.server.address).run() for r in radios)),
        ):
            await asyncio.to_thread(
                until, lambda: daemon.links["lab"].controller.monitor.events["good_audit"] > 2
            )

    asyncio.run(main())
    np.testing.assert_equal(radios[0].weights_of((18, 6)), Survey.load(CLIP).codebooks["tx"].weights[18])
