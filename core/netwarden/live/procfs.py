"""Processes and TCP sockets, as far as /proc shows them to us."""

import contextlib
import ipaddress
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from netwarden.addresses import Address

ESTABLISHED, LISTENING = 0x01, 0x0A
# A line of /proc/net/tcp in one of those states: the port, the peer, the state and the inode
_SOCKET = re.compile(
    r":([0-9A-F]{4}) ([0-9A-F]{8}|[0-9A-F]{32}):\w+ (01|0A)(?: +\S+){5} +([0-9]{1,20}) "
)


class TcpSocket(NamedTuple):
    port: int
    peer: Address
    state: int
    inode: int


def read_if_there(path: Path) -> str:
    """Return the text of a file that this system may not have, or may hide from us."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def plain_address(text: str | bytes) -> Address | None:
    """Return the address without a zone or an IPv4 mapping, or None if it is no address."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0] if isinstance(text, str) else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def tcp_sockets(folder: Path = Path("/proc/thread-self/net")) -> Iterator[TcpSocket]:
    """Yield this network namespace's listening and established sockets."""
    for name in "tcp", "tcp6":
        for port, remote, state, inode in _SOCKET.findall(read_if_there(folder / name)):
            words = struct.iter_unpack(">I", bytes.fromhex(remote))  # each in the machine's order
            if peer := plain_address(b"".join(struct.pack("=I", *word) for word in words)):
                yield TcpSocket(int(port, 16), peer, int(state, 16), int(inode))


def socket_inodes(pid: str) -> set[int]:
    """Return the inodes of a process's sockets. Only root sees those of other users."""
    inodes = set()
    with contextlib.suppress(OSError):
        for descriptor in Path("/proc", pid, "fd").iterdir():
            with contextlib.suppress(OSError):
                kind, _, inode = str(descriptor.readlink()).partition(":")
                if kind == "socket":
                    inodes.add(int(inode.strip("[]")))
    return inodes


class Processes:
    """Finds processes by program. A look reads the names only of those that are new."""

    def __init__(self, *programs: str) -> None:
        self._programs = programs
        self._wanted: dict[str, bool] = {}

    def titles(self) -> dict[str, str]:
        """Return the command line of each, by its process id."""
        known = self._wanted
        pids = filter(str.isdigit, os.listdir("/proc"))  # noqa: PTH208 - a Path for each is slow
        self._wanted = {pid: known[pid] if pid in known else self._is_wanted(pid) for pid in pids}
        return {
            pid: read_if_there(Path("/proc", pid, "cmdline")).replace("\0", " ").strip()
            for pid, wanted in self._wanted.items()
            if wanted
        }

    def _is_wanted(self, pid: str) -> bool:
        return read_if_there(Path("/proc", pid, "comm")).strip() in self._programs
