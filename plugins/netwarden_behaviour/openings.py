"""Follow each flow until its first packet has been taken up by the other end.

A reply need not be in the capture: a sender that goes on as if it had one has had one.
"""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.records import ACK, FIRST, RST, SCTP, SYN, TCP, TO_SERVER, UDP, Bytes
from netwarden_behaviour import amplification, host_sweep, probes, syn_flood, udp_flood
from netwarden_behaviour.notebook import (
    AMPLIFICATION,
    SYN_FLOOD,
    UDP_FLOOD,
    file_under_victim,
    turn_round,
    write_clue,
)
from netwarden_behaviour.payload import end_of, is_unicast
from netwarden_behaviour.probes import NO_PROBE

_REFUND = 2.0  # times a flow's weight: a flood must outnumber the flows that come about
_LONGEST_PROBE = 6  # packets; more make a stream
_SCTP_CHUNK_AT, _SCTP_ABORT = 4, 6

OPENING = np.dtype(
    [
        ("flow", "i8"),
        ("time", "i8"),
        ("probe", "i4"),
        ("charged", "f4"),  # the weight of its clues for a flood of this kind
        ("kind", "u1"),
        ("pending", "?"),
        ("side", "u1"),  # TO_SERVER or 0, as in its first packet
        ("first_flags", "u1"),
        ("sent", "u1"),
        ("service", "u1"),  # for `conversations`
    ],
    align=True,
)


@inner
def _charge(notebook: Any, data: Bytes, packet: Any, opening: Any) -> None:
    """Show the floods a packet that nobody has asked for so far."""
    kind, weight = SYN_FLOOD, 0.0
    if packet.proto == UDP:
        kind, weight = AMPLIFICATION, amplification.weigh_datagram(notebook, packet)
        if weight == 0:
            kind, weight = UDP_FLOOD, udp_flood.weigh(notebook, data, packet)
    elif packet.tcp_flags & (SYN | ACK | RST) == SYN:
        weight = syn_flood.weigh(data, packet)
    elif packet.tcp_flags & (SYN | ACK | RST) == SYN | ACK:
        kind, weight = AMPLIFICATION, amplification.SYN_ACK
    if weight > 0 and is_unicast(packet):
        clue = write_clue(notebook, kind, packet, weight)
        clue.port = packet.src_port if kind == AMPLIFICATION else packet.dest_port
        file_under_victim(notebook, clue)
        opening.kind, opening.charged = kind, opening.charged + weight


@inner
def _take_up(notebook: Any, packet: Any, opening: Any, from_opener: bool) -> None:
    opening.pending = False
    if opening.charged > 0:
        clue = write_clue(notebook, np.int64(opening.kind), packet, -_REFUND * opening.charged)
        if not from_opener:
            turn_round(clue, packet)
        file_under_victim(notebook, clue)
    host_sweep.note_router(notebook, packet)


@inner
def _is_refusal(data: Bytes, packet: Any) -> bool:
    chunk = packet.payload_offset + _SCTP_CHUNK_AT
    if packet.proto == SCTP and chunk < end_of(packet):
        return bool(data[chunk] == _SCTP_ABORT)
    return bool(packet.tcp_flags & RST)


@inner
def _goes_on(packet: Any, opening: Any, from_opener: bool) -> bool:
    """Return whether the packet shows that the two ends talk."""
    if packet.proto != TCP:
        return not from_opener
    if packet.tcp_flags & (SYN | ACK | RST) != ACK:
        return False
    if opening.first_flags & SYN:
        return from_opener or bool(opening.first_flags & ACK or packet.payload_length)
    return not from_opener or bool(packet.payload_length)


@inner
def follow(notebook: Any, held: Any, data: Bytes, packet: Any, opening: Any) -> None:
    """Take a flow's first packet, or a later one while its opening is pending."""
    if packet.flags & FIRST:
        opening.side = packet.flags & TO_SERVER
        opening.first_flags, opening.charged, opening.sent = packet.tcp_flags, 0, 0
        opening.probe = probes.hold(notebook, held, packet)
    from_opener = packet.flags & TO_SERVER == opening.side
    refused = not from_opener and _is_refusal(data, packet)
    goes_on = not (packet.flags & FIRST or refused) and _goes_on(packet, opening, from_opener)
    if goes_on:
        _take_up(notebook, packet, opening, from_opener)
    elif from_opener:
        opening.sent = min(opening.sent + 1, _LONGEST_PROBE + 1)
        _charge(notebook, data, packet, opening)
    place = probes.place_of(held, opening.probe + 0)
    if place == NO_PROBE:
        return
    if refused:  # which leaves nothing to wait for
        probes.settle(notebook, held, place, packet.time)
    elif goes_on or not from_opener:
        held.outcomes[place] = probes.ANSWERED
    elif opening.sent > _LONGEST_PROBE:
        held.outcomes[place] = probes.SETTLED
