"""The tracker in service: whole links in simulated time."""

import math

import numpy as np
import pytest

from beamvis import BeamTracker
from beamvis_edge.v1 import beam_service_pb2 as pb
from simulation import HERE, PROBING, STOCK, Simulation
from true_map import snrs_db

IN_THE_WAY = np.array([3.1, 2.6])


def to_and_fro(time_s):
    return 3.4 + 1.5 * math.sin(time_s * 0.7), 4.5


def blocked_from_2_to_2_6(time_s, at):
    return snrs_db(at, people=[IN_THE_WAY] * (2 <= time_s < 2.6))


def with_probes(simulation, **pace):
    """Sets how its radio answers them, after a second in which it did so promptly."""
    return simulation.at(1, lambda: vars(simulation.radios).update(pace))


def test_a_probed_link_is_steered_round_a_person_and_back():
    radios = Simulation(PROBING, alter=blocked_from_2_to_2_6).run(4).radios
    assert snrs_db(HERE).max() - blocked_from_2_to_2_6(2, HERE).max() > 5
    assert radios.between("steered", 1).all()
    for start_s, end_s in ((1, 1.98), (2.06, 2.58), (2.66, 4)):
        assert radios.between("loss_db", start_s, end_s).max() < 1
    assert radios.link.tally.probes == len(radios.probes) and radios.link.tally.sweeps["decline"] == 0


@pytest.mark.parametrize("kind", ["paths", "logits"])
@pytest.mark.parametrize("measures", [STOCK, (*STOCK, "sweep")], ids="+".join)
def test_a_stock_link_is_left_alone_while_it_is_blocked(measures, kind):
    radios = Simulation(measures, alter=blocked_from_2_to_2_6, kind=kind).run(5).radios
    assert not radios.between("steered", 2.12, 2.58).any()
    assert radios.between("steered", 3).mean() > 0.95 and radios.between("loss_db", 2.12).max() < 1
    assert not radios.link.controller.monitor.events["fallback"]


@pytest.mark.parametrize(
    ("delay", "is_right"),
    [({"delay_ms": 300}, True), ({"site": {"delays_ms": {"top": 300}}}, True), ({}, False)],
    ids=["set", "found by training", "unknown"],
)
def test_a_radio_that_measures_nothing_is_steered_ahead_of_a_late_camera(delay, is_right):
    radios = Simulation(places=[to_and_fro], late_s=0.3, **delay).run(6).radios
    assert radios.between("steered", 1).all()
    assert (np.mean(radios.between("loss_db", 1) <= 1) > 0.95) == is_right


@pytest.mark.parametrize("kind", ["paths", "logits"])
@pytest.mark.parametrize(
    "pace",
    [{"probe_s": 0.06}, {"probe_s": 0.4}, {"probe_s": 1e9}, {"probe_s": None}, {"answer_s": 0.4}],
    ids=["slow", "very slow", "never returns", "fails", "held up on the way"],
)
def test_a_probe_that_goes_wrong_leaves_the_link_on_the_cameras_beam(pace, kind):
    simulation = Simulation(PROBING, [to_and_fro], kind=kind)
    radios = simulation.run(6, with_probes(simulation, **pace)).radios
    assert radios.between("steered", 1).mean() > 0.9
    assert np.mean(radios.between("loss_db", 1) <= 1) > 0.95


def test_a_reading_counts_for_when_it_was_taken():
    """The fade is over when word of it comes, so it must not move the beam."""
    simulation = Simulation(("probe",), alter=lambda t, at: snrs_db(at, people=[IN_THE_WAY] * (1 < t < 1.3)))
    radios = simulation.run(3, with_probes(simulation, answer_s=0.4)).radios
    assert radios.between("steered", 1).all() and radios.between("loss_db", 1.35).max() < 1


def test_all_the_rounds_of_a_prompt_exchange_are_one_moment_to_the_tracker(monkeypatch):
    heard_s, hear = [], BeamTracker.hear

    def noting(tracker, readings, now_s, *, swept=False):
        heard_s.append(now_s)
        hear(tracker, readings, now_s, swept=swept)

    monkeypatch.setattr(BeamTracker, "hear", noting)
    simulation = Simulation(PROBING, alter=blocked_from_2_to_2_6)
    simulation.run(3, with_probes(simulation, probe_s=0.012))
    gaps_s = np.diff([time_s for time_s in heard_s if time_s > 1.5])
    assert gaps_s.min() == 0 and gaps_s[gaps_s > 0].min() > 0.04  # Frames are 0.05 s apart.


def test_a_probe_extends_no_lease():
    simulation = Simulation(PROBING)
    stop = simulation.at(2.01, lambda: setattr(simulation, "is_filming", False))
    radios = simulation.run(3, with_probes(simulation, probe_s=0.12), stop).radios
    assert radios.between("steered", 1.5, 2.1).all() and not radios.between("steered", 2.18).any()
    assert radios.history["reason"][-1] == pb.REASON_NO_FRAME


