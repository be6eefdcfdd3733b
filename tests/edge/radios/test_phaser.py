"""The Phaser's driver, through the real pyadi-iio, on a simulated bench."""

import asyncio
import json
import math
import pickle
import re
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

import drawn_site
from beamvis.bundle.archive import Bundle
from beamvis.codebook import Codebook, steering_weights
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter
from beamvis_edge import cli
from beamvis_edge.agent import Agent
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.agent.steering import release_now
from beamvis_edge.config import load
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from beamvis_edge.radios import RadioError, phaser_calibration, phaser_kit
from beamvis_edge.radios.phaser import AZIMUTHS_DEG, default_codebook
from beamvis_edge.recording.recorder import Plan, record
from outside import free_port, until
from phaser_bench import BOARD_URI, PLUTO_URI, Bench
from rig import EDGE, link, strike, sure_bundle

PAIRS = [(None, beam) for beam in range(13)]
SETTINGS = (
    f"link = 'lab'\nend = 'rx'\n[radio]\ndriver = 'phaser'\nuri = '{BOARD_URI}'\npluto_uri = '{PLUTO_URI}'\n"
)


@pytest.fixture(autouse=True)
def in_own_folder_without_waits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("adi.cn0566.sleep", lambda seconds: None)
    monkeypatch.setattr(phaser_kit, "RETUNE_S", 0)
    monkeypatch.setattr(phaser_calibration, "GAIN_SETTLES_S", 0)
    monkeypatch.setattr(phaser_calibration, "READINGS", 1)
    monkeypatch.setattr(cli, "start_logging", lambda: None)
    Path("rx.toml").write_text(SETTINGS)


