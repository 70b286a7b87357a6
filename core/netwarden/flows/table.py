"""The flow table: finding a packet's flow, and the queues by which flows fall due.

Each flow waits in one queue. All flows of a queue wait equally long, so a queue is always sorted,
and few packets have to move their flow: whether that is still in use is checked when it falls due.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.decode.transport import is_echo
from netwarden.flows.settings import FlowSettings
from netwarden.index import (
    Index,
    insert,
    mix,
    new_index,
    new_secret,
    next_candidate,
    remove,
    to_code,
)
from netwarden.jit import inner
from netwarden.machine import clear, prefetch
from netwarden.memory import aligned_zeros
from netwarden.records import FLOW, SECOND, TUNNELLED, Records

CLOSING, UNANSWERED, ACTIVE, IDLE = range(4)  # the last holds TCP connections that have gone quiet
NEVER = (1 << 63) - 1
_NONE = -1
_RESERVED_PART = 16  # of the table stays open to new flows, however many are established


# What the tracker knows of a flow beyond its record. A pair is (client, server).
TRACKING = np.dtype(
    [
        ("due", "i8"),
        ("reported", "i8"),  # the time of its opening, or of its latest INTERVAL record
        ("before", "i4"),
        ("after", "i4"),  # in its queue; for a free slot, the next free one
        ("code", "i4"),
        ("initial_seq", "u4", (2,)),
        ("next_seq", "u4", (2,)),
        ("signature", "u4", (2,)),  # of the latest packet
        ("copies", "u1", (2,)),  # how often that has come again
        ("seen", "u1", (2,)),  # bits that `tcp.py` names
        ("queue", "u1"),
        ("speaker", "u1"),  # who sent the latest message
        ("spare", "u1", (6,)),  # fills the cache line
    ],
    align=True,
)
_QUEUE = np.dtype([("first", "i8"), ("last", "i8"), ("size", "i8"), ("due", "i8"), ("wait", "i8")])
_STATE = np.dtype(
    [
        (name, "i8")
        for name in (
            "clock",  # the time of the latest packet or tick
            "skew",  # what is added to stamps, since they were set back
            "now",  # how far flows have been brought
            "used", "free", "written", "row", "piece", "quote",
            "packets", "bytes", "flows", "evicted",
            "interval", "unanswered_timeout", "timeout", "tcp_timeout", "closed_timeout",
        )
    ]
)  # fmt: skip


class FlowTable(NamedTuple):
    hashed: Index
    flows: Records
    tracking: Records
    queues: Records
    state: Records
    secret: NDArray[np.uint64]


def new_table(settings: FlowSettings) -> FlowTable:
    queues, state = np.zeros(4, _QUEUE), np.zeros(1, _STATE)
    for name in "interval", "unanswered_timeout", "timeout", "tcp_timeout", "closed_timeout":
        state[name] = max(round(getattr(settings, name) * SECOND), 1)
    queues["first"] = queues["last"] = state["free"] = _NONE
    queues["due"] = NEVER
    (times,) = state
    idle = max(times["tcp_timeout"] - 2 * times["interval"], 1)
    queues["wait"] = times["closed_timeout"], times["unanswered_timeout"], times["interval"], idle
    flows, tracking = (aligned_zeros(settings.capacity, kind) for kind in (FLOW, TRACKING))
    return FlowTable(new_index(settings.capacity), flows, tracking, queues, state, new_secret())


@inner
def channel_of(packet: Any) -> int:
    """Return what tells flows between the same two ends apart."""
    ping = packet.ack << 16 | 0x200 if is_echo(packet) else 0
    return int(ping | (packet.flags & TUNNELLED) << 8 | packet.proto)


@inner
def code_of(packet: Any, secret: NDArray[np.uint64]) -> int:
    """Hash the packet's flow key, alike in both directions."""
    one = mix(mix(packet.src_hi, packet.src_lo, secret), np.uint64(packet.src_port), secret)
    other = mix(mix(packet.dest_hi, packet.dest_lo, secret), np.uint64(packet.dest_port), secret)
    return to_code(mix(one + other, np.uint64(channel_of(packet)), secret))


