"""Find the packets in the bytes of a pcap or pcapng file."""

from typing import Any

import numpy as np

from netwarden.jit import inner, kernel
from netwarden.machine import be16, be32, clear, le16, le32, prefetch
from netwarden.records import SECOND, Bytes, Records

LARGEST_PACKET = 1 << 20
LARGEST_BLOCK = 16 << 20
LATEST_SECOND = 1 << 32  # the year 2106: leaves room to add and subtract nanoseconds in 64 bits

SECTION_HEADER, INTERFACE_DESCRIPTION = 0x0A0D0D0A, 1
_OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 2, 3, 6
_READ_AHEAD = 2048  # bytes; each header says where the next one is, so the cache cannot guess

# Why a scan stopped
FULL, NEEDS_BYTES, DESCRIPTION, BAD_LENGTH, BAD_INTERFACE = range(5)

CURSOR = np.dtype(
    [
        ("at", "i8"),
        ("needed", "i8"),  # the size of the record at `at`, as far as it is known
        ("stamp", "i8"),  # of the latest packet, for those that have none
        ("record_header", "i8"),  # its size in pcap; 0 for pcapng
        ("big_endian", "?"),
    ],
    align=True,
)
INTERFACE = np.dtype([("link", "i8"), ("snap", "i8"), ("ticks", "i8"), ("offset", "i8")])


@inner
def _word(data: Bytes, at: int, cursor: Any) -> int:
    return be32(data, at) if cursor.big_endian else le32(data, at)


@inner
def _fill(packet: Any, stamp: int, offset: int, captured: int, length: int, link: int) -> None:
    clear(packet)
    packet.stamp, packet.offset, packet.captured, packet.link = stamp, offset, captured, link
    packet.length = max(length, captured) if length <= LARGEST_BLOCK else captured


@inner
def _pcap_record(data: Bytes, cursor: Any, interface: Any, packet: Any) -> int:
    at = cursor.at
    cursor.needed = cursor.record_header
    if at + cursor.needed > len(data):
        return NEEDS_BYTES
    captured, length = _word(data, at + 8, cursor), _word(data, at + 12, cursor)
    seconds = _word(data, at, cursor)
    if captured > LARGEST_PACKET or captured | length | seconds == 0:
        return BAD_LENGTH
    cursor.needed += captured
    if at + cursor.needed > len(data):
        return NEEDS_BYTES
    fraction = _word(data, at + 4, cursor) * (1 if interface.ticks == SECOND else 1000)
    stamp = seconds * SECOND + fraction
    _fill(packet, stamp, at + cursor.record_header, captured, length, interface.link)
    return FULL


@inner
def _nanoseconds(ticks: int, interface: Any) -> int:
    """Return a pcapng timestamp in nanoseconds, or -1 if no clock ever showed it."""
    if interface.ticks == 1_000_000:  # by a constant, which is far cheaper to divide by
        seconds, fraction = ticks // 1_000_000, ticks % 1_000_000 * 1000
    else:
        seconds, rest = ticks // interface.ticks, ticks % interface.ticks
        exact = interface.ticks <= SECOND  # or the product may not fit in 64 bits
        rough = int(rest / interface.ticks * SECOND)
        fraction = rest * SECOND // interface.ticks if exact else rough
    seconds += interface.offset
    return seconds * SECOND + fraction if ticks >= 0 and 0 <= seconds < LATEST_SECOND else -1


@inner
def _pcapng_packet(data: Bytes, cursor: Any, kind: int, interfaces: Records, packet: Any) -> int:
    at, header = cursor.at, 12 if kind == _SIMPLE_PACKET else 28
    room = cursor.needed - header - 4
    if room < 0:
        return BAD_LENGTH
    number = 0
    if kind == _ENHANCED_PACKET:
        number = _word(data, at + 8, cursor)
    elif kind == _OLD_PACKET:
        number = be16(data, at + 8) if cursor.big_endian else le16(data, at + 8)
    if number >= len(interfaces):
        return BAD_INTERFACE
    interface, length = interfaces[number], _word(data, at + header - 4, cursor)
    if kind == _SIMPLE_PACKET:
        captured = min(length, room, interface.snap or room)
    else:
        captured = _word(data, at + 20, cursor)
        ticks = _word(data, at + 12, cursor) << 32 | _word(data, at + 16, cursor)
        stamp = _nanoseconds(ticks, interface)
        cursor.stamp = stamp if stamp >= 0 else cursor.stamp
    if captured > room:
        return BAD_LENGTH
    _fill(packet, cursor.stamp, at + header, captured, length, interface.link)
    packet.interface = number
    return FULL


@inner
def _pcapng_record(data: Bytes, cursor: Any, interfaces: Records, packet: Any) -> int:
    """Pass over blocks that say nothing about packets, and read the next one that does."""
    while True:
        cursor.needed = 12
        if cursor.at + cursor.needed > len(data):
            return NEEDS_BYTES
        kind = _word(data, cursor.at, cursor)
        if kind == SECTION_HEADER:
            cursor.big_endian = be32(data, cursor.at + 8) == 0x1A2B3C4D
        size = cursor.needed = _word(data, cursor.at + 4, cursor)
        if size < 12 or size > LARGEST_BLOCK or size % 4:
            return BAD_LENGTH
        if cursor.at + size > len(data):
            return NEEDS_BYTES
        if _word(data, cursor.at + size - 4, cursor) != size:
            return BAD_LENGTH
        if kind in (SECTION_HEADER, INTERFACE_DESCRIPTION):
            return DESCRIPTION
        if kind in (_ENHANCED_PACKET, _SIMPLE_PACKET, _OLD_PACKET):
            return _pcapng_packet(data, cursor, kind, interfaces, packet)
        cursor.at += size


@kernel
def scan(data: Bytes, cursors: Records, interfaces: Records, packets: Records) -> tuple[int, int]:
    """Fill `packets` from the cursor on. Return how many there are, and why there are no more."""
    cursor = cursors[0]
    fetched = cursor.at
    for count in range(len(packets)):
        while fetched < cursor.at + _READ_AHEAD:
            prefetch(data, fetched)
            fetched += 64
        if cursor.record_header:
            status = _pcap_record(data, cursor, interfaces[0], packets[count])
        else:
            status = _pcapng_record(data, cursor, interfaces, packets[count])
        if status != FULL:
            return count, status
        cursor.at += cursor.needed
    return len(packets), FULL