def test_a_station_that_stays_hidden_is_left_to_the_radios():
    simulation = Simulation(PROBING)
    simulation.shown = lambda time_s: [HERE] * (time_s < 2)
    radios = simulation.run(8).radios
    assert radios.between("steered", 1, 2.6).all() and not radios.between("steered", 3.8).any()
    assert radios.history["reason"][-1] == pb.REASON_NOT_SEEN and radios.link.tally.sweeps["decline"] == 0


@pytest.mark.parametrize("measures", [PROBING, STOCK], ids=["probing", "stock"])
def test_identical_stations_each_get_their_own_beam_from_one_search(measures):
    simulation = Simulation(measures, [lambda t, x=x: (x + 0.1 * t, 5.0) for x in (1.6, 3.2, 4.8)]).run(5)
    assert len(simulation.on_loop) <= 5 * simulation.fps
    for radios in simulation.all_radios:
        assert radios.between("steered", 2).mean() > 0.9 and radios.between("loss_db").max() < 3


def test_a_bundle_from_a_survey_in_which_the_station_turned_steers_once_probes_show_its_heading():
    turned = {"kind": "headings", "alter": lambda time_s, at: snrs_db(at, heading_deg=25)}
    radios = Simulation(PROBING, **turned).run(3).radios
    assert radios.between("steered", 1).all() and radios.between("loss_db", 1).max() < 1
    assert not Simulation(**turned).run(1).radios.between("steered").any()


def test_an_error_in_stage_2_ends_the_lease_and_nothing_else(caplog):
    def fail(findings):
        raise RuntimeError("the accelerator is gone")

    simulation = Simulation(PROBING)
    jobs = [
        simulation.at(1, lambda: setattr(simulation.link.model.selector, "expect", fail)),
        simulation.at(2, lambda: delattr(simulation.link.model.selector, "expect")),
    ]
    radios = simulation.run(3, *jobs).radios
    assert set(radios.between("reason", 1.1, 2)) == {pb.REASON_MODEL_FAILED} and radios.history["steered"][-1]
    assert len(caplog.records) == 1


def test_a_new_bundle_takes_over_without_a_gap():
    def reload():
        simulation.search.change_model(simulation.link.model)
        simulation.link.take_up_model()

    simulation = Simulation(("probe", "signal"))
    assert simulation.run(2, simulation.at(1.001, reload)).radios.between("steered", 0.5).all()


def scales_at(simulation, time_s, **scales_db):
    return simulation.at(time_s, lambda: simulation.radios.scales_db.update(scales_db))


def test_a_signal_that_starts_late_on_another_scale_disturbs_nothing():
    simulation = Simulation(STOCK, scales_db={"tx": None})
    radios = simulation.run(5, scales_at(simulation, 1, tx=0)).radios
    assert radios.between("steered", 1).mean() > 0.95


def test_when_one_ends_signal_stops_the_other_still_shows_a_fade():
    simulation = Simulation(STOCK, alter=blocked_from_2_to_2_6, audit_interval_s=60, scales_db={"tx": 0})
    radios = simulation.run(2.6, scales_at(simulation, 0.7, tx=None)).radios
    assert radios.between("steered", 1, 1.98).all() and not radios.between("steered", 2.12, 2.55).any()


def test_a_radio_with_only_a_signal_is_steered_again_after_a_long_blockage():
    def cupboard(time_s, at):
        return snrs_db(at, people=[IN_THE_WAY] * (2 < time_s < 8))

    radios = Simulation(["signal"], alter=cupboard).run(11).radios
    assert radios.between("loss_db", 2.2).max() < 3 and radios.between("steered", 9.5).mean() > 0.9


def test_a_heading_from_the_stations_agent_steers_radios_that_measure_nothing():
    simulation = Simulation(kind="headings", alter=lambda time_s, at: snrs_db(at, 10 * time_s))
    tell = simulation.at(0, lambda: setattr(simulation.radios, "heading_deg", lambda time_s: 10 * time_s))
    radios = simulation.run(3, tell).radios
    assert radios.between("steered", 0.5).all() and np.mean(radios.between("loss_db", 0.5) <= 1) > 0.95


@pytest.mark.parametrize("from_s", [0, 2])
@pytest.mark.parametrize("fault", ["one level", "the level in use"])
def test_probes_that_ignore_the_beams_are_found_out_and_do_no_harm(fault, from_s, caplog):
    def misprobe(pair, snr_db):
        radios = simulation.radios
        return (
            20.0 if fault == "one level" else radios._levels_db(radios._lock("tx"), radios._lock("rx")).max()
        )

    simulation = Simulation(("probe", "choice"), [to_and_fro], fps=10)
    radios = simulation.run(
        11, simulation.at(from_s, lambda: setattr(simulation.radios, "misprobe", misprobe))
    ).radios
    assert radios.between("loss_db").max() < 6 and radios.between("steered", 3.5).mean() > 0.9
    assert caplog.text.count("one level for any beams") == 1