@inner
def _is_from(packet: Any, hi: int, lo: int, port: int) -> bool:
    return bool((packet.src_lo == lo) & (packet.src_hi == hi) & (packet.src_port == port))


@inner
def _is_to(packet: Any, hi: int, lo: int, port: int) -> bool:
    return bool((packet.dest_lo == lo) & (packet.dest_hi == hi) & (packet.dest_port == port))


@inner
def find(table: FlowTable, packet: Any, code: int) -> tuple[int, int]:
    """Return the slot of the packet's flow or -1, and its sender: 0 the client, 1 the server."""
    place, channel = code, channel_of(packet)
    while True:
        slot, place = next_candidate(table.hashed, code, place)
        if slot < 0:
            return slot, 0
        flow = table.flows[slot]
        forth = _is_from(packet, flow.src_hi, flow.src_lo, flow.src_port) & _is_to(
            packet, flow.dest_hi, flow.dest_lo, flow.dest_port
        )
        back = _is_to(packet, flow.src_hi, flow.src_lo, flow.src_port) & _is_from(
            packet, flow.dest_hi, flow.dest_lo, flow.dest_port
        )
        if (forth | back) & (flow.channel == channel):
            return slot, 1 - forth


@inner
def enqueue(table: FlowTable, slot: int, which: int) -> None:
    queue, entry = table.queues[which], table.tracking[slot]
    entry.queue, entry.due = which, table.state[0].now + queue.wait
    entry.before, entry.after = queue.last, _NONE
    if queue.size:
        table.tracking[queue.last].after = slot
    else:
        queue.first, queue.due = slot, entry.due
    queue.last = slot
    queue.size += 1


@inner
def dequeue(table: FlowTable, slot: int) -> None:
    entry = table.tracking[slot]
    queue = table.queues[entry.queue]
    queue.size -= 1
    if entry.after == _NONE:
        queue.last = entry.before
    else:
        table.tracking[entry.after].before = entry.before
    if entry.before == _NONE:
        queue.first = entry.after
        queue.due = NEVER
        if queue.size:
            following = table.tracking[entry.after]
            queue.due = following.due
            prefetch(table.flows, entry.after)
            prefetch(table.tracking, following.after)
    else:
        table.tracking[entry.before].after = entry.after


@inner
def next_due(table: FlowTable) -> Any:
    """Return the queue whose first flow falls due first."""
    soonest = table.queues[CLOSING]
    for which in UNANSWERED, ACTIVE, IDLE:
        soonest = table.queues[which] if table.queues[which].due < soonest.due else soonest
    return soonest


@inner
def to_evict(table: FlowTable) -> int:
    """Return the flow that must make room for a new one, or -1 while there is room."""
    state, capacity = table.state[0], len(table.flows)
    if state.free != _NONE or state.used < capacity:
        return _NONE
    which = IDLE if table.queues[IDLE].size else ACTIVE
    if table.queues[CLOSING].size:
        which = CLOSING
    elif table.queues[UNANSWERED].size > capacity // _RESERVED_PART:
        which = UNANSWERED
    return int(table.queues[which].first)


@inner
def allocate(table: FlowTable, code: int) -> int:
    state = table.state[0]
    slot: int = state.free
    if slot == _NONE:
        slot = state.used
        state.used += 1
    else:
        state.free = table.tracking[slot].after
    clear(table.flows[slot])
    clear(table.tracking[slot])
    table.tracking[slot].code = code
    insert(table.hashed, code, slot)
    enqueue(table, slot, UNANSWERED)
    return slot


@inner
def release(table: FlowTable, slot: int) -> None:
    state, entry = table.state[0], table.tracking[slot]
    # In a flood, flows end in the order of their slots.
    soon = table.tracking[min(slot + 8, len(table.tracking) - 1)]
    prefetch(table.hashed, soon.code & (len(table.hashed) - 1))
    dequeue(table, slot)
    remove(table.hashed, entry.code + 0, slot)
    entry.after, state.free = state.free, slot
