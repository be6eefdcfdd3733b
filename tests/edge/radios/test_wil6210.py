import errno
import fcntl
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from beamvis.codebook import Codebook
from beamvis.survey.reader import Survey
from beamvis_edge.radio_check import check_radio
from beamvis_edge.radios import RadioError, wil6210, wil6210_debugfs, wil6210_sweeps
from fake_kernel import OTHER, PEER, FakeKernel
from leased import leased
from outside import until
from rig import link


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    """`after_reading` has what happens when a file is read, by the file's name."""
    monkeypatch.setattr(wil6210_debugfs, "SYS", tmp_path)
    kernel, read_text = FakeKernel(tmp_path), Path.read_text
    kernel.after_reading = {"bf": kernel.ask_connections}

    def read(path, *arguments, **options):
        text = read_text(path, *arguments, **options)
        kernel.after_reading.get(path.name, lambda: None)()
        return text

    monkeypatch.setattr(Path, "read_text", read)
    yield kernel
    kernel.running = False


def radio(end="rx", **options):
    options = {"interface": "wlan0", "peer": PEER.upper(), **options}
    return wil6210.Wil6210(wil6210.Wil6210.Options(**options), end)


@pytest.mark.parametrize(("kind", "signal"), [("tx", -55), ("rx", -70)])
def test_it_reads_locks_and_releases_toward_its_peer_alone(kernel, kind, signal):
    kernel.locks[0, kind] = 7
    (ours := radio(sector_type=kind)).steer(127, None)
    assert kernel.locks == {(0, kind): 7, (3, kind): 127} and (ours.choice(), ours.signal()) == (127, signal)
    assert ours.locks_receive_beam == (kind == "rx")
    radio(sector_type=kind).release()
    free = radio(sector_type=kind)
    assert kernel.settle() == {(0, kind): 7} and (free.choice(), free.signal()) == (20, -55)


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [(1, "bad parameters"), (2, "busy"), (3, "not supported"), ("unknown", "not supported")],
)
def test_a_refused_lock_or_release_is_known(kernel, refusal, reason):
    (ours := radio()).steer(5, None)
    kernel.refusal = refusal
    with pytest.raises(RadioError, match=rf"refused sector 20 \({reason}\)"):
        ours.steer(20, None)
    with pytest.raises(RadioError, match=rf"refused the release \({reason}\)"):
        ours.release()
    kernel.refusal = 0
    ours.release()
    assert not kernel.locks


def test_an_earlier_reply_does_not_pass_for_that_of_a_lost_command(kernel):
    (ours := radio()).release()  # Its replies fill the mailbox.
    kernel.locks[3, "tx"], kernel.commands_to_lose = 5, 1
    with pytest.raises(RadioError, match="does not answer"):
        ours.release()
    ours.release()
    assert not kernel.locks


def test_a_release_goes_out_even_if_the_mailbox_cannot_be_read(kernel):
    radio().steer(5, None)
    kernel.has_mailbox = False
    kernel.settle()
    with pytest.raises(RadioError, match="mailbox cannot be read"):
        radio().release()
    assert not kernel.settle()


def test_a_release_does_not_wait_for_a_stalled_bf(kernel):
    (ours := radio()).steer(5, None)
    has_stalled, may_go_on = threading.Event(), threading.Event()
    kernel.after_reading["bf"] = lambda: (has_stalled.set(), may_go_on.wait(30))
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(ours.signal)
        has_stalled.wait(30)
        ours.release()
        assert not kernel.locks and not reading.done()
        may_go_on.set()


