import asyncio
import tempfile
import time

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hypothesis import given
from hypothesis import strategies as st

from beamvis import sample
from beamvis_edge.agent import Agent
from beamvis_edge.client import Client
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.policy.trust import Trust, TrustMonitor
from beamvis_edge.daemon.policy.verdict import AuditVerdict
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.lifetime import background
from beamvis_edge.radios.replay import ReplayRadio
from beamvis_edge.v1 import beam_service_pb2 as pb
from room_clip import CLIP, VIDEO
from simulation import PROBING, STOCK, Simulation
from true_map import snrs_db


@given(st.lists(st.sampled_from(AuditVerdict), max_size=80))
def test_any_sequence_of_audits_keeps_the_stated_rules(verdicts):
    monitor, audits = TrustMonitor(), []
    for verdict in verdicts:
        was = monitor.trust
        audits += (
            [] if (verdict, was) == (AuditVerdict.NEIGHBOUR, Trust.LOST) else [verdict is AuditVerdict.GOOD]
        )
        monitor.hear_audit(verdict)
        lost = audits[-8:] != [True] * 8 if was is Trust.LOST else audits[-6:].count(False) >= 5
        assert (monitor.trust is Trust.LOST) == lost
        assert not (audits[-1:] == [False] and monitor.trust is Trust.TRUSTED)


def roaming(time_s):
    return 3.4 + 1.2 * np.sin(time_s * 0.5), 4.8 + 0.6 * np.cos(time_s * 0.3)


def changed_at(changed_s):
    """Every path moves by 40 degrees at tx, so that no beam stays good."""
    return lambda time_s, at: np.roll(snrs_db(at).reshape(32, 9), 10 * (time_s > changed_s), axis=0).ravel()


RADIOS = {
    "stock": {"measures": STOCK},
    "a wil6210": {"measures": STOCK, "release_s": 0.6, "kind": "logits"},
    "a wil6210 with a map": {"measures": STOCK, "release_s": 0.6},
}


@pytest.mark.parametrize(
    "radios",
    [
        *RADIOS.values(),
        {"measures": PROBING},
        {"measures": ["signal"]},
        {"measures": ["choice"], "release_s": 0.6},
    ],
    ids=str,
)
def test_while_all_is_well_audits_take_a_twentieth_of_the_time_at_most(radios):
    simulation = Simulation(places=[roaming], fps=8, **radios).run(33 if "release_s" in radios else 12)
    events = simulation.link.controller.monitor.events
    assert simulation.radios.between("steered", 1.5).mean() >= 0.95
    assert events["good_audit"] >= 2 and not events["fallback"]


@pytest.mark.parametrize("radios", RADIOS.values(), ids=RADIOS)
def test_a_changed_room_is_given_up_within_seconds(radios):
    radios = Simulation(places=[roaming], alter=changed_at(2), **radios).run(8).radios
    assert radios.between("loss_db", 2.3).max() < 3
    assert set(radios.between("control", 6.5)) == {pb.CONTROL_FALLBACK}
    assert radios.link.controller.monitor.events["fallback"] == 1


@pytest.mark.parametrize("measures", [["sweep"], ["choice"]], ids="+".join)
def test_a_radio_with_no_signal_notices_a_changed_room_at_its_next_audit(measures):
    radios = Simulation(measures, alter=changed_at(2)).run(7).radios
    assert not radios.between("steered", 3.1).any() and radios.history["control"][-1] == pb.CONTROL_FALLBACK


def test_probes_keep_a_link_steered_through_a_changed_room_while_its_audits_are_good():
    radios = Simulation(PROBING, [roaming], changed_at(2), audit_interval_s=0.5).run(6).radios
    assert radios.between("loss_db", 2.3).max() < 3 and radios.between("steered", 3).mean() > 0.9


def test_readings_far_above_the_surveys_cause_no_fall_back():
    simulation = Simulation(PROBING, [roaming], lambda time_s, at: snrs_db(at) + 12).run(6)
    assert not simulation.link.controller.monitor.events["fallback"]
    assert simulation.radios.between("steered", 1).mean() > 0.97
    assert np.mean(simulation.radios.between("loss_db", 1) <= 1) > 0.97


def test_a_noisy_radios_audits_are_not_bad_for_its_noise():
    simulation, rng = Simulation(PROBING, [roaming], audit_interval_s=0.1), np.random.default_rng(0)
    noise = simulation.at(0, lambda: setattr(simulation.radios, "misread", lambda _, db: rng.normal(db, 1.5)))
    events = simulation.run(6, noise).link.controller.monitor.events
    assert events["good_audit"] > 30 and events["bad_audit"] <= 1


def test_trust_returns_only_by_good_audits():
    simulation = Simulation(["choice"], alter=changed_at(0), fps=10)
    radios = simulation.run(14).radios
    assert (
        set(radios.between("control", 5)) == {pb.CONTROL_FALLBACK}
        and radios.link.tally.sweeps["decline"] > 15
    )


def test_radios_with_only_a_signal_are_not_held_on_a_look_alikes_beam():
    simulation = Simulation(["signal"], fps=10)
    simulation.shown = lambda time_s: [(5.2, 4.0)]
    radios = simulation.run(20).radios
    assert np.mean(radios.between("loss_db") > 6) < 0.06
    assert radios.link.controller.monitor.trust is Trust.LOST


