"""The target for what a watch reads from its machine. It leaves the kernel's rules alone."""

import contextlib
import os
import socket
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from unittest import mock

import msgspec

from benchmarks.fuzz.mutation import Target
from netwarden import NetwardenError
from netwarden.addresses import Networks
from netwarden.live import logins, procfs, resolvers
from netwarden_nftables import layout, listing, netlink, sets, targets
from netwarden_nftables.firewall import Firewall
from netwarden_nftables.requests import Request, carry_out
from netwarden_nftables.table import Surroundings

TEXTS = [
    b"  0: 0100007F:0016 057100CB:9C40 01 00000000:00000000 02:000A7 00000000   0   0 4711 2\n",
    b"  1: %s:0016 %s:0000 0A 00000000:00000000 00:00000000 00000000 0 0 12 1\n"
    % ((b"0" * 32,) * 2),
    b"nameserver fe80::1%eth0\nserver=/lan/192.0.2.53#5353\n  forward-addr: 2001:db8::53@853\n",
    b"Port 2222\nListenAddress [::1]:2200\nListenAddress 192.0.2.1:22\n",
    b"203.0.113.5 # a scanner\n2001:db8::/48\n::ffff:198.51.100.0/120 ; listed\n",
    b'{"command":"add","targets":["203.0.113.5","2001:db8::/48"],"seconds":60,"reason":"x"}',
    b'{"command":"remove","targets":["192.0.2.0/24"]}',
]


class _NoKernel:
    """Has every message encoded, and holds nothing."""

    def commit(self, messages: Iterable[bytes]) -> None:
        list(messages)

    def get(self, request: bytes) -> dict[int, bytes]:
        return dict.fromkeys(range(8), b"")

    def dump(self, kind: int, **fields: object) -> list[dict[int, bytes]]:
        return []


def offline_firewall() -> Firewall:
    with mock.patch("netwarden_nftables.table.Netlink", _NoKernel):
        firewall = Firewall()
    firewall.surround(Surroundings.of(firewall.ledger))
    with mock.patch.object(layout, "create_table", tuple):  # slow, and the same each time
        firewall.build()
    return firewall


def ask_offline(request: Request, firewall: Firewall) -> None:
    reply = carry_out(request, firewall, {"a gateway": Networks(["192.0.2.1"])})
    listing.as_table(reply)
    listing.as_eve(reply)


def host(data: Path) -> Target:
    """Each case goes to each reader."""
    root = Path(tempfile.mkdtemp(prefix="fuzz-root-"))
    os.environ["NETWARDEN_STATE"] = str(root)
    (root / "etc").mkdir()
    file, firewall = root / "tcp", offline_firewall()
    for name in "etc/resolv.conf", "sshd_config":
        (root / name).symlink_to(file)

    def take(path: Path) -> None:
        file.write_bytes(case := path.read_bytes())
        list(procfs.tcp_sockets(root))
        list(logins.read_records(file))
        logins.configured_ssh_ports(root)
        resolvers.configured_resolvers(root)
        with contextlib.suppress(NetwardenError):
            list(targets.read_targets(file))
        with contextlib.suppress(NetwardenError):
            for _, body in netlink.parts(case, netlink.HEADER):
                list(sets.unpack_elements(netlink.attributes(body[4:])))
        with contextlib.suppress(msgspec.MsgspecError):
            firewall.ledger.entries.clear()
            ask_offline(msgspec.json.decode(case, type=Request), firewall)

    peer = socket.inet_aton("203.0.113.5")
    login = struct.pack("=h74x256s8xI4x16s20x", 7, b"2001:db8::5%eth0", 1 << 30, peer)
    elements = [sets.Element(peer, 600), sets.Element(peer, 60, b"\xff\0\0\0")]
    return Target([*TEXTS, login * 2, *layout.BLOCKED[4].add(elements)], take)
