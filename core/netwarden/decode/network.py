"""IPv4, IPv6 and ARP.

While a packet is decoded, its `payload_offset` and `payload_length` hold what remains of it.
"""

from typing import Any

import numpy as np

from netwarden.decode.layers import DONE, MALFORMED, TRANSPORT, Step
from netwarden.jit import inner
from netwarden.machine import be16, be32, be64, byte
from netwarden.records import ARP, FRAGMENT, HEADLESS, IPV4, IPV4_PREFIX, IPV6, TUNNELLED, Bytes

# A fragment, for `fragments.py`. The key tells its datagram from others.
PIECE = np.dtype(
    [
        ("key", "u8", (5,)),
        ("row", "i8"),  # of its packet
        ("position", "i8"),  # of its bytes in the datagram
        ("offset", "i8"),  # of its bytes in the batch's data
        ("length", "i8"),
        ("early_packets", "i8"),  # pieces that came before this, the first with a whole header
        ("early_bytes", "i8"),
        ("early_payload", "i8"),
    ]
)

NO_FLOW = -1  # in `slot`

_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION_OPTIONS = 0, 43, 44, 51, 60
_MOST_EXTENSIONS = 32


@inner
def skip_to(packet: Any, at: int) -> None:
    """Count the bytes before `at` as headers."""
    packet.payload_length = max(packet.payload_offset + packet.payload_length - at, 0)
    packet.payload_offset = min(at, packet.offset + packet.captured)


@inner
def _begin(packet: Any, network: int, at: int, total: int) -> None:
    """Start on a network header, which takes the place of any outer one."""
    if packet.network:
        packet.flags |= TUNNELLED
        packet.src_port = packet.dest_port = packet.seq = packet.proto = packet.ip_id = 0
    packet.network, packet.header_start, packet.slot = network, at - packet.offset, 0
    skip_to(packet, at)
    if total:  # 0 with segmentation offload; less than the frame where that is padded
        packet.payload_length = min(packet.payload_length, total)


@inner
def _set_ipv4(packet: Any, src: int, dest: int) -> None:
    packet.src_hi = packet.dest_hi = 0
    packet.src_lo, packet.dest_lo = IPV4_PREFIX | np.uint64(src), IPV4_PREFIX | np.uint64(dest)


@inner
def _note_fragment(packet: Any, piece: Any, ident: int, position: int) -> int:
    if not packet.flags & FRAGMENT:  # of fragments within fragments, follow the outer
        key = piece.key
        key[0], key[1] = packet.src_hi, packet.src_lo
        key[2], key[3] = packet.dest_hi, packet.dest_lo
        key[4] = ident << 1 | packet.flags & TUNNELLED
        piece.position, piece.offset = position, packet.payload_offset
        piece.length = packet.payload_length
    packet.flags |= FRAGMENT
    if position == 0:
        return TRANSPORT
    packet.flags |= HEADLESS
    packet.slot = NO_FLOW
    return DONE


@inner
def read_ipv4(data: Bytes, at: int, end: int, packet: Any, piece: Any) -> Step:
    if at + 20 > end:
        return MALFORMED, at
    first, total, fragment = byte(data, at), be16(data, at + 2), be16(data, at + 6)
    size = (first & 15) * 4
    if first >> 4 != 4 or size < 20 or 0 < total < size:
        return MALFORMED, at
    _begin(packet, IPV4, at, total)
    _set_ipv4(packet, be32(data, at + 12), be32(data, at + 16))
    packet.ip_id = be16(data, at + 4)
    packet.ttl, packet.proto = byte(data, at + 8), byte(data, at + 9)
    skip_to(packet, at + size)
    if fragment & 0x3FFF:
        ident = be16(data, at + 4) << 8 | byte(data, at + 9)
        return _note_fragment(packet, piece, ident, (fragment & 0x1FFF) * 8), at + size
    return TRANSPORT, at + size


@inner
def read_ipv6(data: Bytes, at: int, end: int, packet: Any, piece: Any) -> Step:
    if at + 40 > end or byte(data, at) >> 4 != 6:
        return MALFORMED, at
    src_hi, src_lo = be64(data, at + 8), be64(data, at + 16)
    if src_hi == 0 and src_lo >> np.uint64(32) == 0xFFFF:
        return MALFORMED, at  # a mapped source would pass for that IPv4 host
    length, following = be16(data, at + 4), byte(data, at + 6)
    _begin(packet, IPV6, at, length + 40 if length else 0)
    packet.src_hi, packet.src_lo = src_hi, src_lo
    packet.dest_hi, packet.dest_lo = be64(data, at + 24), be64(data, at + 32)
    packet.ttl = byte(data, at + 7)
    at += 40
    layer = TRANSPORT
    for _ in range(_MOST_EXTENSIONS):
        header = at
        if layer == DONE or at + 8 > end:
            break
        if following in (_HOP_BY_HOP, _ROUTING, _DESTINATION_OPTIONS):
            at += 8 + 8 * byte(data, at + 1)
        elif following == _AUTHENTICATION:
            at += 8 + 4 * byte(data, at + 1)
        elif following == _FRAGMENT_HEADER:
            at += 8
            if be16(data, header + 2) & 0xFFF9:  # or else it is the whole datagram
                skip_to(packet, at)
                position = be16(data, header + 2) & 0xFFF8
                layer = _note_fragment(packet, piece, be32(data, header + 4), position)
        else:
            break
        following = byte(data, header)
    packet.proto = following
    skip_to(packet, at)
    return layer, at


@inner
def read_arp(data: Bytes, at: int, end: int, packet: Any) -> Step:
    if at + 28 > end or be32(data, at + 2) != 0x0800_06_04:  # IPv4 over six-byte addresses
        return MALFORMED, at
    _begin(packet, ARP, at, 28)
    _set_ipv4(packet, be32(data, at + 14), be32(data, at + 24))
    packet.slot, packet.ttl = NO_FLOW, 0
    return DONE, at