def test_nobody_else_asks_the_firmware_while_bf_or_a_reply_is_read(kernel):
    was_locked = {}

    def try_to_lock(name):
        descriptor = os.open(kernel.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            was_locked.setdefault(name, set()).add(False)
        except BlockingIOError:
            was_locked.setdefault(name, set()).add(True)
        os.close(descriptor)

    kernel.after_reading = {name: partial(try_to_lock, name) for name in ("bf", "mbox", "stations")}
    radio().steer(5, None)
    assert was_locked == {"bf": {True}, "mbox": {True}, "stations": {False}}


@pytest.mark.parametrize("capabilities", ["00,0000102f", "00,0000002f"], ids=["with RSSI", "without"])
def test_a_lock_that_a_sweep_overrides_is_reported_and_sweeps_are_never_disabled(kernel, capabilities):
    kernel.capabilities = capabilities
    (ours := radio()).steer(5, None)
    ours.signal()
    kernel.locks.clear()  # wmi.h allows for this, as long as sweeps are enabled.
    kernel.settle()
    with pytest.raises(RadioError, match="left the locked sector"):
        ours.signal()
    ours.release()
    ours.signal()
    assert set(kernel.commands) == {0x9A3}


def test_an_agent_reports_a_lock_that_the_firmware_has_left_and_makes_it_again(kernel):
    with leased(radio(), 5) as steering:
        kernel.locks.clear()
        until(lambda: steering.state() == (None, "wlan0: its firmware has left the locked sector"))
        until(lambda: steering.state() == (5, ""))
        assert kernel.locks == {(3, "tx"): 5}


def test_it_passes_the_check_of_drivers_with_its_peers_sweeps_and_no_rssi(kernel):
    kernel.capabilities = "0000002f"
    kernel.after_reading["sweep_dump"] = partial(kernel.hear_sweep, PEER, {1: 160, 2: 240})
    kernel.after_reading["sweep_dump"]()
    results = []
    assert check_radio(partial(radio, sweeps=True), results.append), results
    notes = {result.step: result.text for result in results if result.grade == "note"}
    assert "steers only tx" in notes["sweep"] and "no reading" in notes["signal"] and not kernel.settle()


def test_a_second_instance_frees_the_connection_that_a_returned_peer_had(kernel):
    radio().steer(5, None)
    kernel.peers, kernel.listed_connections = {0: OTHER, 4: PEER}, 20
    kernel.settle()
    radio().release()
    assert not kernel.locks


@pytest.mark.parametrize("state", [{"is_up": False}, {"capabilities": "00,00000003"}])
def test_firmware_that_can_hold_no_lock_needs_no_release(kernel, state):
    vars(kernel).update(state)
    kernel.settle()
    radio().release()
    kernel.settle()
    assert not kernel.commands


@pytest.mark.parametrize(
    ("end", "is_steered", "pairs"),
    [
        ("rx", False, [(1, None), (2, None), (59, None)]),
        ("tx", False, [(None, 1), (None, 2), (None, 59)]),
        ("rx", True, [(1, 20), (2, 20), (59, 20)]),
    ],
)
def test_a_sweep_is_the_next_whole_one_of_the_peer_s_sectors(kernel, end, is_steered, pairs):
    for _ in range(7):  # These go round the ring, and leave the count of sweeps about to wrap.
        kernel.hear_sweep(PEER, dict.fromkeys(range(40), 480))
    between_readings = iter(
        [
            lambda: kernel.hear_sweep(PEER, {41: 480}, is_continued=True),
            lambda: kernel.hear_sweep(OTHER, {7: 480}),
            lambda: kernel.hear_sweep(PEER, {1: 253}),
            lambda: kernel.hear_sweep(PEER, {2: -40, 59: -0x8000}, is_continued=True),
        ]
    )
    kernel.after_reading["sweep_dump"] = lambda: next(between_readings, lambda: None)()
    ours = radio(end, sweeps=True)
    ours.offered = Codebook.of_numbers([20]) if is_steered else None
    assert "sweep" in ours.measures and "sweep" not in radio().measures
    assert ours.sweep() == pytest.approx(
        dict(zip(pairs, [15.8125, -2.5, math.nan], strict=True)), nan_ok=True
    )


def test_sweeps_that_rx_hears_are_recorded_as_a_survey_of_tx(rig):
    rig.replay_agents("fake_kernel:OnReplay", f"interface = 'wlan0'\npeer = '{PEER}'\nsweeps = true")
    command = "record", "-o", rig.folder / "survey", "--end", "rx", "--captures", "3"
    assert rig.serve(link(bundle="none"), command).wait(60) == 0
    survey = Survey.load(rig.folder / "survey")
    assert list(survey.codebooks) == ["tx"] and len(survey.sweeps.values) == 3
    for snrs_db in survey.sweeps.values.values():
        assert dict(zip(survey.sweeps.pairs, snrs_db, strict=True)) == {
            (1, None): 10,
            (2, None): 15,
            (59, None): -1,
        }


def test_old_sweeps_are_not_reported_and_a_stock_kernel_is_named(kernel, monkeypatch):
    monkeypatch.setattr(wil6210_sweeps, "SWEEP_TIMEOUT_S", 0.05)
    with pytest.raises(RadioError, match="has no sweep_dump"):
        radio(sweeps=True).sweep()
    kernel.hear_sweep(PEER, {1: 253})
    with pytest.raises(RadioError, match=r"no sweep of .* was heard"):
        radio(sweeps=True).sweep()


def test_a_peer_that_has_gone_cannot_be_steered_and_leaves_no_lock(kernel):
    radio().steer(5, None)
    del kernel.peers[3]
    kernel.locks[0, "tx"] = 7
    kernel.settle()
    ours = radio()  # as the guard's, which knows nothing of that lock
    assert (ours.release(), ours.choice(), ours.signal(), kernel.settle()) == (
        None,
        None,
        None,
        {(0, "tx"): 7},
    )
    with pytest.raises(RadioError, match="is not connected"):
        ours.steer(1, None)


def test_firmware_is_taken_at_its_capabilities(kernel):
    kernel.capabilities = "00,00000003"
    kernel.settle()
    assert radio().signal() is None
    with pytest.raises(RadioError, match="cannot select sectors"):
        radio().steer(5, None)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (errno.EACCES, "CAP_DAC_OVERRIDE.*AppArmor"),
        (errno.EPERM, "locked down"),
        (errno.ENOENT, "must be mounted"),
    ],
)
def test_a_refusal_by_the_kernel_names_what_is_needed(kernel, monkeypatch, code, message):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(RadioError, match=f"wmi_send: .*{message}"):
        radio().steer(5, None)


def test_a_broadcast_peer_and_a_missing_or_virtual_interface_are_refused(kernel):
    with pytest.raises(ValueError, match="peer"):
        radio(peer="ff:ff:ff:ff:ff:ff")
    with pytest.raises(RadioError, match="no wireless interface nowhere0"):
        radio(interface="nowhere0").release()
    kernel.mid = 1
    kernel.settle()
    with pytest.raises(RadioError, match="virtual interface"):
        radio().steer(5, None)
