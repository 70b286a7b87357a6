"""The one pass over the packets, which shows each to the detectors that it concerns."""

from typing import Any, NamedTuple

import numpy as np

from netwarden.jit import inner, kernel
from netwarden.machine import prefetch
from netwarden.records import (
    ARP,
    DUPLICATE,
    ECHO_REPLY,
    ECHO_REPLY_V6,
    ECHO_REQUEST,
    ECHO_REQUEST_V6,
    FIRST,
    FRAGMENT,
    HEADLESS,
    ICMP,
    ICMPV6,
    RESENT,
    TCP,
    UDP,
    UNREACHABLE,
    UNREACHABLE_V6,
    Bytes,
    Records,
)
from netwarden_behaviour import (
    amplification,
    beaconing,
    conversations,
    dga,
    dns_tunnel,
    domains,
    icmp_flood,
    names,
    neighbours,
    openings,
    probes,
    udp_flood,
)
from netwarden_behaviour.notebook import close, expect, new_notebook, source_of, turn_pages
from netwarden_behaviour.ports import NAMES, REFLECTOR
from netwarden_behaviour.settings import BehaviourSettings
from netwarden_behaviour.talk import IGNORED, TALK, UNKNOWN

_DNS_PORT = 53
_TIMESTAMP_REQUEST, _PORT_UNREACHABLE, _PORT_UNREACHABLE_V6 = 13, 3, 4
_AHEAD = 8  # packets
_BLOCK = 512  # packets that are chosen from at a time


class Memory(NamedTuple):
    """Everything that the pass keeps between batches."""

    notebook: Records
    probes: Records
    seen: Records
    openings: Records  # this and the next by a flow's slot
    talks: Records
    suffixes: domains.Suffixes
    chosen: Records  # rows of the current block


def new_memory(flow_slots: int, settings: BehaviourSettings) -> Memory:
    return Memory(
        new_notebook(),
        np.zeros(1, probes.PROBES),
        np.zeros(1, names.SEEN),
        np.zeros(flow_slots, openings.OPENING),
        np.zeros(flow_slots, TALK),
        domains.load_suffixes(settings.dns_tunnel.ignored_domains),
        np.zeros(_BLOCK, np.int64),
    )


@inner
def _is_icmp(packet: Any) -> bool:
    return bool((packet.proto == ICMP) | (packet.proto == ICMPV6))


@inner
def _take_icmp(notebook: Any, data: Bytes, packet: Any) -> bool:
    """Return whether the message is part of a ping, which opens a flow like any other."""
    kind, six = packet.icmp_type, packet.proto == ICMPV6
    if six and neighbours.SOLICITATION <= kind <= neighbours.ADVERTISEMENT:
        neighbours.follow(notebook, data, packet)
        return False
    unreachable = kind == (UNREACHABLE_V6 if six else UNREACHABLE)
    if unreachable and packet.icmp_code == (_PORT_UNREACHABLE_V6 if six else _PORT_UNREACHABLE):
        udp_flood.note_refusal(notebook, packet)
    asks = kind == ECHO_REQUEST_V6 if six else kind in (ECHO_REQUEST, _TIMESTAMP_REQUEST)
    icmp_flood.note_message(notebook, packet, asks)
    return bool(
        asks or (kind == (ECHO_REPLY_V6 if six else ECHO_REPLY) and not packet.flags & FIRST)
    )


@inner
def _take_dns(memory: Memory, data: Bytes, packet: Any, message: Any, row: int) -> None:
    notebook = memory.notebook[0]
    if message.response:
        names.keep_answers(memory.seen[0], data, packet, message)
    if message.server_port == _DNS_PORT:
        parts = domains.split(memory.suffixes, message)
        if parts[0] != domains.IGNORED:
            dns_tunnel.note_name(notebook, data, packet, message, row, parts)
            dga.note_name(notebook, packet, message, row, parts)


