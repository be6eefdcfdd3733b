import numpy as np
import pytest

from beamvis_edge.daemon.policy.tally import Tally, WarningRecord
from beamvis_edge.summaries import describe_tally
from simulation import PROBING, STOCK, Simulation
from true_map import snrs_db


def warned(warning_spans, fade_spans, has_level=True):
    record = WarningRecord()
    for time_s in np.arange(0, 10, 0.05):
        record.hear_warning(any(a <= time_s < b for a, b in warning_spans), time_s)
        if has_level:
            record.hear_level("snr", 20 - 8 * any(a <= time_s < b for a, b in fade_spans), time_s)
    return record.given, record.checked, record.borne_out


@pytest.mark.parametrize(
    ("warnings", "fades", "expected"),
    [
        ([(2, 3)], [(2.5, 3)], (1, 1, 1)),
        ([(2, 2.3), (2.5, 3)], [(2.6, 3)], (1, 1, 1)),
        ([(2, 3), (6, 7)], [(6.5, 7)], (2, 2, 1)),
        ([(2, 3)], [(5, 6)], (1, 1, 0)),
        ([], [(5, 6)], (0, 0, 0)),
    ],
)
def test_a_warning_is_borne_out_by_a_fade_under_it(warnings, fades, expected):
    assert warned(warnings, fades) == expected


def test_a_warning_on_a_radio_with_no_level_is_not_called_false():
    assert warned([(2, 3)], [], has_level=False) == (1, 0, 0)


def test_the_tally_agrees_with_what_the_radios_did():
    radios = Simulation(STOCK, release_s=0.3, audit_interval_s=1).run(8).radios
    tally = radios.link.tally.message()
    assert tally.steered_s / tally.served_s == pytest.approx(radios.between("steered").mean(), abs=0.02)
    assert 0.6 < tally.steered_s / tally.served_s < 0.85 and tally.measurements == 41 * tally.sweeps > 0


def test_time_without_an_agent_lowers_the_steered_share():
    simulation = Simulation(PROBING)
    kill = simulation.at(2, lambda: simulation.link.leave(simulation.link.agents["rx"]))
    tally = simulation.run(4, kill).link.tally.message()
    assert tally.served_s == pytest.approx(4, abs=0.1) and tally.steered_s == pytest.approx(2, abs=0.15)


def test_the_wait_for_the_first_agents_is_not_counted():
    tally = Tally()
    for activity, now_s in [("waiting", 0), ("waiting", 50), ("steered", 60), ("waiting", 63), ("free", 64)]:
        tally.pass_time(activity, now_s)
    assert (tally.message().steered_s, tally.message().served_s) == (3, 4)


def test_time_for_which_the_daemon_was_held_up_is_steered_only_until_the_lease_ends():
    simulation = Simulation(PROBING)

    def stall():
        simulation.clock.now_s += 2

    tally = simulation.run(4, simulation.at(1, stall)).link.tally.message()
    assert tally.served_s == pytest.approx(4, abs=0.1) and tally.steered_s == pytest.approx(2, abs=0.2)


def test_shadow_mode_steers_nothing_and_says_what_would_be_gained():
    radios = Simulation(PROBING, mode="shadow").run(5).radios
    tally = radios.link.tally.message()
    assert not radios.between("steered").any() and tally.shadowed_s > 4.7 and tally.probes > 90
    assert tally.audits == tally.audits_within_1db == 5
    assert describe_tally(tally)[0].startswith("Would have steered for 9")


def test_audits_find_the_loss_of_a_map_that_is_a_little_wrong():
    beside = Simulation(["sweep"], alter=lambda time_s, at: snrs_db(np.add(at, (0.25, 0))), mode="shadow")
    finding = beside.run(0.9).link.controller.finding
    levels_db = beside.radios.channel(0).reshape(32, 9)
    assert 0.5 < finding.loss_db == pytest.approx(levels_db.max() - levels_db[finding.ours], abs=1e-4)
    assert beside.link.decision.audit.loss_db == pytest.approx(beside.link.tally.loss_db)
