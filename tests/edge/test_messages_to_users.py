"""What `beamvis-edge` prints names the cause, and keeps a user's text within its line."""

import subprocess

import pytest
from click.testing import CliRunner

from beamvis_edge.cli import main
from outside import until
from rig import EDGE


@pytest.mark.parametrize("command", ["gain", "watch"])
def test_a_path_is_not_looked_up_as_a_host(monkeypatch, command):
    monkeypatch.setattr("beamvis_edge.client.Client", None)
    result = CliRunner().invoke(main, [command, "site/daemon.toml"])
    assert result.exit_code == 1 and "'site/daemon.toml' is not an address" in result.output


@pytest.mark.parametrize(
    "ageing",
    ["import google.protobuf.runtime_version as v; v.MAJOR = 4", "import grpc; grpc.__version__ = '1.0.0'"],
)
def test_an_old_protobuf_or_grpcio_is_named(ageing):
    result = subprocess.run(
        [*EDGE[:2], f"{ageing}; {EDGE[2]}", "agent", "a.toml"], capture_output=True, text=True
    )
    assert result.returncode == 1 and "--upgrade protobuf grpcio" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_line_break_in_a_name_does_not_split_a_log_line(rig, camera):
    recorder = rig.serve(f'[links.lab]\ncameras."a\\nb" = {camera.table}\n', ("record", "-o", "survey"))
    until(lambda: " is up" in recorder.output())
    assert r"camera lab/a\nb is up" in recorder.output() and "a\nb" not in recorder.output()
