import json
import re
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
from releases import FOLDER, RELEASES
from rig import EDGE, strike

ROOT = Path(__file__).parents[2]


def test_a_recorded_survey_opens_whole_and_is_continued_past_a_crash(tmp_path):
    folder = shutil.copytree(FOLDER / "0.1.0/recorded", tmp_path / "survey")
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


@pytest.mark.parametrize("release", RELEASES)
def test_a_daemons_settings_keep_every_value(release):
    assert (
        load(DaemonSettings, FOLDER / release / "settings/daemon.toml").links["lab"].cameras["side"].fps == 30
    )
    lab = load(DaemonSettings, FOLDER / release / "settings/every-key.toml").links["lab"]
    assert (lab.set_lease_s, lab.mode, lab.delegate_options) == (0.2, "shadow", {"cache": "on"})
    assert [camera.kind for camera in lab.cameras.values()] == ["device", "picamera2", "rtsp", "http"]


def test_the_keys_that_the_second_release_added_keep_their_values():
    folder = FOLDER / "0.2.0/settings"
    daemon = load(DaemonSettings, folder / "every-key.toml")
    lab = daemon.links["lab"]
    assert (daemon.health, lab.learn.survey, lab.learn.max_mb) == ("127.0.0.1:50052", folder / "learned", 50)
    usb, pi, _, http = lab.cameras.values()
    assert (usb.delay_ms, pi.sensor_mode, http.reconnect_s) == (80, "1640x1232", 20)
    peers = load(AgentSettings, folder / "peers.toml").peers()
    assert [(peer.link, peer.options.peer, peer.options.sector_type) for peer in peers] == [
        ("desk", "02:00:00:00:00:01", "rx"),
        ("door", "02:00:00:00:00:02", "rx"),
    ]


def test_settings_find_their_certificates_and_secrets(tmp_path, monkeypatch):
    """The keys are made here, since none belongs in a repository."""
    need("openssl")
    folder = shutil.copytree(FOLDER / "0.2.0/settings", tmp_path / "settings")
    subprocess.run([ROOT / "deploy/make-certificates.sh", "192.0.2.10", "lab/tx"], cwd=folder, check=True)
    (folder / "password.txt").write_text("of the radio\n")
    monkeypatch.setenv("CAMERA_PASSWORD", "of the camera")

    daemon, agent = (
        load(DaemonSettings, folder / "tls-daemon.toml"),
        load(AgentSettings, folder / "tls-agent.toml"),
    )
    assert (daemon.tls.key, agent.tls.key) == (folder / "daemon.key", folder / "lab-tx.key")
    camera = daemon.links["lab"].cameras["https"]
    router, replay = (peer.options for peer in agent.peers())
    assert [one.password.get_secret_value() for one in (camera, router)] == ["of the camera", "of the radio"]
    assert camera.authority == router.authority == folder / "authority.pem" and replay.air == folder / "air"


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("agent", "peer", "02:00:00:00:00:01"), ("mikrotik", "min_interval_s", 30), ("replay", "fps", 10)],
)
@pytest.mark.parametrize("release", RELEASES)
def test_an_agents_settings_open_their_radio(release, name, option, value):
    radio = load(AgentSettings, FOLDER / release / f"settings/{name}.toml").peers()[0].open_radio()
    assert getattr(radio.options, option) == value


@pytest.mark.parametrize(
    ("release", "language"),
    [
        ("0.1.0", "python"),
        ("0.1.0", "c++"),
        ("0.2.0", "python"),
        pytest.param("0.2.0", "c++", marks=pytest.mark.slow),
    ],
)
def test_an_example_agent_is_steered_by_todays_daemon_and_releases_when_it_freezes(rig, release, language):
    """The Python one holds the library's names, and the C++ one the protocol. Both join the demo."""
    command = [sys.executable, FOLDER / release / "examples/access_point.py"]
    if language == "c++":
        need("grpc_cpp_plugin")
        subprocess.run(["make", "-C", FOLDER / release / "examples/cpp", f"OUT={rig.folder}"], check=True)
        command = [rig.folder / "access_point"]
    daemon = rig.start(*EDGE, "demo", "--external", "tx", "--port", rig.address.split(":")[1])
    until(lambda: "free for your own agent" in daemon.output())
    agent = rig.start(*command, rig.address)
    until(lambda: len(set(re.findall(r"beam \d+", agent.output()))) > 2)
    strike(daemon, signal.SIGSTOP)
    until(lambda: re.findall(r"beam|sweeping", agent.output())[-1] == "sweeping")
