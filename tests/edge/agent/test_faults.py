"""Whatever breaks, the radio is released by the end of the lease. The agents' clocks are set apart."""

import signal
import socket
import subprocess
import time
from unittest.mock import Mock

import psutil
import pytest
import yaml

from beamvis_edge.agent.steering import GIVE_UP_S, RELEASE_TIMEOUT_S, release_now
from beamvis_edge.radios import RadioError
from beamvis_edge.v1 import beam_service_pb2 as pb
from outside import ROOT, until
from rig import EDGE, LEASE_S, link, strike
from room_clip import CLIP
from service.faults.relay import Relay

FREE_WITHIN_S = 10


def test_a_daemon_that_is_frozen_killed_and_restarted(rig):
    daemon, ends = rig.serve(), rig.steered()
    cameras = psutil.Process(daemon.pid).children()
    for blow, recover in (
        (signal.SIGSTOP, lambda: daemon.send_signal(signal.SIGCONT)),
        (signal.SIGKILL, rig.serve),
    ):
        struck_s = strike(daemon, blow)
        for end in ends:
            end.assert_released_within_a_lease(struck_s)
        recover()
        until(lambda: all(end.locked for end in ends))
    assert cameras and not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in cameras)


def test_a_backlog_of_decisions_arrives_expired(rig):
    daemon, relay = rig.serve(), Relay(rig.address)
    tx, _ = rig.agent("tx", address=relay.address), rig.agent("rx")
    until(lambda: tx.locked)
    relay.from_target.clear()
    tx.assert_released_within_a_lease(time.monotonic())
    strike(daemon, signal.SIGSTOP)  # The backlog is now all that will come.
    time.sleep(LEASE_S)  # Its newest lease runs out.
    flowing_s, logged = time.monotonic(), len(tx.process.output())
    relay.from_target.set()
    until(lambda: "is not steered" in tx.process.output()[logged:])  # It has read all, and given up.
    assert not tx.calls("steer", flowing_s)
    strike(daemon, signal.SIGCONT)
    until(lambda: tx.locked)


def test_one_agent_alone_or_beside_a_wrong_codebook_is_not_steered(rig):
    rig.serve()
    (other := rig.folder / "other.json").write_text(
        (CLIP / "rx_codebook.json").read_text().replace("0.28", "0.27", 1)
    )
    tx, rx = rig.agent("tx"), rig.agent("rx", extra=f"codebook = '{other}'")
    until(lambda: "expected the codebook" in rx.process.output() and "confirmed" in tx.process.output())
    assert until(lambda: (d := rig.decision()).candidates and d).control == pb.CONTROL_WAITING_FOR_AGENTS
    assert not tx.calls("steer") and not rx.calls("steer") and rx.calls("release")


def test_a_second_agent_waits_until_the_first_has_gone(rig):
    rig.serve()
    first, _ = rig.steered()
    second = rig.agent("tx", name="second")
    until(lambda: "ALREADY_EXISTS" in second.process.output())
    assert not second.calls("steer") and until(lambda: first.locked)
    strike(first.process, signal.SIGSTOP)
    until(lambda: second.locked)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_an_agent_that_is_signalled_releases_and_so_does_its_peer(rig, number):
    rig.serve()
    tx, rx = rig.steered()
    rx.assert_released_within_a_lease(strike(tx.process, number))
    assert tx.process.wait(10) == 0 and not tx.locked and "Traceback" not in tx.process.output()


def test_release_frees_the_radio_of_an_agent_that_was_killed_with_its_guard(rig):
    rig.serve()
    tx, _ = rig.steered()
    strike(tx.process, signal.SIGSTOP)
    for guard in psutil.Process(tx.process.pid).children():
        guard.kill()
    killed_s = strike(tx.process)
    tx.settings.write_text("codebook = 'since removed.json'\n" + tx.settings.read_text())
    assert rig.start(*EDGE, "release", tx.settings).wait(20) == 0
    assert tx.calls("release", killed_s) and not tx.locked


@pytest.mark.parametrize("fault", ["fail", "block"])
def test_a_radio_call_that_fails_or_blocks_frees_both_ends(rig, fault):
    daemon, (tx, rx) = rig.serve(), rig.steered()
    (switch := tx.log.with_suffix(f".{fault}-steer")).touch()
    since_s = time.monotonic()
    attempt_s = until(lambda: tx.calls("steer", since_s) or tx.calls("release", since_s))[0]["time_s"]
    tx.assert_released_within_a_lease(attempt_s)
    until(lambda: rig.decision().control == pb.CONTROL_RADIO_FAULT and not rx.locked)
    mended_s = time.monotonic()
    switch.unlink()
    until(lambda: tx.calls("steer", mended_s) and rx.locked)
    if fault == "block":  # the stuck call ended by locking the radio to an expired beam
        assert tx.calls(since_s=mended_s)[0]["call"] == "release"
    assert "hunter2" not in daemon.output() + tx.process.output()


def test_a_release_that_fails_is_tried_again_even_by_programs_that_are_ending(rig):
    daemon, (tx, _) = rig.serve(), rig.steered()
    (switch := tx.log.with_suffix(".fail-release")).touch()
    killed_s = strike(daemon)
    until(lambda: len(tx.calls("release", killed_s)) > 2)
    strike(tx.process, signal.SIGTERM)
    programs = tx.process, rig.start(*EDGE, "release", tx.settings)
    until(lambda: all("may still be locked" in program.output() for program in programs))
    switch.unlink()
    assert [program.wait(10) for program in programs] == [0, 0]