def test_a_doubt_from_a_signal_ends_although_probes_work():
    simulation = Simulation(["probe", "signal"], fps=10)
    doubt = simulation.at(1, lambda: simulation.link.controller.monitor.hear_audit(AuditVerdict.BAD))
    assert simulation.run(5, doubt).radios.between("steered", 4).all()


def test_a_frozen_picture_does_not_wait_for_a_slow_radios_next_audit():
    simulation = Simulation(["choice"], [roaming], release_s=0.6, fps=10)
    simulation.shown = lambda time_s: [roaming(min(time_s, 3))]
    assert np.mean(simulation.run(25).radios.between("loss_db") > 6) < 0.01


def test_one_lost_answer_does_not_put_the_next_audit_off():
    simulation = Simulation(["choice"], alter=changed_at(13), fps=10)
    radios = simulation.run(
        15, simulation.at(1, lambda: setattr(simulation.radios, "lost_answers", 1))
    ).radios
    assert radios.between("steered", 12, 13).any() and not radios.between("steered", 14.2).any()


def test_an_interval_that_is_set_is_kept_whatever_it_costs():
    simulation = Simulation(STOCK, release_s=0.6, audit_interval_s=1).run(7.5)
    assert simulation.link.tally.sweeps["audit"] == 4


def test_an_audit_is_given_up_when_an_agent_leaves():
    simulation = Simulation(STOCK, release_s=0.6)
    link = simulation.run(2, simulation.at(0.8, lambda: simulation.link.agents.pop("rx"))).link
    assert not link.controller.sweep and not link.controller.monitor.events


def test_a_reading_is_not_held_against_a_bundle_that_came_meanwhile():
    simulation = Simulation(["choice"], alter=changed_at(0), release_s=0.6)
    link = simulation.run(2, simulation.at(0.8, lambda: simulation.link.take_up_model())).link
    assert link.tally.sweeps["audit"] == 1 and not link.controller.monitor.events


def run_link(scenario, measures, **settings):
    """`scenario(link, radios, wait, health)` against the real daemon and agents, on loopback."""
    link = {"bundle": sample.BUNDLE, "cameras": {"side": str(VIDEO)}, "lease_ms": 500, **settings}
    daemon = Daemon(DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": link}}))
    air = tempfile.TemporaryDirectory()
    options = ReplayRadio.Options(survey=CLIP, measures=measures, air=air.name)
    radios = [ReplayRadio(options, end) for end in ("tx", "rx")]

    async def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            await asyncio.sleep(0.005)

    async def health(expected):
        """Wait until the health service reports the `expected` status for the link."""
        async with Client(daemon.server.address) as client:
            request = health_pb2.HealthCheckRequest(service="lab")
            async for reply in health_pb2_grpc.HealthStub(client._channel).Watch(request, timeout=30):
                if health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status) == expected:
                    return
        pytest.fail(f"the link's health never became {expected}")

    async def main():
        async with (
            daemon.running(),
            background(*(Agent(r, "lab", daemon.server.address).run() for r in radios)),
        ):
            await scenario(daemon.links["lab"], radios, wait, health)

    with air:
        asyncio.run(main())


def locked(radios):
    return [radio.locked is not None for radio in radios]


def test_a_link_falls_back_says_why_and_returns(caplog):
    """Every pair moves by half the codebook and back. A mirror would leave the middle beams right."""

    async def scenario(link, radios, wait, health):
        await wait(lambda: all(locked(radios)))
        half = len(radios[0].replay.survey.sweeps.pairs) // 2
        for by, trust, status in ((half, Trust.LOST, "NOT_SERVING"), (-half, Trust.TRUSTED, "SERVING")):
            for radio in radios:
                radio.replay.sweep = lambda at_s, was=radio.replay.sweep, by=by: np.roll(was(at_s), by)
            await wait(lambda trust=trust: link.controller.monitor.trust is trust)
            await wait(lambda trust=trust: locked(radios) == [trust is Trust.TRUSTED] * 2)
            await health(status)

    run_link(scenario, ["choice", "signal"])
    assert "falls back to sweeping" in caplog.text


def test_radios_that_are_slow_to_release_are_waited_for_once():
    link = Simulation(["choice"], alter=changed_at(0), release_s=2).run(4.5).link
    assert link.tally.sweeps["audit"] == 1 and link.tally.sweeps["decline"] > 4


def test_a_collapse_at_one_end_ends_the_lease_with_no_audit_due():
    simulation = Simulation(["signal"], audit_interval_s=600)
    radios = simulation.run(2.3, simulation.at(2, lambda: simulation.radios.scales_db.update(tx=-105))).radios
    assert radios.between("steered", 1.7, 2).all() and not radios.between("steered", 2.1).any()


def test_shadow_mode_compares_and_never_steers():
    async def scenario(link, radios, wait, health):
        radios[0].steer = radios[1].steer = lambda *call: steers.append(call)
        await wait(lambda: link.controller.monitor.events["good_audit"] > 5)

    steers = []
    run_link(scenario, ["sweep"], mode="shadow", audit_interval_s=0.1)
    assert not steers


def test_a_replayed_radios_signal_follows_its_peers_lock_and_not_its_own(tmp_path):
    tx, rx = (
        ReplayRadio(ReplayRadio.Options(survey=CLIP, fps=1e-12, air=tmp_path), end) for end in ("tx", "rx")
    )
    free_db = tx.signal()
    tx.steer(0, None)
    assert tx.signal() == free_db and rx.signal() < free_db - 10
    tx.release()
    assert rx.signal() == free_db
    assert "signal" not in ReplayRadio(ReplayRadio.Options(survey=CLIP), "tx").measures