def calibrate(bench, left_deg=30):
    """Runs the command, with a user who moves the source when asked."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("click.prompt", lambda text, **_: bench.put_source(left_deg if "left" in text else 0))
        return CliRunner().invoke(cli.main, ["calibrate-phaser", "rx.toml"])


def open_radio():
    return load(AgentSettings, Path("rx.toml")).peers()[0].open_radio()


def steer(radio, beam):
    radio.steer(beam, radio.codebook.weights[beam])


def best_azimuth(radio):
    levels_db = radio.probe(PAIRS)
    return AZIMUTHS_DEG[np.nanargmax([levels_db[pair] for pair in PAIRS])]


@pytest.fixture
def bench():
    bench = Bench()
    assert calibrate(bench).exit_code == 0
    return bench


@pytest.mark.parametrize(
    ("seed", "side", "phase_sign"), [(1, "right", 1), (2, "left", 1), (3, "right", -1), (4, "left", -1)]
)
def test_each_beam_points_at_its_azimuth_however_the_kit_is_wired(seed, side, phase_sign):
    bench = Bench(seed, side, phase_sign)
    assert "10.3874 GHz" in calibrate(bench).output
    radio = open_radio()
    for beam, azimuth_deg in enumerate(AZIMUTHS_DEG):
        steer(radio, beam)
        assert bench.pointing_deg() == pytest.approx(azimuth_deg, abs=2.5)  # The source is 1% off 10.5 GHz.
        bench.put_source(azimuth_deg)
        assert best_azimuth(radio) == azimuth_deg
    assert np.ptp(20 * np.log10(np.abs(bench.latched * bench.errors))) < 0.5


def test_without_its_corrections_the_same_kit_points_astray(bench):
    calibration = json.loads(Path("phaser.json").read_text())
    Path("phaser.json").write_text(json.dumps(calibration | {"phases_deg": [0] * 8}))
    steer(open_radio(), 6)
    assert abs(bench.pointing_deg()) > 10


def test_its_codebook_is_the_one_that_import_codebook_computes():
    imported = steering_weights(8, 1, AZIMUTHS_DEG, spacing=0.49)
    np.testing.assert_allclose(list(default_codebook().weights.values()), imported, atol=1e-6)


@pytest.mark.parametrize(("side", "phase_sign"), [("left", 1), ("right", -1)])
def test_any_weights_give_the_pattern_that_the_convention_predicts(side, phase_sign):
    bench = Bench(5, side, phase_sign)
    calibrate(bench)
    radio, azimuths_deg = open_radio(), np.arange(-60, 61, 5)
    weights = np.array([0, 1, 0.4j, -0.7, 0.9 + 0.3j, 0.5, -1j, 0.3], np.complex64)
    radio.steer(0, weights)
    heard = []
    for azimuth_deg in azimuths_deg:
        bench.put_source(azimuth_deg)
        heard.append(10 ** (radio.signal() / 20))
    expected = np.abs(steering_weights(8, 1, azimuths_deg, spacing=0.485).conj() @ weights)
    np.testing.assert_allclose(np.divide(heard, max(heard)), expected / expected.max(), atol=0.06)


def test_a_level_is_in_db_of_full_scale_wherever_the_source_has_drifted(bench):
    radio = open_radio()
    bench.put_source(0)
    steer(radio, 6)
    expected_db = 20 * np.log10(bench.amplitude * abs(bench.errors @ bench.latched) / 2047)
    for drift_hz in (0, 15e3, 3e6, -8e6):
        bench.source_hz += drift_hz
        assert radio.signal() == pytest.approx(expected_db, abs=0.1)


def test_a_silent_source_is_a_lost_sample_and_an_overload_is_refused(bench):
    radio = open_radio()
    steer(radio, 2)
    bench.amplitude = 0
    assert all(map(math.isnan, radio.probe(PAIRS).values())) and radio.signal() is None
    bench.amplitude = 2000
    with pytest.raises(RadioError, match="lower gain_db"):
        radio.probe(PAIRS[9:])
    assert bench.pointing_deg() == pytest.approx(AZIMUTHS_DEG[2], abs=2)


def test_a_steer_during_a_probe_goes_before_its_next_pair_and_stays(bench):
    radio = open_radio()
    steer(radio, 0)
    undisturbed_db = radio.probe(PAIRS[8:11])
    steering = threading.Thread(target=steer, args=(radio, 3))
    is_steered = []

    def steer_during_first_pair():
        if not is_steered:
            steering.start()
            until(radio._turnstile.locked)
        elif len(is_steered) == 2:  # Each pair takes two buffers, so this is the second pair's first.
            steering.join(30)
        is_steered.append(not steering.is_alive())

    bench.on_capture = steer_during_first_pair
    assert radio.probe(PAIRS[8:11]) == pytest.approx(undisturbed_db, abs=0.3)
    assert is_steered == [False] * 2 + [True] * 4
    assert bench.pointing_deg() == pytest.approx(AZIMUTHS_DEG[3], abs=2)


def test_a_guards_instance_and_the_release_command_leave_the_kit_alone(bench):
    steer(open_radio(), 3)
    bench.writes.clear()
    release_now(pickle.loads(pickle.dumps(load(AgentSettings, Path("rx.toml")).peers()[0].open_radio))())
    assert "is released" in CliRunner().invoke(cli.main, ["release", "rx.toml"]).output
    assert not bench.writes


def test_a_guard_that_steps_in_for_a_frozen_and_then_killed_agent_never_opens_the_kit(bench, rig):
    # The room's receiver has 13 beams too, with even numbers. They are given the Phaser's weights.
    beams = [beam.model_copy(update={"index": 2 * beam.index}) for beam in default_codebook().beams]
    codebook, bundle = Codebook(beams=beams), Bundle.load(sure_bundle())
    site = bundle.manifest.site
    site = site.model_copy(update={"codebooks": site.codebooks | {"rx": codebook}})
    replace(bundle, manifest=bundle.manifest.model_copy(update={"site": site})).save(Path("phaser.beamvis"))
    rig.serve(link(bundle="phaser.beamvis", extra="audit_interval_s = 600"))
    rig.replay_agents(ends=["tx"])
    Path("beams.json").write_text(codebook.model_dump_json())
    settings = SETTINGS.replace("'phaser'", "'phaser_bench:OnBench'")
    Path("rx.toml").write_text(f"daemon = '{rig.address}'\ncodebook = 'beams.json'\n{settings}")
    agent = rig.start(*EDGE, "agent", "rx.toml")

    def is_leased():
        ends = rig.ask(lambda client: client.info()).links[0].ends
        return len(ends) == 2 and all(end.HasField("applied_beam") for end in ends)

    until(is_leased, 60)
    strike(agent, signal.SIGSTOP)
    until(lambda: "the agent has overrun its lease; it has been released" in agent.output())
    guards = psutil.Process(agent.pid).children()
    strike(agent)
    until(lambda: "the agent is gone; it has been released" in agent.output())
    until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in guards))
    assert set(re.findall(r"opened by (\d+)", agent.output())) == {str(agent.pid)}


def test_a_kit_that_was_restarted_is_opened_again(bench):
    radio = open_radio()
    steer(radio, 3)
    bench.is_connected = False
    with pytest.raises(RadioError, match="Broken pipe"):
        radio.probe(PAIRS)
    with pytest.raises(RadioError, match=f"opening the Pluto at {PLUTO_URI}"):
        radio.signal()
    restarted = Bench()
    assert radio.signal() and restarted.pointing_deg() == pytest.approx(AZIMUTHS_DEG[3], abs=2)


def test_it_refuses_what_it_cannot_do(bench):
    radio = open_radio()
    with pytest.raises(RadioError, match="expected 8 weights"):
        radio.steer(0, np.ones(16, np.complex64))
    with pytest.raises(RadioError, match="beam 13 has none"):
        radio.probe([(None, 13)])
    with pytest.raises(RadioError, match="only end that steers"):
        radio.probe([(2, 3)])


def test_it_does_not_start_without_a_calibration_or_its_library(monkeypatch):
    with pytest.raises(RadioError, match="calibrate-phaser"):
        open_radio()
    Path("phaser.json").write_text('{"source_hz": 10.5e9, "gains": [1, 1]}')
    with pytest.raises(RadioError, match="gains"):
        open_radio()
    monkeypatch.setitem(sys.modules, "adi", None)
    with pytest.raises(RadioError, match=r"edge,phaser"):
        open_radio()


def test_a_pickle_is_neither_read_nor_overwritten():
    Path("phase_cal_val.pkl").write_bytes(stored := pickle.dumps([0.0] * 8))
    Path("rx.toml").write_text(f"{SETTINGS}calibration = 'phase_cal_val.pkl'")
    with pytest.raises(RadioError, match="a pickle can run code"):
        open_radio()
    assert calibrate(Bench()).exit_code == 1 and Path("phase_cal_val.pkl").read_bytes() == stored


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("silent", "no source is heard"),
        ("first element dead", "element 1 hears next to nothing"),
        ("not moved", "still seems to be straight ahead"),
        ("waved about", "do not add up"),
    ],
)
def test_a_calibration_that_went_wrong_says_why_and_writes_nothing(fault, message):
    bench, random = Bench(), np.random.default_rng(0)
    if fault == "silent":
        bench.amplitude = 0
    elif fault == "first element dead":
        bench.errors[0] = 0
    elif fault == "waved about":
        bench.on_capture = lambda: bench.put_source(random.uniform(-60, 60))
    result = calibrate(bench, left_deg=0 if fault == "not moved" else 30)
    assert result.exit_code == 1 and message in result.output and not Path("phaser.json").exists()


def test_it_passes_the_check_of_drivers(bench):
    result = CliRunner().invoke(cli.main, ["check-radio", "rx.toml"])
    assert result.exit_code == 0 and result.output.endswith("Nothing failed.\n"), result.output


FPS, FRAMES = 20, 200
ARRAY_PX = (240, 255)


def source_px(frame):
    """Seen from the ceiling. The array faces up the picture, so its left is the picture's."""
    turn = 2 * np.pi * frame / FRAMES
    return round(240 + 150 * np.sin(turn)), round(100 + 25 * np.sin(3 * turn))