@inner
def _take_packet(memory: Memory, data: Bytes, packet: Any) -> None:
    notebook, proto = memory.notebook[0], packet.proto
    followed = not packet.flags & HEADLESS or proto == UDP
    if packet.network == ARP:
        neighbours.follow(notebook, data, packet)
    elif _is_icmp(packet):
        followed = _take_icmp(notebook, data, packet)
    if packet.slot < 0:
        if proto == UDP and packet.flags & FRAGMENT:
            udp_flood.note_orphan(notebook, packet)
        return
    opening = memory.openings[packet.slot]
    if packet.flags & FIRST:
        opening.flow, opening.time, opening.pending = packet.flow, packet.time, followed
        opening.service = UNKNOWN if proto == TCP else IGNORED
    if not followed:
        return
    if opening.pending:
        openings.follow(notebook, memory.probes[0], data, packet, opening)
        if beaconing.is_call(packet):
            beaconing.note_call(notebook, packet)
    if proto == UDP and not opening.pending and packet.payload_length >= amplification.LARGE:
        amplification.note_answer(notebook, data, packet)
    if conversations.concerns(packet, opening.service) and not packet.flags & RESENT:
        talk = memory.talks[packet.slot]
        conversations.follow(notebook, memory.seen[0], data, packet, opening, talk)


@inner
def _choose(memory: Memory, packets: Records, first: int, last: int) -> int:
    """List the rows that may matter, and return their number. Most packets do not: they are the
    bulk of a flow that is known. No branch predictor can tell which, so this does not branch."""
    count, roles = 0, memory.notebook[0].roles
    for row in range(first, last):
        prefetch(packets, row + 6 * _AHEAD)
        prefetch(memory.openings, packets[min(row + 2 * _AHEAD, len(packets) - 1)].slot)
        packet = packets[row]
        opening, role = memory.openings[max(packet.slot, 0)], roles[packet.src_port]
        known = (packet.slot >= 0) & (opening.flow == packet.flow) & (opening.service != UNKNOWN)
        wanted = opening.pending | conversations.concerns(packet, opening.service)
        answer = (role & REFLECTOR != 0) & (packet.payload_length >= amplification.LARGE)
        other = ((role | roles[packet.dest_port]) & NAMES != 0) | _is_icmp(packet)
        memory.chosen[count] = row
        count += wanted | answer | other | (not known)
    return count


@inner
def _fetch_ahead(memory: Memory, data: Bytes, packet: Any) -> None:
    prefetch(data, packet.payload_offset)
    if packet.flags & FIRST:
        prefetch(data, packet.offset + packet.header_start)
        expect(memory.notebook[0], source_of(packet))
    else:
        prefetch(memory.talks, packet.slot)


@kernel
def sift(
    memory: Memory, data: Bytes, packets: Records, dns: Records, row: int, dns_row: int, end: int,
    final: bool,
) -> tuple[int, int, int]:  # fmt: skip
    """Go on from a row until the batch ends, the notebook is full or a period of names is over.

    Return the next rows, past the last when all is done, and the time up to which no clue is due.
    """
    notebook, held, seen = memory.notebook[0], memory.probes[0], memory.seen[0]
    turn_pages(notebook)
    index, count, unseen = 0, 0, row
    while True:
        while index == count and unseen < len(packets):
            first, unseen = unseen, min(unseen + _BLOCK, len(packets))
            index, count = 0, _choose(memory, packets, first, unseen)
        past_last = index == count
        row = len(packets) if past_last else memory.chosen[index]
        now = end if past_last else packets[row].time
        probes.release(notebook, held, now, final and past_last)
        if notebook.full or past_last or names.begins_period(seen, now):
            close(notebook)
            return (row, dns_row, 0) if notebook.full else (row + past_last, dns_row, now)
        _fetch_ahead(memory, data, packets[memory.chosen[min(index + _AHEAD, count - 1)]])
        if not packets[row].flags & DUPLICATE:
            _take_packet(memory, data, packets[row])
        while dns_row < len(dns) and dns[dns_row].packet <= row:
            _take_dns(memory, data, packets[dns[dns_row].packet], dns[dns_row], dns_row)
            dns_row += 1
        index += 1
