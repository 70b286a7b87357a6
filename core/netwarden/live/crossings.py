"""Show each forwarded connection once, when both sides of a gateway are watched.

A connection is kept on the side where its first packet came in. There its client has the true
address, and there it appears beside the attempts that the gateway did not forward. NAT changes
addresses and ports, so a packet that goes out is recognised by what NAT leaves alone.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import Packets, read_only
from netwarden.capture.frames import Frames
from netwarden.decode.packets import Decoder
from netwarden.index import mix, new_secret
from netwarden.jit import inner, kernel
from netwarden.machine import be64
from netwarden.records import (
    ACK,
    DIRECTED,
    ECHO_REPLY,
    ECHO_REPLY_V6,
    ECHO_REQUEST,
    ECHO_REQUEST_V6,
    HEADLESS,
    ICMP,
    ICMPV6,
    IPV4,
    IPV6,
    OUTGOING,
    PACKET,
    SECOND,
    SYN,
    TCP,
    UDP,
    Bytes,
    Records,
)

_ARRIVAL = np.dtype([("signature", "i8"), ("seen_as", "i8"), ("stamp", "i8"), ("interface", "i8")])
_ARRIVALS, _VIEWS = 1 << 16, 1 << 20  # a newer entry takes an older one's place
_FORWARDED_WITHIN = 3 * SECOND  # as long as a packet waits for its next hop's address
_ORIGINAL, _COPY = 1, 2  # in the two low bits of a view's hash


class _Memory(NamedTuple):
    arrivals: Records  # packets that came in lately
    views: NDArray[np.int64]  # a view is a connection as one interface shows it
    secret: NDArray[np.uint64]


class Crossings:
    def __init__(self) -> None:
        self.copies = 0
        self._decoder = Decoder()
        arrivals, views = np.zeros(_ARRIVALS, _ARRIVAL), np.zeros(_VIEWS, np.int64)
        self._memory = _Memory(arrivals, views, new_secret())

    def without_copies(self, frames: Frames) -> Frames:
        decoded = frames.packets.view(np.uint8).copy().view(PACKET)
        self._decoder.decode(frames.data, decoded)
        keep = np.empty(len(decoded), bool)
        _sift(self._memory, Packets(decoded).array, read_only(frames.data), keep)
        kept = frames.packets.take(np.flatnonzero(keep))
        self.copies += len(keep) - len(kept)
        return frames._replace(packets=kept)


@inner
def _hash(first: Any, second: Any, memory: _Memory) -> Any:
    return mix(np.uint64(first), np.uint64(second), memory.secret)


@inner
def _view_of(packet: Any, memory: _Memory) -> int:
    """Hash the connection and the interface, alike for both directions."""
    src = _hash(_hash(packet.src_hi, packet.src_lo, memory), packet.src_port, memory)
    dest = _hash(_hash(packet.dest_hi, packet.dest_lo, memory), packet.dest_port, memory)
    ping = packet.ack if packet.proto in (ICMP, ICMPV6) else 0
    channel = ping << 24 | packet.interface << 8 | packet.proto
    return int(np.int64(_hash(src + dest, channel, memory)) & ~(_ORIGINAL | _COPY))


@inner
def _signature_of(packet: Any, hops_left: int, data: Bytes, memory: _Memory) -> int:
    content: Any = np.uint64(0)
    if packet.proto == TCP:
        content = _hash(packet.seq, packet.ack, memory)
    elif (
        packet.payload_length >= 8 and packet.payload_offset + 8 <= packet.offset + packet.captured
    ):
        content = be64(data, packet.payload_offset)
    counter = 0 if packet.proto == UDP else packet.seq & 0xFFFF  # UDP has its checksum there
    shape = counter << 48 | packet.payload_length << 32 | packet.ip_id << 16 | hops_left << 8
    return int(np.int64(_hash(content, shape | packet.proto, memory)))


@inner
def _belongs_to_connection(packet: Any) -> bool:
    """An ICMP error does not: it is wanted in the view of the packet that it quotes."""
    if packet.proto == ICMP and not packet.flags & HEADLESS:
        return packet.icmp_type in (ECHO_REQUEST, ECHO_REPLY)
    if packet.proto == ICMPV6 and not packet.flags & HEADLESS:
        return packet.icmp_type in (ECHO_REQUEST_V6, ECHO_REPLY_V6)
    return packet.network in (IPV4, IPV6)


@inner
def _place_of(view: int) -> int:
    return view >> 2 & (_VIEWS - 1)


@inner
def _is_copy(packet: Any, data: Bytes, memory: _Memory) -> bool:
    view, outgoing = _view_of(packet, memory), packet.flags & OUTGOING != 0
    place = _place_of(view)
    opens = packet.proto == TCP and packet.tcp_flags & (SYN | ACK) == SYN
    if opens and memory.views[place] & ~(_ORIGINAL | _COPY) == view:
        memory.views[place] = 0  # the ports are used again, for another connection
    known_copy: bool = memory.views[place] == view | _COPY
    signature = _signature_of(packet, packet.ttl + outgoing, data, memory)
    arrival = memory.arrivals[signature & (_ARRIVALS - 1)]
    if not outgoing:
        if not known_copy:
            arrival.signature, arrival.seen_as = signature, view
            arrival.stamp, arrival.interface = packet.stamp, packet.interface
        return known_copy
    if memory.views[place] == view | _ORIGINAL:
        return False
    recent = packet.stamp - arrival.stamp < _FORWARDED_WITHIN
    if arrival.signature == signature and recent and arrival.interface != packet.interface:
        memory.views[_place_of(arrival.seen_as)] = arrival.seen_as | _ORIGINAL
        memory.views[place] = view | _COPY
        return True
    if known_copy and packet.proto != TCP:  # the gateway itself uses these ports now
        memory.views[place] = 0
        return False
    return known_copy  # TCP may go out in other pieces than it came in


@kernel
def _sift(memory: _Memory, packets: Records, data: Bytes, keep: NDArray[np.bool_]) -> None:
    for row in range(len(packets)):
        packet = packets[row]
        routed = packet.flags & DIRECTED != 0 and _belongs_to_connection(packet)
        keep[row] = not (routed and _is_copy(packet, data, memory))
