import errno
import os
from pathlib import Path

import pytest

from beamvis_edge.radios import RadioError, wil6210
from fake_kernel import PEER, FakeKernel


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    monkeypatch.setattr(wil6210, "SYS", tmp_path)
    yield (kernel := FakeKernel(tmp_path))
    kernel.running = False


def radio(**options):
    options = {"interface": "wlan0", "peer": PEER.upper(), **options}
    return wil6210.Wil6210(wil6210.Wil6210.Options(**options), "rx")


@pytest.mark.parametrize(("kind", "signal"), [("tx", -55), ("rx", -70)])
def test_it_reads_locks_and_releases_toward_its_peer_alone(kernel, kind, signal):
    kernel.locks[0, kind] = 7
    (ours := radio(sector_type=kind)).steer(127, None)
    assert kernel.locks == {(0, kind): 7, (3, kind): 127} and (ours.choice(), ours.signal()) == (127, signal)
    assert ours.locks_receive_beam == (kind == "rx")
    radio(sector_type=kind).release()
    assert kernel.settle() == {(0, kind): 7} and (ours.choice(), ours.signal()) == (20, -55)


def test_a_lock_that_the_firmware_never_got_is_an_error(kernel):
    kernel.commands_to_lose = 1
    with pytest.raises(RadioError, match="expected sector 5, and its firmware is on sector 20"):
        radio().steer(5, None)


def test_a_release_survives_a_lost_command_and_fails_on_silent_firmware(kernel):
    radio().steer(5, None)
    kernel.commands_to_lose = 1
    radio().release()
    kernel.answers = False
    assert not kernel.settle()
    with pytest.raises(RadioError, match="does not answer"):
        radio().release()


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
    [(errno.EACCES, "CAP_DAC_OVERRIDE"), (errno.EPERM, "locked down"), (errno.ENOENT, "must be mounted")],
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
