import asyncio

import pytest

from beamvis_edge.v1 import beam_service_pb2 as pb
from simulation import HERE, Simulation


def paced(fps, inference_s, **settings):
    simulation = Simulation(fps=fps, **settings)
    simulation.inference_s = inference_s
    return simulation


@pytest.mark.parametrize(
    ("fps", "inference_s", "lease_s"),
    [(30, 0.001, 0.15), (5, 0.001, 0.5), (30, 0.18, 0.66), (2, 0.1, 1), (1.3, 0.001, 1)],
)
def test_the_default_lease_fits_the_camera_and_the_model(fps, inference_s, lease_s):
    simulation = paced(fps, inference_s).run(6)
    assert simulation.radios.between("steered", 3).all()
    assert simulation.link.lease.lease_s == pytest.approx(lease_s, abs=0.01)


@pytest.mark.parametrize(
    ("fps", "inference_s", "settings", "remedy"),
    [
        (30, 0.7, {}, "a quicker bundle"),
        (1, 0.001, {}, "a higher frame rate"),
        (5, 0.001, {"lease_ms": 150}, "set lease_ms to 501"),
    ],
)
def test_a_link_too_slow_for_its_lease_is_not_steered_and_says_why_once(
    caplog, fps, inference_s, settings, remedy
):
    radios = paced(fps, inference_s, **settings).run(8).radios
    assert not radios.between("steered", 4).any() and set(radios.between("reason", 4)) == {pb.REASON_TOO_SLOW}
    assert len(caplog.records) == 1 and remedy in caplog.text


def test_links_that_share_their_frames_allow_for_each_others_turns():
    simulation = Simulation(places=[lambda _: HERE] * 8).run(0.5)
    assert simulation.link.lease.lease_s == pytest.approx(0.265, abs=0.01)


def test_one_quick_prediction_does_not_put_a_model_on_the_event_loop():
    async def slow_down():
        await asyncio.sleep(0.05)
        simulation.inference_s = 0.1

    simulation = paced(30, 0.0005)
    assert not any(simulation.run(3, slow_down()).on_loop)


def test_a_quick_model_leaves_the_event_loop_when_it_slows_down():
    async def slow_down():
        await asyncio.sleep(1)
        assert simulation.on_loop[-1]
        simulation.inference_s, simulation.on_loop = 0.1, []

    simulation = paced(30, 0.0005)
    assert simulation.run(3, slow_down()).on_loop.count(True) == 1


@pytest.mark.parametrize("inference_s", [0.0005, 0.05])
def test_an_error_in_the_model_ends_its_links_lease_and_nothing_else(caplog, inference_s):
    def answer(time_s):
        if 1 < time_s < 2:
            raise RuntimeError("the accelerator is gone")
        return [HERE]

    simulation = paced(30, inference_s)
    simulation.shown = answer
    radios = simulation.run(3).radios
    assert (
        set(radios.between("reason", 1.2, 1.9)) == {pb.REASON_MODEL_FAILED} and radios.history["steered"][-1]
    )
    assert len(caplog.records) == 1 and "RuntimeError: the accelerator is gone" in caplog.text


def test_a_model_that_hangs_is_named_in_the_log(caplog):
    async def hang():
        await asyncio.sleep(1)
        simulation.inference_s = 999

    simulation = paced(30, 0.05)
    assert simulation.run(5, hang()).radios.history["reason"][-1] == pb.REASON_TOO_SLOW
    assert len(caplog.records) == 1 and "or hangs" in caplog.text
