import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import drawn_site
import fake_camera
from beamvis import BeamSelector, sample
from beamvis.images import read_image
from beamvis.survey import Survey

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("repeatable")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, as would its children
IN_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ


def worker_for(test):
    """One worker has all that needs the drawn run, so that it is trained once."""
    if "drawn_run" in test.fixturenames:
        return "training"
    if test.path.parent.name == "pages":
        return "pages"
    computes = {"sdk", "converters"} & {*test.path.parts[-3:-1]} or "few_inputs" in test.fixturenames
    return "computing" if computes else "serving"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two workers train and compute, in the time that the others spend waiting for cameras and leases."""
    for test in items if IN_PARALLEL else ():
        test.add_marker(pytest.mark.xdist_group(worker_for(test)))


def pytest_runtest_setup(item):
    if IN_PARALLEL and worker_for(item) in ("training", "computing"):
        os.nice(19)


@pytest.fixture(scope="session")
def selector():
    """The shipped bundle."""
    return BeamSelector(sample.BUNDLE)


@pytest.fixture
def frame():
    return read_image(sample.FRAME)


@pytest.fixture(scope="session")
def room():
    """The survey that the shipped bundle was trained on."""
    return Survey.load(Path(__file__).parents[1] / "examples/room")


@pytest.fixture(scope="session")
def drawn_survey(tmp_path_factory):
    """Two cameras, and boxes on a third of the captures."""
    return Survey.load(drawn_site.write_survey(tmp_path_factory.mktemp("drawn"), count=90, boxed=30))


@pytest.fixture(scope="session")
def drawn_run(drawn_survey):
    from beamvis_convert.training.train import train

    return train(drawn_survey, ["front", "back"], effort=0.3)


@pytest.fixture(scope="session")
def drawn_bundle(drawn_run, drawn_survey, tmp_path_factory):
    from beamvis_convert.export.bundling import export

    export(drawn_run, drawn_survey).save(path := tmp_path_factory.mktemp("bundle") / "drawn.beamvis")
    return path


@pytest.fixture
def few_inputs(monkeypatch):
    """A quicker export, for tests that are not about its figures."""
    monkeypatch.setattr("beamvis_convert.export.bundling.CALIBRATION_INPUTS", 60)
    monkeypatch.setattr("beamvis_convert.export.bundling.PARITY_INPUTS", 100)


@pytest.fixture
def rig(tmp_path):
    from rig import Rig  # the SDK's tests also run where gRPC is not installed

    yield (rig := Rig(tmp_path))
    rig.close()


@pytest.fixture
def camera():
    with fake_camera.serving() as server:
        yield server
