"""Read the packets out of TPACKET_V3 blocks."""

import numpy as np

from netwarden.decode.link import RAW
from netwarden.jit import inner, kernel
from netwarden.machine import byte, clear, le16, le32
from netwarden.records import DIRECTED, OUTGOING, SECOND, Bytes, Records

# What is known of a kernel's interface index. `position` is its place among the watched.
KNOWN_LINK = np.dtype(
    [("index", "i4"), ("position", "u2"), ("type", "u2"), ("loopback", "?")], align=True
)

# Offsets in struct tpacket_block_desc
BLOCK_STATUS, _BLOCK_PACKETS, _BLOCK_FIRST = 8, 12, 16
# Offsets in struct tpacket3_hdr, and in the struct sockaddr_ll behind it
_NEXT, _SECONDS, _NANOSECONDS, _CAPTURED, _LENGTH, _STATUS, _MAC, _NET = 0, 4, 8, 12, 16, 20, 24, 26
_VLAN_TAG, _INTERFACE, _PACKET_TYPE = 32, 52, 58

_VLAN_VALID = 1 << 4
_TO_OTHER_HOST, _SENT_BY_US = 3, 4


@inner
def _find_link(links: Records, index: int) -> int:
    for row in range(len(links)):
        if links[row].index == index:
            return row
    return 0


@inner
def _read_header(data: Bytes, at: int, links: Records, packets: Records, row: int) -> None:
    packet, link = packets[row], links[_find_link(links, le32(data, at + _INTERFACE))]
    clear(packet)
    skipped = le16(data, at + _NET) - le16(data, at + _MAC) if link.type == RAW else 0
    packet.stamp = le32(data, at + _SECONDS) * SECOND + le32(data, at + _NANOSECONDS)
    packet.offset = at + le16(data, at + _MAC) + skipped
    packet.captured = max(le32(data, at + _CAPTURED) - skipped, 0)
    packet.length = max(le32(data, at + _LENGTH) - skipped, 0)
    packet.link, packet.interface = link.type, link.position
    if le32(data, at + _STATUS) & _VLAN_VALID:
        packet.vlan = le32(data, at + _VLAN_TAG) & 0x0FFF
    direction = byte(data, at + _PACKET_TYPE)
    # What a mirror port overhears, and what stays on loopback, goes neither in nor out.
    if direction != _TO_OTHER_HOST and not link.loopback:
        packet.flags = DIRECTED | (OUTGOING if direction == _SENT_BY_US else 0)


@kernel
def read_block(data: Bytes, block: int, links: Records, packets: Records, first_row: int) -> None:
    """Fill a row for each packet of the block that starts at `data[block]`."""
    at = block + le32(data, block + _BLOCK_FIRST)
    for row in range(first_row, first_row + le32(data, block + _BLOCK_PACKETS)):
        _read_header(data, at, links, packets, row)
        at += le32(data, at + _NEXT)
