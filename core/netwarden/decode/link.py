"""Link headers and tags: everything in front of IP."""

from typing import Any

from netwarden.decode.layers import (
    ETHERNET,
    FOREIGN,
    IP,
    IP4,
    IP6,
    LLC,
    MALFORMED,
    MPLS,
    PPP,
    PPPOE,
    UNKNOWN_LINK,
    WIFI,
    Step,
    by_ethertype,
)
from netwarden.jit import inner
from netwarden.machine import be16, be32, byte, le16, le32
from netwarden.records import DIRECTED, OUTGOING, Bytes

# LINKTYPE numbers
NULL, EN10MB, PPP_LINK, PPP_HDLC, PPP_ETHER = 0, 1, 9, 50, 51
RAW, CISCO_HDLC, IEEE_802_11, LOOP, LINUX_SLL = 101, 104, 105, 108, 113
PFLOG, PRISM, RADIOTAP, PPI, RAW_IPV4, RAW_IPV6 = 117, 119, 127, 192, 228, 229
NFLOG, LINUX_SLL2, OLD_RAW, OPENBSD_RAW = 239, 276, 12, 14

_SENT_BY_US = 4  # sll_pkttype
_NFLOG_PAYLOAD = 9


@inner
def read_mac(data: Bytes, at: int) -> int:
    return be16(data, at) << 32 | be32(data, at + 2)


@inner
def read_link(data: Bytes, at: int, end: int, packet: Any) -> Step:
    link = packet.link
    if link == EN10MB:
        return ETHERNET, at
    if link in (RAW, RAW_IPV4, RAW_IPV6, OLD_RAW, OPENBSD_RAW):
        return IP, at
    if link in (LINUX_SLL, LINUX_SLL2):
        return _read_cooked(data, at, end, packet)
    if link in (NULL, LOOP):
        return IP, at + 4  # the family's number differs between systems; the IP version does not
    if link in (PPP_LINK, PPP_HDLC, CISCO_HDLC):
        if at + 4 <= end and byte(data, at) & 0x7F == 0x0F:  # Cisco's framing
            return by_ethertype(be16(data, at + 2)), at + 4
        return PPP, at
    if link == PPP_ETHER:
        return PPPOE, at
    if link == IEEE_802_11:
        return WIFI, at
    if link in (RADIOTAP, PPI, PRISM, PFLOG, NFLOG):
        return _read_preamble(data, at, end, link) if at + 8 <= end else (MALFORMED, at)
    return UNKNOWN_LINK, at


@inner
def _read_cooked(data: Bytes, at: int, end: int, packet: Any) -> Step:
    """Read the header that Linux makes up for `tcpdump -i any`."""
    second = packet.link == LINUX_SLL2
    size = 20 if second else 16
    if at + size > end:
        return MALFORMED, at
    if byte(data, at + (10 if second else 1)) == _SENT_BY_US and not packet.flags & DIRECTED:
        packet.flags |= OUTGOING
    if byte(data, at + (11 if second else 5)) == 6:
        packet.src_mac = read_mac(data, at + (12 if second else 6))
    return by_ethertype(be16(data, at if second else at + 14)), at + size


@inner
def _read_preamble(data: Bytes, at: int, end: int, link: int) -> Step:
    """Pass over what a radio or a firewall's log puts in front of the packet."""
    if link == RADIOTAP:
        return WIFI, at + le16(data, at + 2)
    if link == PPI:
        return ETHERNET if le32(data, at + 4) == EN10MB else WIFI, at + le16(data, at + 2)
    if link == PRISM:
        return WIFI, at + le32(data, at + 4)
    if link == PFLOG:
        return IP, at + (byte(data, at) + 3 & ~3)
    at += 4
    while at + 4 <= end:  # attributes, in the byte order of the machine that captured them
        little = byte(data, at + 3) == 0
        size = le16(data, at) if little else be16(data, at)
        if byte(data, at + (2 if little else 3)) == _NFLOG_PAYLOAD:
            return IP, at + 4
        at += max(size + 3 & ~3, 4)
    return FOREIGN, at


@inner
def read_ethernet(data: Bytes, at: int, end: int, packet: Any) -> Step:
    if at + 14 > end:
        return MALFORMED, at
    packet.dest_mac, packet.src_mac = read_mac(data, at), read_mac(data, at + 6)
    return by_ethertype(be16(data, at + 12)), at + 14


@inner
def read_vlan(data: Bytes, at: int, end: int, packet: Any) -> Step:
    if at + 4 > end:
        return MALFORMED, at
    if packet.vlan == 0:
        packet.vlan = be16(data, at) & 0x0FFF
    return by_ethertype(be16(data, at + 2)), at + 4


@inner
def read_mpls(data: Bytes, at: int, end: int) -> Step:
    if at + 5 > end:
        return MALFORMED, at
    if not byte(data, at + 2) & 1:  # not the bottom of the stack
        return MPLS, at + 4
    # Nothing names the payload. 0 starts a pseudowire's control word.
    first = byte(data, at + 4) >> 4
    return (ETHERNET, at + 8) if first == 0 else (IP if first in (4, 6) else FOREIGN, at + 4)


@inner
def read_ppp(data: Bytes, at: int, end: int) -> Step:
    if at + 2 <= end and be16(data, at) == 0xFF03:
        at += 2
    if at + 2 > end:
        return MALFORMED, at
    size = 1 if byte(data, at) & 1 else 2  # the protocol field may be compressed
    protocol = byte(data, at) if size == 1 else be16(data, at)
    if protocol == 0x21:
        return IP4, at + size
    if protocol == 0x57:
        return IP6, at + size
    return MPLS if protocol == 0x0281 else FOREIGN, at + size


@inner
def read_llc(data: Bytes, at: int, end: int) -> Step:
    if at + 8 <= end and be32(data, at) == 0xAAAA0300 and be16(data, at + 4) in (0, 0xF8):  # SNAP
        return by_ethertype(be16(data, at + 6)), at + 8
    return FOREIGN, at


@inner
def read_wifi(data: Bytes, at: int, end: int, packet: Any) -> Step:
    """Read an 802.11 frame, if it carries data in the clear."""
    if at + 24 > end:
        return FOREIGN, at
    kind, bits = byte(data, at), byte(data, at + 1)
    is_data, has_quality, protected = kind & 0x4C == 0x08, kind & 0x80 != 0, bits & 0x40 != 0
    to_network, from_network = bits & 1 != 0, bits & 2 != 0
    size = 30 if to_network and from_network else 24
    if not is_data or protected or at + size + 10 > end:
        return FOREIGN, at
    packet.dest_mac = read_mac(data, at + (16 if to_network else 4))
    packet.src_mac = read_mac(data, at + (24 if size == 30 else 16 if from_network else 10))
    if has_quality:
        aggregated = byte(data, at + size) & 0x80 != 0  # then the first subframe is read
        size += (6 if bits & 0x80 else 2) + (14 if aggregated else 0)
    padded = at + size + 2 <= end and be16(data, at + size) != 0xAAAA  # some drivers align the body
    return LLC, at + (size + 3 & ~3 if padded else size)
