import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from beamvis.survey import Survey
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.config import load
from beamvis_edge.daemon.policy.readings import SweepReading
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.recording.folder import RecordingFolder
from outside import need, until
from rig import link, strike

RELEASED = Path(__file__).with_name("0.1.0")


def test_a_recorded_survey_opens_whole_and_is_continued_past_a_crash(tmp_path):
    folder = shutil.copytree(RELEASED / "recorded", tmp_path / "survey")
    before = Survey.load(folder)
    assert [(c.group, before.frame(c, "side").shape) for c in before.captures] == [
        ("from-c00000", (150, 200, 3))
    ] * 3
    assert before.sweeps.values["c00000"][:2].tolist() == [7.06, 6.59] and len(before.sweeps.pairs) == 169
    assert before.captures[0].time_s == 1798748451.617 and before.codebooks["tx"].weights[24].shape == (12,)

    sweeps = folder / "sweeps.csv"
    (folder / ".unfinished").write_text(
        json.dumps({"sweeps.csv": [sweeps.stat().st_size, "c00003,0,0,7.5\n"]})
    )
    sweeps.write_text(sweeps.read_text() + "c00003,0,")
    with RecordingFolder(folder) as recording:
        recording.add(
            {"side": before.frame(before.captures[0], "side")}, SweepReading({(0, 2): 5.0}), "new", 9.0
        )
    after = Survey.load(folder)
    assert after.captures[:3] == before.captures and after.sweeps.values["c00003"][1] == 5


def test_a_daemons_settings_keep_every_value():
    assert load(DaemonSettings, RELEASED / "settings/daemon.toml").links["lab"].cameras["side"].fps == 30
    lab = load(DaemonSettings, RELEASED / "settings/every-key.toml").links["lab"]
    assert (lab.set_lease_s, lab.mode, lab.delegate_options) == (0.2, "shadow", {"cache": "on"})
    assert [camera.kind for camera in lab.cameras.values()] == ["device", "picamera2", "rtsp", "http"]


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("agent", "peer", "02:00:00:00:00:01"), ("mikrotik", "min_interval_s", 30), ("replay", "fps", 10)],
)
def test_an_agents_settings_open_their_radio(name, option, value):
    radio = load(AgentSettings, RELEASED / f"settings/{name}.toml").peers()[0].open_radio()
    assert getattr(radio.options, option) == value


@pytest.mark.parametrize("language", ["python", "c++"])
def test_an_example_agent_is_steered_by_todays_daemon_and_releases_when_it_freezes(rig, language):
    """The Python one holds the library's names, and the C++ one the protocol."""
    command = [sys.executable, RELEASED / "examples/access_point.py"]
    if language == "c++":
        need("grpc_cpp_plugin")
        subprocess.run(["make", "-C", RELEASED / "examples/cpp", f"OUT={rig.folder}"], check=True)
        command = [rig.folder / "access_point"]
    daemon = rig.serve(link("demo"))
    rig.agent("rx", "demo")
    agent = rig.start(*command, rig.address)
    until(lambda: "beam 12" in agent.output() and "beam 18" in agent.output())
    strike(daemon, signal.SIGSTOP)
    until(lambda: agent.output().endswith("sweeping\n"))
