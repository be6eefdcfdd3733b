"""`beamvis-edge init`."""

import stat
from pathlib import Path

import pytest
from click.testing import CliRunner

from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.cli import main
from beamvis_edge.config import load
from beamvis_edge.daemon.settings import DaemonSettings

WIL6210 = "wil6210 interface=wlan0 peer=02:00:00:00:00:01"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("beamvis_edge.cli.start_logging", lambda: None)


def init(*arguments):
    return CliRunner().invoke(main, ["init", *arguments], catch_exceptions=False)


def test_it_writes_private_settings_that_load_and_keeps_text_as_it_was_typed(monkeypatch):
    password = '12\\"#]'
    done = init(
        *("--camera", "/dev/video0 width=1280 height=720 fps=7.5"),
        *("--camera", f"rtsp://192.0.2.1/a?b=c name=door username=007 'password={password}'"),
        *("--rx", "mikrotik host=192.0.2.2 username=admin password.env=ROUTER"),
    )
    monkeypatch.setenv("ROUTER", "secret")  # Only the agent's machine needs it.
    assert done.stdout.endswith("beamvis-edge record daemon.toml -o survey --end rx\n")
    first, door = map(load(DaemonSettings, Path("daemon.toml")).links["lab"].cameras.get, ("camera1", "door"))
    assert (first.width, first.fps, door.username) == (1280, 7.5, "007")
    assert door.password.get_secret_value() == password
    assert load(AgentSettings, Path("rx.toml")).radio[1].password.get_secret_value() == "secret"
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()} == {0o600}
    assert "secret" not in Path("rx.toml").read_text()


def test_agents_on_other_machines_get_certificates():
    done = init("--camera", "0", "--tx", WIL6210, "--rx", WIL6210, "--host", "192.0.2.10")
    assert "make-certificates.sh 192.0.2.10 lab/tx lab/rx" in done.stdout
    assert 'certificate = "lab-tx.pem"' in Path("tx.toml").read_text()
    assert 'listen = "192.0.2.10:50051"' in Path("daemon.toml").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--camera", "0"], "--tx, --rx or both"),
        (["--camera", "0", "--tx", "wil6210 interface=wlan0"], "peer"),
        (["--camera", "0 width 640", "--tx", WIL6210], "KEY=VALUE"),
        (["--camera", "missing.mp4", "--tx", WIL6210], "expected rtsp://"),
        (["--camera", "0", "--tx", ""], "expected a driver"),
        (["--camera", "0", "--tx", "password=secret"], "expected a driver first"),
        (["--camera", "0", "--tx", WIL6210, "--host", "192.0.2.1:80"], "with no port"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, cause):
    done = init(*arguments)
    assert done.exit_code and cause in done.output and not list(Path().iterdir())


def test_it_replaces_nothing():
    Path("tx.toml").write_text("mine")
    assert "tx.toml exists" in init("--camera", "0", "--tx", WIL6210).output
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
