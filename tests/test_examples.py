import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from beamvis import sample
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.config import load
from beamvis_edge.daemon.settings import DaemonSettings
from drawn_site import draw
from outside import need, until
from rig import EDGE, strike
from room_clip import VIDEO

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_camera_loop():
    lines = run(sys.executable, EXAMPLES / "camera_loop.py", sample.BUNDLE, VIDEO).splitlines()
    assert "steer tx 12, rx 12" in lines and 3 < len(lines) < 40


def test_two_cameras(drawn_bundle, tmp_path):
    radios = [("tx", (62, 160)), ("rx", (302, 90))]
    cv2.imwrite(str(tmp_path / "front.png"), draw(radios))
    cv2.imwrite(str(tmp_path / "back.png"), draw(radios[1:], "back"))
    images = [f"{name}={tmp_path}/{name}.png" for name in ("front", "back")]
    printed = run(sys.executable, EXAMPLES / "two_cameras.py", drawn_bundle, *images)
    assert printed == "front + back -> (3, 0)\nfront -> (3, 0)\nback -> NOT_SEEN\n"


def test_tracking():
    good, moments, readings = map(
        float, re.findall(r"[\d.]+", run(sys.executable, EXAMPLES / "tracking.py"))[1:]
    )
    assert good > 0.9 * moments and readings < 5


def test_handover():
    ways = re.findall(r"on (.+), with the link at (\d+)", run(sys.executable, EXAMPLES / "handover.py"))
    assert [way for way, _ in ways] == ["60 GHz", "Wi-Fi"] * 2 + ["60 GHz"]
    assert all(int(level_db) >= 20 for _, level_db in ways), "it left, or came back, during a fade"


def test_own_detector():
    assert "tx_beam=18, rx_beam=6," in run(sys.executable, EXAMPLES / "own_detector.py")


@pytest.mark.parametrize("language", ["python", "c++"])
def test_an_access_point_joins_the_demo_and_releases_when_it_freezes(rig, language):
    command = [sys.executable, EXAMPLES / "access_point.py"]
    if language == "c++":
        need("grpc_cpp_plugin")
        run("make", "-C", EXAMPLES / "cpp", f"OUT={rig.folder}")
        command = [rig.folder / "access_point"]
    demo = rig.start(*EDGE, "demo", "--external", "tx", "--port", rig.address.split(":")[1])
    until(lambda: "free for your own agent" in demo.output())
    agent = rig.start(*command, rig.address)
    until(lambda: "dB lost" in demo.output() and len(set(re.findall(r"beam \d+", agent.output()))) > 2)
    until(lambda: rig.ask(lambda client: client.info()).links[0].tally.probes > 5)
    strike(demo, signal.SIGSTOP)
    until(lambda: re.findall(r"beam|sweeping", agent.output())[-1] == "sweeping")


def test_the_settings_to_copy_are_valid(tmp_path):
    shutil.copy(sample.BUNDLE, tmp_path / "site.beamvis")
    assert "in order" in run(
        *EDGE, "serve", shutil.copy(EXAMPLES / "settings/daemon.toml", tmp_path), "--check"
    )
    assert (
        load(AgentSettings, EXAMPLES / "settings/agent.toml").peers()[0].open_radio().options.interface
        == "wlan0"
    )


def test_the_rehearsals_settings_are_valid():
    assert (
        load(DaemonSettings, EXAMPLES / "rehearsal/daemon.toml").links["lab"].cameras["ceiling"].kind
        == "file"
    )
    for end in ("tx", "rx"):
        assert f"The {end} radio sweeps" in run(*EDGE, "release", EXAMPLES / f"rehearsal/{end}.toml")
