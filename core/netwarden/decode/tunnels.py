"""Tunnel headers. Where what follows one is no packet, the outer packet stands."""

from netwarden.decode.layers import (
    DONE,
    ETHERNET,
    GENEVE,
    GTP,
    IP,
    LLC,
    MPLS,
    VXLAN,
    Step,
    by_ethertype,
)
from netwarden.jit import inner
from netwarden.machine import be16, byte
from netwarden.records import Bytes

_ERSPAN, _ERSPAN_III = 0x88BE, 0x22EB
_GTP_USER_DATA = 0xFF


@inner
def by_udp_port(port: int) -> int:
    if port == 4789 or port == 8472:  # the second is Linux's default
        return VXLAN
    if port == 6081:
        return GENEVE
    if port == 6635:
        return MPLS
    return GTP if port == 2152 else DONE


@inner
def read_gre(data: Bytes, at: int, end: int) -> Step:
    if at + 4 > end:
        return DONE, at
    bits, protocol = be16(data, at), be16(data, at + 2)
    has_sequence = bits & 0x1000 != 0
    has_acknowledgement = bits & 0x0087 == 0x0081  # in PPTP's version alone
    at += 4 * (1 + (bits & 0xC000 != 0) + (bits & 0x2000 != 0) + has_sequence + has_acknowledgement)
    if protocol == _ERSPAN:
        return ETHERNET, at + (8 if has_sequence else 0)  # type I has no header of its own
    if protocol == _ERSPAN_III and at + 12 <= end:
        holds_ip = byte(data, at + 10) >> 2 & 0x1F == 2
        return IP if holds_ip else ETHERNET, at + (20 if byte(data, at + 11) & 1 else 12)
    layer = by_ethertype(protocol)
    return DONE if layer == LLC else layer, at


@inner
def read_vxlan(data: Bytes, at: int, end: int) -> Step:
    return ETHERNET if at + 8 <= end and byte(data, at) & 0x08 else DONE, at + 8


@inner
def read_geneve(data: Bytes, at: int, end: int) -> Step:
    if at + 8 > end or byte(data, at) >> 6 != 0:
        return DONE, at
    return by_ethertype(be16(data, at + 2)), at + 8 + 4 * (byte(data, at) & 0x3F)


@inner
def read_gtp(data: Bytes, at: int, end: int) -> Step:
    if at + 12 > end or byte(data, at) >> 4 != 3 or byte(data, at + 1) != _GTP_USER_DATA:
        return DONE, at
    bits = byte(data, at)
    if not bits & 7:
        return IP, at + 8
    at += 12
    while bits & 4 and byte(data, at - 1) != 0:  # each header ends with the type of the next
        if at >= end or byte(data, at) == 0 or at + 4 * byte(data, at) > end:
            return DONE, at
        at += 4 * byte(data, at)
    return IP, at
