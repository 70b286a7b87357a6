"""TCP, UDP, ICMP and what else follows an IP header."""

from typing import Any

from netwarden.decode.layers import DONE, GRE, IP4, IP6, MPLS, Step
from netwarden.decode.network import NO_FLOW, skip_to
from netwarden.decode.tunnels import by_udp_port
from netwarden.jit import inner
from netwarden.machine import be16, be32, byte
from netwarden.records import (
    ECHO_REPLY,
    ECHO_REPLY_V6,
    ECHO_REQUEST,
    ECHO_REQUEST_V6,
    FRAGMENT,
    HEADLESS,
    ICMP,
    ICMPV6,
    SCTP,
    TCP,
    UDP,
    UNREACHABLE,
    UNREACHABLE_V6,
    Bytes,
)

TCP_FIELDS = 16  # bytes of the header that say something we keep
_IP_IN_IP, _IPV6_IN_IP, _GRE, _DCCP, _UDP_LITE, _MPLS_IN_IP = 4, 41, 47, 33, 136, 137


@inner
def is_echo(packet: Any) -> bool:
    if packet.proto == ICMP:
        return packet.icmp_type in (ECHO_REQUEST, ECHO_REPLY)
    return bool(packet.proto == ICMPV6 and ECHO_REQUEST_V6 <= packet.icmp_type <= ECHO_REPLY_V6)


@inner
def is_unreachable(packet: Any) -> bool:
    if packet.proto == ICMP:  # code 4 only asks for smaller packets
        return bool(packet.icmp_type == UNREACHABLE and packet.icmp_code != 4)
    return bool(packet.proto == ICMPV6 and packet.icmp_type == UNREACHABLE_V6)


@inner
def read_tcp_fields(data: Bytes, at: int, packet: Any) -> int:
    """Read the first `TCP_FIELDS` bytes, and return the size of the whole header."""
    packet.src_port, packet.dest_port = be16(data, at), be16(data, at + 2)
    packet.seq, packet.ack = be32(data, at + 4), be32(data, at + 8)
    packet.tcp_flags, packet.window = byte(data, at + 13), be16(data, at + 14)
    return max(byte(data, at + 12) >> 4, 5) * 4


@inner
def _read_cut_header(data: Bytes, at: int, end: int, packet: Any, usual_size: int) -> None:
    """Keep the ports at least. ICMP errors quote eight bytes, and short snap lengths leave few."""
    packet.flags |= HEADLESS
    if at + 4 <= end:
        packet.src_port, packet.dest_port = be16(data, at), be16(data, at + 2)
    if at + 4 > end or (packet.flags & FRAGMENT and packet.payload_length < TCP_FIELDS):
        packet.slot = NO_FLOW
    skip_to(packet, at + usual_size)


@inner
def read_transport(data: Bytes, at: int, end: int, packet: Any) -> Step:
    end = min(end, at + packet.payload_length)
    proto = packet.proto
    if proto == TCP and at + TCP_FIELDS <= end:
        skip_to(packet, at + read_tcp_fields(data, at, packet))
    elif proto in (UDP, _UDP_LITE, SCTP, _DCCP) and at + 8 <= end:
        packet.src_port, packet.dest_port = be16(data, at), be16(data, at + 2)
        packet.seq = be16(data, at + 6)
        skip_to(packet, at + 8)
        return by_udp_port(be16(data, at + 2)) if proto == UDP else DONE, at + 8
    elif proto in (TCP, UDP):
        _read_cut_header(data, at, end, packet, 20 if proto == TCP else 8)
    elif proto in (ICMP, ICMPV6):
        _read_icmp(data, at, end, packet)
    elif proto in (_IP_IN_IP, _IPV6_IN_IP):
        return IP4 if proto == _IP_IN_IP else IP6, at
    elif proto in (_GRE, _MPLS_IN_IP):
        return GRE if proto == _GRE else MPLS, at
    return DONE, at


@inner
def _read_icmp(data: Bytes, at: int, end: int, packet: Any) -> None:
    if at + 2 > end:
        packet.flags |= HEADLESS
        packet.slot = NO_FLOW
        return
    packet.icmp_type, packet.icmp_code = byte(data, at), byte(data, at + 1)
    if at + 8 <= end and is_echo(packet):
        packet.ack, packet.seq = be16(data, at + 4), be16(data, at + 6)
    elif at + 4 <= end:
        packet.seq = be16(data, at + 2)  # the checksum, which tells a new message from a duplicate
    skip_to(packet, at + 8)
