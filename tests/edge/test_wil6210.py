import errno

import pytest

from beamvis_edge.radios import RadioError, wil6210
from fake_kernel import BROADCAST, OTHER, PEER, FakeKernel


@pytest.fixture
def kernel(monkeypatch):
    monkeypatch.setattr(wil6210, "exchange", kernel := FakeKernel())
    return kernel


def radio(**options):
    return wil6210.Wil6210(wil6210.Wil6210.Options(**{"interface": "lo", "peer": PEER, **options}), "rx")


@pytest.mark.parametrize(("options", "kind"), [({}, "tx"), ({"sector_type": "rx"}, "rx")])
def test_it_reads_locks_and_releases_toward_its_peer_alone(kernel, options, kind):
    kernel.locks[OTHER, kind] = 7
    (ours := radio(**options)).steer(63, None)
    assert kernel.locks == {(OTHER, kind): 7, (PEER, kind): 63} and ours.choice() == 63
    ours.release()
    assert kernel.locks == {(OTHER, kind): 7} and (ours.choice(), ours.signal()) == (20, -55)


def test_a_quality_index_is_not_taken_for_a_signal(kernel):
    kernel.signal = 80
    assert radio().signal() is None


def test_a_peer_that_has_gone_cannot_be_steered_and_needs_no_release(kernel):
    kernel.peers.remove(PEER)
    assert (radio().release(), radio().choice(), radio().signal()) == (None, None, None)
    with pytest.raises(RadioError, match="is not connected"):
        radio().steer(1, None)


def test_busy_firmware_is_asked_again(kernel):
    kernel.errors = [errno.EAGAIN] * 2
    radio().steer(5, None)
    assert kernel.locks == {(PEER, "tx"): 5}


@pytest.mark.parametrize(
    ("errors", "beam", "message"),
    [
        ([errno.EAGAIN] * 3, 5, "firmware is busy"),
        ([errno.EOPNOTSUPP], 5, "cannot select sectors"),
        ([errno.EPERM], 5, "CAP_NET_ADMIN"),
        ([], 128, "Invalid argument"),
    ],
)
def test_the_kernels_errors_are_explained(kernel, errors, beam, message):
    kernel.errors = errors
    with pytest.raises(RadioError, match=message):
        radio().steer(beam, None)


def test_a_broadcast_peer_or_a_missing_interface_is_refused(kernel):
    with pytest.raises(ValueError, match="peer"):
        radio(peer=BROADCAST)
    with pytest.raises(RadioError, match="no interface nowhere0"):
        radio(interface="nowhere0").release()