def azimuth_of(at_px):
    return math.degrees(math.atan2(ARRAY_PX[0] - at_px[0], ARRAY_PX[1] - at_px[1]))


def find_source(frame):
    is_source = np.abs(frame.astype(int) - drawn_site.COLOURS["tx"]).sum(axis=2) < 60
    rows, columns = np.nonzero(is_source)
    return columns.mean() + 0.5, rows.mean() + 0.5


@pytest.mark.slow
def test_record_train_and_serve_point_the_beam_at_the_source(bench, tmp_path, monkeypatch, few_inputs):
    from beamvis_convert.export.bundling import export
    from beamvis_convert.training.train import train

    size = drawn_site.WIDTH, drawn_site.HEIGHT
    video = cv2.VideoWriter("top.avi", cv2.VideoWriter.fourcc(*"MJPG"), FPS, size)
    for frame in range(FRAMES):
        video.write(drawn_site.draw([("tx", source_px(frame)), ("rx", ARRAY_PX)]))
    video.release()
    bench.azimuth_deg = lambda: azimuth_of(source_px(int(time.monotonic() * FPS)))
    address = f"127.0.0.1:{free_port()}"
    link = {"cameras": {"top": "top.avi"}, "bundle": "site.beamvis", "lease_ms": 500}
    settings = DaemonSettings.model_validate({"listen": address, "links": {"lab": link}})

    async def record_survey():
        async with background(Agent(open_radio(), "lab", address).run()):
            plan = Plan(["rx"], captures=140, rate=10, max_gap_ms=300, group_seconds=1)
            await record(settings, {"lab": tmp_path / "survey"}, plan)

    asyncio.run(record_survey())
    survey = Survey.load(tmp_path / "survey")
    assert survey.codebooks["rx"].identity == default_codebook().identity
    boxes = {
        (capture.name, "top"): {
            "tx": drawn_site.box(find_source(survey.frame(capture, "top"))),
            "rx": drawn_site.box(ARRAY_PX),
        }
        for capture in survey.captures[::6]
    }
    SurveyWriter(tmp_path / "survey").set_boxes(boxes)
    survey = Survey.load(tmp_path / "survey")
    export(train(survey, effort=0.2), survey).save(tmp_path / "site.beamvis")

    # The agent would follow the source by its own sweeps too, so only the daemon's leases are judged.
    agent, leased_deg = Agent(open_radio(), "lab", address), []
    write, obey, is_obeying = phaser_kit.Kit.write, agent._bare.steer, threading.local()

    def noting_obey(beam, weights):
        is_obeying.now = True
        obey(beam, weights)

    def noting_write(kit, shares):
        write(kit, shares)
        if getattr(is_obeying, "now", False):
            leased_deg.append((bench.pointing_deg(), bench.azimuth_deg()))

    monkeypatch.setattr(agent._bare, "steer", noting_obey)
    monkeypatch.setattr(phaser_kit.Kit, "write", noting_write)

    async def serve():
        async with Daemon(settings).running(), background(agent.run()):
            await asyncio.to_thread(until, lambda: len(leased_deg) >= 30, 90)

    asyncio.run(serve())
    pointing_deg, source_deg = np.transpose(leased_deg)
    errors_deg = np.abs(pointing_deg - source_deg)
    print(
        f"{len(errors_deg)} leases: median {np.median(errors_deg):.1f}, worst {errors_deg.max():.1f} degrees"
    )
    # A lease begins as the source crosses from one beam to the next, which is 5 degrees from either.
    assert np.mean(errors_deg < 10) >= 0.9 and np.ptp(pointing_deg) >= 70
