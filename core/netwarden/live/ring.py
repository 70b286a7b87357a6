"""An AF_PACKET socket with a TPACKET_V3 ring, which follows its interfaces as they come and go.

One ring serves all the interfaces, so their packets arrive in the order in which they passed.
"""

import contextlib
import ctypes
import logging
import mmap
import select
import socket
import struct
import time
from collections.abc import Callable, Container, Sequence

import numpy as np

from netwarden.errors import NetwardenError, UsageError
from netwarden.live import bpf
from netwarden.live.blocks import BLOCK_STATUS, KNOWN_LINK
from netwarden.live.links import Link, find_link
from netwarden.live.privileges import missing_capability
from netwarden.live.settings import WatchSettings
from netwarden.records import Bytes, Records
from netwarden.settings import suggestion

log = logging.getLogger(__name__)

BLOCK_BYTES = 256 << 10
BLOCK_MILLISECONDS = 10  # then the kernel hands over a block that is not full

_SOL_PACKET = 263
_ADD_MEMBERSHIP, _DROP_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION = 1, 2, 5, 6, 10
_TPACKET_V3, _PROMISCUOUS, _EVERY_PROTOCOL = 2, 1, 3
_BLOCK_HEADER = struct.Struct("=IIII")  # status, packets, offset of the first, length
_KERNEL_OWNS, _USER_OWNS = 0, 1


class Ring:
    def __init__(self, names: Sequence[str], settings: WatchSettings) -> None:
        self.names = names
        self.links: dict[str, Link | None] = {}
        self._known = np.zeros(0, KNOWN_LINK)
        self.outages = 0
        self._settings = settings
        self._promiscuous: set[int] = set()
        self._down_since: dict[str, float] = {}
        self.blocks = (settings.ring_megabytes << 20) // BLOCK_BYTES
        self.blocks_read = self._dropped = 0
        try:  # protocol 0 receives nothing until the filter stands
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        except PermissionError:
            raise missing_capability("CAP_NET_RAW", "watching an interface") from None
        with contextlib.ExitStack() as undo:
            undo.callback(self._socket.close)
            self._check_names()
            self._memory = self._map(self.blocks)
            undo.pop_all()
        self._bytes = np.frombuffer(self._memory, np.uint8)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def close(self) -> None:
        del self._bytes
        self._memory.close()
        self._socket.close()

    def shut(self) -> None:
        """Let no more packets in."""
        bpf.attach(self._socket, bpf.build((), "", 0))

    def wait(self, seconds: float) -> bool:
        """Wait for a block, and return whether there is one."""
        events = sum(found for _, found in self._poll.poll(seconds * 1000))
        if events & select.POLLERR:
            # A link went down. Until the error is read, every poll would return at once.
            self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        return bool(events & select.POLLIN)

    def hand_over(self, take: Callable[[Bytes, int, Records], bool]) -> bool:
        """Offer each finished block, its count of packets and the links, until one is refused."""
        for _ in range(self.blocks):
            start = self.blocks_read % self.blocks * BLOCK_BYTES
            header = start + BLOCK_STATUS
            status, packets, _, length = _BLOCK_HEADER.unpack_from(self._memory, header)
            if not status & _USER_OWNS:
                break
            if not take(self._bytes[start : start + length], packets, self._known):
                return False
            self._bytes[header] = _KERNEL_OWNS  # every flag is in the first byte
            self.blocks_read += 1
        return True

    def dropped(self) -> int:
        """Return how many packets have found the ring full."""
        counts = self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12)  # reading resets them
        self._dropped += int(struct.unpack("=III", counts)[1])
        return self._dropped

    def present(self) -> list[Link]:
        return [link for name in self.names if (link := find_link(self._socket, name))]

    def follow(self, settings: WatchSettings, addressed: Container[str]) -> None:
        """Capture from the interfaces as they are now. `addressed` are those with an address."""
        links = {name: find_link(self._socket, name) for name in self.names}
        if links != self.links or settings != self._settings:
            self._bind(links, settings)
            self._tell_changes(links)
            self.links, self._settings = links, settings
        chosen = settings.promiscuous
        names = [name for name in links if (name not in addressed if chosen is None else chosen)]
        wanted = filter(None, map(links.get, names))
        self._set_promiscuous({link.index for link in wanted if not link.loopback})

    def _check_names(self) -> None:
        for name in self.names:
            if find_link(self._socket, name) is None:
                known = [each for _, each in socket.if_nameindex()]
                raise UsageError(f"no interface {name}{suggestion(name, known)}")

    def _map(self, blocks: int) -> mmap.mmap:
        size = blocks * BLOCK_BYTES
        request = struct.pack(
            "=7I", BLOCK_BYTES, blocks, BLOCK_BYTES, blocks, BLOCK_MILLISECONDS, 0, 0
        )
        try:
            self._socket.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
            self._socket.setsockopt(_SOL_PACKET, _RX_RING, request)
            return mmap.mmap(self._socket.fileno(), size)
        except OSError as error:
            cause = f"{error.strerror}; lower watch.ring_megabytes"
            raise NetwardenError(f"cannot make a ring of {size >> 20} MiB: {cause}") from error

    def _bind(self, links: dict[str, Link | None], settings: WatchSettings) -> None:
        present = {position: link for position, link in enumerate(links.values()) if link}
        if present:
            # Packets of an interface that has just gone may still wait to be read.
            rows = [(link.index, at, link.type, link.loopback) for at, link in present.items()]
            kept = dict.fromkeys([*rows, *self._known.tolist()])
            self._known = np.array(list(kept)[: 4 * len(links)], KNOWN_LINK)
        bpf.attach(self._socket, bpf.build(present.values(), settings.filter, settings.snap_bytes))
        # Index 0 is every interface, among which the filter chooses. Python's `bind` cannot say so.
        index = present[0].index if len(links) == len(present) == 1 else 0
        address = struct.pack("=HHi12x", socket.AF_PACKET, socket.htons(_EVERY_PROTOCOL), index)
        # This fails only if the interface has gone again, which the next look will find.
        ctypes.CDLL(None).bind(self._socket.fileno(), address, len(address))

    def _tell_changes(self, links: dict[str, Link | None]) -> None:
        for name, link in links.items():
            before = self.links.get(name)
            if not (link and link.up):
                if name not in self._down_since:
                    self._down_since[name] = time.monotonic()
                    self.outages += 1
                    log.warning("%s is %s; waiting for it", name, "down" if link else "gone")
            elif name in self._down_since:
                unseen = time.monotonic() - self._down_since.pop(name)
                log.warning("%s is back, after %.1f s in which nothing was seen", name, unseen)
            elif before and before.index != link.index:
                self.outages += 1
                log.warning("%s was made anew, and its first packets may have been missed", name)

    def _set_promiscuous(self, indexes: set[int]) -> None:
        for index in indexes ^ self._promiscuous:
            change = _ADD_MEMBERSHIP if index in indexes else _DROP_MEMBERSHIP
            with contextlib.suppress(OSError):  # the interface has gone
                self._socket.setsockopt(
                    _SOL_PACKET, change, struct.pack("=iH10x", index, _PROMISCUOUS)
                )
        self._promiscuous = indexes
