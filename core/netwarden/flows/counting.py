"""Start a flow's record from its first packet, and add each packet to it."""

from typing import Any

from netwarden.flows import tcp
from netwarden.flows.table import channel_of
from netwarden.flows.tcp import CLIENT, SERVER
from netwarden.jit import inner
from netwarden.records import (
    ACK,
    ANSWERED,
    DIRECTED,
    DUPLICATE,
    ECHO_REPLY,
    ECHO_REPLY_V6,
    ESTABLISHED,
    HEADLESS,
    ICMP,
    ICMPV6,
    MIDSTREAM,
    OUTGOING,
    REFUSED,
    RESENT,
    REVERSED,
    RST,
    SECOND,
    STILL_OPEN,
    SYN,
    TCP,
    TUNNELLED,
)

_FIRST_UNPRIVILEGED, _FIRST_EPHEMERAL = 1024, 32_768
_DUPLICATE_WITHIN = SECOND // 100  # sooner than any sender tries again
_MOST_COPIES = 3  # beyond that, identical packets are a flood and not an echo of the capture


@inner
def _port_rank(port: int) -> int:
    """Return how likely a port is a client's."""
    return (port >= _FIRST_UNPRIVILEGED) + (port >= _FIRST_EPHEMERAL)


@inner
def first_sender(packet: Any) -> int:
    """Return which end sent the first packet that we see of a flow."""
    if packet.proto == TCP and packet.tcp_flags & SYN:
        return SERVER if packet.tcp_flags & ACK else CLIENT
    if packet.proto == TCP:
        if not packet.tcp_flags & (ACK | RST) and not packet.flags & HEADLESS:
            return CLIENT  # no connection sends such flags, but scanners do
        return SERVER if _port_rank(packet.src_port) < _port_rank(packet.dest_port) else CLIENT
    if packet.proto in (ICMP, ICMPV6):
        return (
            SERVER
            if packet.icmp_type == (ECHO_REPLY if packet.proto == ICMP else ECHO_REPLY_V6)
            else CLIENT
        )
    to_group = packet.dest_mac >> 40 & 1  # nothing is asked by a broadcast or multicast address
    from_service = 0 < packet.src_port < _FIRST_UNPRIVILEGED <= packet.dest_port
    return SERVER if from_service and not to_group else CLIENT


@inner
def begin(flow: Any, packet: Any, sender: int) -> None:
    if sender == CLIENT:
        flow.src_hi, flow.src_lo, flow.src_port = packet.src_hi, packet.src_lo, packet.src_port
        flow.dest_hi, flow.dest_lo = packet.dest_hi, packet.dest_lo
        flow.dest_port = packet.dest_port
    else:
        flow.dest_hi, flow.dest_lo, flow.dest_port = packet.src_hi, packet.src_lo, packet.src_port
        flow.src_hi, flow.src_lo, flow.src_port = packet.dest_hi, packet.dest_lo, packet.dest_port
    flow.src_mac = packet.src_mac if sender == CLIENT else packet.dest_mac
    flow.flags = packet.flags & (TUNNELLED | DIRECTED | OUTGOING) | (REVERSED if sender else 0)
    flow.flags |= MIDSTREAM if packet.proto == TCP else 0
    flow.channel, flow.proto, flow.rule = channel_of(packet), packet.proto, -1
    flow.start = flow.last = packet.time
    flow.skew = packet.time - packet.stamp
    flow.vlan, flow.interface, flow.ttl = packet.vlan, packet.interface, packet.ttl
    flow.first_tcp_flags = packet.tcp_flags
    flow.icmp_type, flow.icmp_code = packet.icmp_type, packet.icmp_code


@inner
def _is_duplicate(packet: Any, flow: Any, entry: Any, sender: int) -> bool:
    sizes = packet.ip_id << 16 ^ packet.payload_length ^ packet.tcp_flags << 24
    signature = (packet.seq * 0x9E3779B1 + packet.ack * 0x85EBCA6B + sizes | 1 << 31) & 0xFFFF_FFFF
    again = signature == entry.signature[sender] and packet.time - flow.last < _DUPLICATE_WITHIN
    entry.signature[sender] = signature
    entry.copies[sender] = min(entry.copies[sender] + 1, _MOST_COPIES + 1) if again else 0
    return bool(again and entry.copies[sender] <= _MOST_COPIES)


@inner
def add_traffic(flow: Any, sender: int, packets: int, size: int, payload: int) -> None:
    # By multiplying, since no branch predictor knows which end speaks next.
    flow.pkts_toserver += packets * (1 - sender)
    flow.bytes_toserver += size * (1 - sender)
    flow.payload_toserver += payload * (1 - sender)
    flow.pkts_toclient += packets * sender
    flow.bytes_toclient += size * sender
    flow.payload_toclient += payload * sender


@inner
def _add_message(flow: Any, entry: Any, sender: int, size: int) -> None:
    size = min(size, 0xFFFF)
    flow.turns += (flow.turns == 0) | (entry.speaker != sender)
    entry.speaker = sender
    asked, told = size * (1 - sender), size * sender
    flow.first_toserver += asked * (flow.messages_toserver == 0)
    flow.first_toclient += told * (flow.messages_toclient == 0)
    flow.largest_toserver = max(flow.largest_toserver, asked)
    flow.largest_toclient = max(flow.largest_toclient, told)
    flow.messages_toserver += 1 - sender
    flow.messages_toclient += sender


@inner
def add_packet(flow: Any, entry: Any, packet: Any, sender: int) -> None:
    """Count the packet, and bring the flow's flags and `reason` up to it."""
    payload = packet.payload_length + 0
    if packet.flags & HEADLESS:
        payload = 0 if packet.proto == TCP else payload  # TCP counts by its sequence numbers
    else:
        if _is_duplicate(packet, flow, entry, sender):
            packet.flags |= DUPLICATE
            payload = 0
        if packet.proto == TCP:  # duplicates too, for the side of the link that they crossed
            payload = tcp.follow(packet, flow, entry, sender)
        if payload:
            _add_message(flow, entry, sender, packet.payload_length)
    add_traffic(flow, sender, 1, packet.length, payload)
    flow.repeats += packet.flags & (DUPLICATE | RESENT) != 0
    gap = (packet.time - flow.last) * (1 / SECOND)
    flow.last, flow.longest_gap = packet.time, max(flow.longest_gap, gap)
    flow.gap_squares += gap * gap
    if not flow.flags & ESTABLISHED and flow.pkts_toserver and flow.pkts_toclient:
        flow.flags |= ANSWERED
        if packet.proto != TCP:
            flow.flags, flow.reason = flow.flags & ~REFUSED | ESTABLISHED, STILL_OPEN
        elif flow.messages_toserver and flow.messages_toclient and flow.reason == STILL_OPEN:
            flow.flags |= ESTABLISHED
    flow.flags |= ANSWERED if flow.flags & ESTABLISHED else 0