@pytest.mark.parametrize("is_last_resort", [False, True])
def test_a_radio_that_never_accepts_its_release_is_given_up_with_an_error(
    monkeypatch, caplog, is_last_resort
):
    monkeypatch.setattr("beamvis_edge.agent.steering.RELEASE_TIMEOUT_S", 0.1)
    monkeypatch.setattr("beamvis_edge.agent.steering.GIVE_UP_S", 0.1)
    radio = Mock(min_interval_s=0, release_s=0, release=Mock(side_effect=RadioError("refused")))
    with pytest.raises(RadioError, match="may still be locked"):
        release_now(radio, is_last_resort=is_last_resort)
    assert ("releasing it for up to" in caplog.text) == is_last_resort


def test_the_manifest_never_runs_two_agents_for_one_radio():
    _, agent = yaml.safe_load_all((ROOT / "deploy/k3s.yaml").read_text())
    assert agent["kind"] == "DaemonSet" and "updateStrategy" not in agent["spec"]
    assert agent["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] > 2 * GIVE_UP_S


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_guard_releases_the_radio_of_an_agent_that_is_killed_or_frozen(rig, blow):
    rig.serve()
    tx, _ = rig.steered()
    struck_s = strike(tx.process, blow)
    assert until(lambda: tx.calls("release", struck_s))[0]["time_s"] < struck_s + FREE_WITHIN_S
    until(lambda: "it has been released" in tx.process.output())
    if blow == signal.SIGSTOP:
        strike(tx.process, signal.SIGCONT)
        until(lambda: tx.locked)


@pytest.mark.parametrize("fault", ["cancel", "exit", "hang"])
def test_a_release_that_goes_wrong_once_is_made_again_by_the_agent(rig, fault):
    daemon, (tx, _) = rig.serve(), rig.steered()
    (switch := tx.log.with_suffix(f".{fault}-release")).touch()
    struck_s = strike(daemon, signal.SIGSTOP)
    assert until(lambda: tx.calls("release", struck_s))[0]["time_s"] < struck_s + FREE_WITHIN_S
    strike(daemon, signal.SIGCONT)
    assert until(lambda: tx.locked) and not switch.exists() and "guard" not in tx.process.output()


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_a_call_to_steer_that_lands_after_the_agent_was_ended_is_undone(rig, blow):
    rig.serve()
    tx, _ = rig.steered()
    tx.log.with_suffix(".late-steer").touch()
    lands_s = until(lambda: tx.calls("late"))[0]["lands_s"]
    strike(tx.process, blow)
    assert until(lambda: tx.calls("release", lands_s))[0]["time_s"] < lands_s + FREE_WITHIN_S
    assert tx.process.wait(10) == (0 if blow == signal.SIGTERM else -blow)


def test_an_agent_that_is_stopped_during_a_slow_call_to_steer_waits_and_undoes_it(rig):
    rig.serve()
    tx, _ = rig.steered()
    (switch := tx.log.with_suffix(".block-steer")).touch()
    until(lambda: rig.decision().control == pb.CONTROL_RADIO_FAULT)
    strike(tx.process, signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):  # It outstays the time that it allows for two releases.
        tx.process.wait(2 * RELEASE_TIMEOUT_S + 0.5)
    lands_s = time.monotonic()
    switch.unlink()
    assert tx.process.wait(10) == 0 and tx.calls("release", lands_s)


def test_a_hangup_during_start_up_is_kept_as_a_reload(rig):
    (path := rig.folder / "daemon.toml").write_text(f"listen = '{rig.address}'\n{link()}")
    daemon = rig.start(*EDGE, "serve", path)
    until(lambda: any("numpy" in region.path for region in psutil.Process(daemon.pid).memory_maps()))
    assert "serving" not in daemon.output()
    strike(daemon, signal.SIGHUP)
    until(lambda: "serving bundle" in daemon.output() or daemon.poll() is not None)
    assert daemon.poll() is None


def test_a_second_daemon_on_the_port_fails_and_the_first_stops_cleanly(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0beamvis-{rig.address}")
        systemd.settimeout(20)
        first = rig.serve(NOTIFY_SOCKET="@" + name[1:])
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
    second = rig.serve()
    assert second.wait(10) == 1 and "is another daemon running?" in second.output()
    tx, _ = rig.steered()
    tx.assert_released_within_a_lease(strike(first, signal.SIGTERM))
    assert first.wait(10) == 0 and "Traceback" not in first.output()


def test_an_agent_runs_without_opencv_or_an_interpreter(rig):
    rig.serve()
    rig.agent("rx")
    (path := rig.folder / "replay.toml").write_text(
        f"daemon = '{rig.address}'\nlink = 'lab'\nend = 'tx'\n"
        f"radio = {{ driver = 'replay', survey = '{CLIP}' }}"
    )
    absent = "import sys; sys.modules.update(cv2=None, PIL=None, ai_edge_litert=None); "
    rig.start(*EDGE[:2], absent + EDGE[2], "agent", path)
    until(lambda: rig.ask(lambda client: client.info()).links[0].ends[0].HasField("applied_beam"))


def test_a_probe_that_never_returns_holds_up_neither_steering_nor_sweeps_nor_the_stop(rig):
    rig.serve(link(extra="audit_interval_s = 0.2"))
    agents = rig.replay_agents("fake_radios:HungProbe")
    until(
        lambda: (
            (tally := rig.ask(lambda client: client.info()).links[0].tally).audits > 3 and tally.steered_s > 1
        )
    )
    strike(agents[0], signal.SIGTERM)
    assert agents[0].wait(5) == 0 and "probing" in agents[0].output()
