import json
import subprocess
import sys
from pathlib import Path

import pytest

from beamvis import BeamSelector, BeamvisError, sample
from beamvis.bundle import runtime
from outside import need


def beamvis(*arguments):
    command = [sys.executable, "-c", "from beamvis.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    library = tmp_path_factory.mktemp("delegate") / "delegate.so"
    subprocess.run(
        [need("cc"), "-shared", "-fPIC", "-o", library, Path(__file__).with_name("delegate.c")], check=True
    )
    return library


def test_check_shows_the_machine_and_each_network():
    done = beamvis("check", sample.BUNDLE)
    assert done.returncode == 0 and done.stdout.count("known answers within") == 3
    assert "processor" in done.stdout and "as at export" in done.stdout


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("refuse", "did not load"),
        ("idle", "took no part"),
        ("wrong", "computes detector-0 wrongly"),
        ("crash", "crashed"),
    ],
)
def test_a_delegate_that_fails_is_an_error(delegate, mode, message):
    done = beamvis("check", sample.BUNDLE, "--delegate", delegate, "--delegate-option", f"mode={mode}")
    assert done.returncode == 1 and message in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


def test_bench_reports_each_stage():
    figures = json.loads(beamvis("bench", sample.BUNDLE, "--seconds", "0", "--json").stdout)
    assert list(figures["ms"]) == ["checks", "stage1", "stage2", "total"] and figures["calls"] == 20
    assert {"runtime", "processor", "load_ms", "first_call_ms", "peak_memory_mb"} <= set(figures)
    assert figures["tracked_step_ms"]["mean"] > 0


def test_the_graphs_have_only_operators_that_every_accelerator_takes(selector):
    assert [network.operators().kinds for network in selector.networks.values()] == [
        ["CONV_2D"],
        ["CONV_2D"],
        ["CONV_2D"],
    ]


@pytest.mark.parametrize(
    ("present", "remedy"),
    [("", "pip install ai-edge-litert"), ("ai_edge_litert", "pip install --force-reinstall ai-edge-litert")],
)
def test_a_missing_or_broken_runtime_gives_the_command_that_mends_it(monkeypatch, present, remedy):
    monkeypatch.setattr(runtime, "find_spec", lambda name: name == present)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(BeamvisError, match=remedy):
        runtime.load_runtime()


def test_tflite_runtime_is_refused_under_numpy_2_only_if_it_fails(monkeypatch):
    def built_for_numpy_1(**_):
        raise SystemError("CreateWrapperFromBuffer returned a result with an exception set")

    monkeypatch.setitem(sys.modules, "tflite_runtime.interpreter", vendors_build := runtime.load_runtime())
    monkeypatch.setattr(runtime, "find_spec", lambda name: name == "tflite_runtime")
    monkeypatch.setattr(runtime.np, "__version__", "2.1")
    assert BeamSelector(sample.BUNDLE).cameras == ("side",)
    monkeypatch.setattr(vendors_build, "Interpreter", built_for_numpy_1)
    with pytest.raises(BeamvisError, match="pip install 'numpy<2'"):
        BeamSelector(sample.BUNDLE)
