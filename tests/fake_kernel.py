"""The rules of nl80211 and of wil6210's vendor commands, over the bytes that the driver would send.

It shares no parsing with the driver. Its rules are those of wil6210/cfg80211.c in Linux 6.1.
"""

import errno
import struct
import time

from pyroute2.netlink.exceptions import NetlinkError

from beamvis_edge.demo import CLIP
from beamvis_edge.radios import wil6210
from beamvis_edge.radios.replay import Replay

PEER, OTHER, BROADCAST = "02:00:00:00:00:01", "02:00:00:00:00:02", "ff:ff:ff:ff:ff:ff"
NESTED = 0x8000


def unpack(data):
    attributes = {}
    while data:
        length, kind = struct.unpack_from("=HH", data)
        attributes[kind], data = data[4:length], data[(length + 3) & ~3 :]
    return attributes


def pack(kind, value):
    return struct.pack("=HH", len(value) + 4, kind) + value + bytes(-len(value) % 4)


class FakeKernel:
    def __init__(self, own_choice=lambda: 20, signal=-55):
        self.own_choice, self.signal = own_choice, signal
        self.peers, self.locks, self.errors = {PEER, OTHER}, {}, []

    def __call__(self, message):
        message.encode()
        command, attributes = message.data[16], unpack(bytes(message.data[20:]))
        if self.errors:
            raise NetlinkError(self.errors.pop(0))
        assert len(attributes[3]) == 4
        if command == 17:
            self._peer(attributes)
            return self._reply(pack(21, pack(4, bytes(4)) + pack(7, struct.pack("b", self.signal))))
        if (command, attributes[195]) != (103, struct.pack("=I", 0x001374)):
            raise NetlinkError(errno.EOPNOTSUPP)
        if 197 | NESTED not in attributes or (data := unpack(attributes[197 | NESTED])).get(31) not in (
            b"\0",
            b"\1",
        ):
            raise NetlinkError(errno.EINVAL)
        (subcommand,), kind = struct.unpack("=I", attributes[196]), ("rx", "tx")[data[31][0]]
        if subcommand == 141:
            sector = self.locks.get((self._peer(data), kind), self.own_choice())
            return self._reply(
                pack(197, pack(13, b"") + pack(29, bytes(8)) + pack(30, struct.pack("=H", sector)))
            )
        assert subcommand == 142
        (sector,) = struct.unpack("=H", data[30])
        everyone = data.get(6, b"").hex(":") == BROADCAST
        if sector != 0xFFFF and (sector >= 128 or everyone):
            raise NetlinkError(errno.EINVAL)
        for peer in self.peers if everyone else [self._peer(data)]:
            self.locks.pop((peer, kind), None)
            if sector != 0xFFFF:
                self.locks[peer, kind] = sector
        return []

    def _peer(self, attributes):
        if 6 not in attributes:
            raise NetlinkError(errno.EINVAL)
        if (peer := attributes[6].hex(":")) not in self.peers:
            raise NetlinkError(errno.ENOENT)
        return peer

    def _reply(self, body):
        (
            reply := wil6210.Message(struct.pack("=IHHIIBBH", 20 + len(body), 30, 0, 0, 0, 103, 1, 0) + body)
        ).decode()
        return [reply]


class OnReplay(wil6210.Wil6210):
    """The real driver for an agent's process, on a fake kernel whose radio follows the demo's clip."""

    def __init__(self, options, end):
        super().__init__(options, end)
        replay = Replay(CLIP)
        wil6210.exchange = FakeKernel(
            lambda: replay.settle((None, None), time.monotonic())[0][end == "rx"], signal=80
        )
