"""The compiled loop that takes packets and time through the flow table, and writes records."""

from typing import Any

from netwarden.decode.network import NO_FLOW
from netwarden.flows import counting, tcp
from netwarden.flows.table import (
    ACTIVE,
    CLOSING,
    IDLE,
    NEVER,
    UNANSWERED,
    FlowTable,
    allocate,
    code_of,
    dequeue,
    enqueue,
    find,
    next_due,
    release,
    to_evict,
)
from netwarden.index import likely_slot
from netwarden.jit import inner, kernel
from netwarden.machine import copy, prefetch
from netwarden.records import (
    ANSWERED,
    CAPTURE_ENDED,
    CLOSED,
    CONNECTED,
    ENDED,
    ESTABLISHED,
    EVICTED,
    FIRST,
    INTERVAL,
    OPENED,
    PROVEN,
    REFUSED,
    SECOND,
    STILL_OPEN,
    TCP,
    TIMED_OUT,
    TO_SERVER,
    TUNNELLED,
    UNREACHED,
    Records,
)

MOST_RECORDS_A_STEP = 5
SET_BACK = 60 * SECOND  # a stamp this far behind means that the clock was set, not disorder
_AHEAD = 8  # packets


@inner
def _advance_clock(state: Any, stamp: int) -> int:
    """Return the time of a stamp on a clock that never runs backwards."""
    step = stamp + state.skew - state.clock
    if step < -SET_BACK:
        state.skew -= step
    elif step > SET_BACK and state.skew:  # set forward again, or two clocks take turns
        state.skew -= min(step, state.skew)
    state.clock = max(state.clock, stamp + state.skew)
    return int(state.clock)


@kernel
def set_times(table: FlowTable, packets: Records, tick: int) -> None:
    state = table.state[0]
    for row in range(len(packets)):
        prefetch(packets, row + 4 * _AHEAD)
        packets[row].time = _advance_clock(state, packets[row].stamp)
        state.bytes += packets[row].length
    if tick:
        _advance_clock(state, tick)
    state.packets += len(packets)
    state.row = state.piece = state.quote = 0


@inner
def _write(table: FlowTable, slot: int, event: int, out: Records) -> None:
    state = table.state[0]
    record = out[state.written]
    copy(record, table.flows[slot])
    record.event, record.time = event, state.now
    state.written += 1
    prefetch(out, state.written + _AHEAD)


@inner
def _end(table: FlowTable, slot: int, reason: int, out: Records) -> None:
    flow = table.flows[slot]
    flow.reason = flow.reason or reason
    table.state[0].evicted += flow.reason == EVICTED
    _write(table, slot, ENDED, out)
    release(table, slot)


@inner
def _move(table: FlowTable, slot: int, queue: int) -> None:
    dequeue(table, slot)
    enqueue(table, slot, queue)


@inner
def _timeout(state: Any, flow: Any) -> Any:
    if flow.reason != STILL_OPEN:
        return state.closed_timeout
    if flow.flags & ESTABLISHED:
        return state.tcp_timeout if flow.proto == TCP else state.timeout
    # More than a try or two is a stream of which the capture holds one direction.
    return (
        state.timeout if flow.pkts_toserver + flow.pkts_toclient > 2 else state.unanswered_timeout
    )


@inner
def _expire(table: FlowTable, until: int, out: Records) -> bool:
    """Visit the flows that fall due up to a time, or end all. Return False if `out` filled up."""
    state = table.state[0]
    while state.written + MOST_RECORDS_A_STEP <= len(out):
        queue = next_due(table)
        if queue.due > until or queue.size == 0:
            return True
        slot = queue.first
        flow, entry = table.flows[slot], table.tracking[slot]
        state.now = state.now if until == NEVER else queue.due
        if until == NEVER or state.now - flow.last >= _timeout(state, flow):
            _end(table, slot, CAPTURE_ENDED if until == NEVER else TIMED_OUT, out)
            continue
        if flow.last > entry.reported and state.now - entry.reported >= state.interval:
            entry.reported = state.now
            _write(table, slot, INTERVAL, out)
        spare = flow.last + _timeout(state, flow) - state.now - table.queues[IDLE].wait
        resting = entry.queue == ACTIVE and state.now - flow.last >= state.interval and spare >= 0
        _move(table, slot, IDLE if resting else min(entry.queue, ACTIVE))
    return False


@inner
def _open(table: FlowTable, packet: Any, code: int) -> tuple[int, int]:
    state, slot, sender = table.state[0], allocate(table, code), counting.first_sender(packet)
    flow = table.flows[slot]
    counting.begin(flow, packet, sender)
    state.flows += 1
    flow.id, flow.slot = 2 * state.flows + (packet.flags & TUNNELLED != 0), slot
    table.tracking[slot].reported = state.now
    packet.flags |= FIRST
    return slot, sender


@inner
def _track(table: FlowTable, packet: Any, pieces: Records, out: Records) -> None:
    state, code = table.state[0], packet.slot + 0
    slot, sender = find(table, packet, code)
    if slot < 0 or tcp.starts_anew(packet, table.flows[slot], table.tracking[slot], sender):
        leaving = to_evict(table) if slot < 0 else slot
        if leaving >= 0:
            _end(table, leaving, EVICTED if slot < 0 else TIMED_OUT, out)
        slot, sender = _open(table, packet, code)
    flow, entry = table.flows[slot], table.tracking[slot]
    was_established, was_open = flow.flags & ESTABLISHED, flow.reason == STILL_OPEN
    counting.add_packet(flow, entry, packet, sender)
    if state.piece < len(pieces) and pieces[state.piece].row == state.row:
        piece = pieces[state.piece]
        counting.add_traffic(
            flow, sender, piece.early_packets, piece.early_bytes, piece.early_payload
        )
        state.piece += 1
    packet.flow, packet.slot = flow.id, slot
    packet.flags |= flow.flags & (ANSWERED | ESTABLISHED | PROVEN) | TO_SERVER * (1 - sender)
    if packet.flags & FIRST:
        _write(table, slot, OPENED, out)
    connected = flow.flags & ESTABLISHED != was_established
    closed = was_open and flow.reason != STILL_OPEN
    if connected:
        _write(table, slot, CONNECTED, out)
    if closed:
        _write(table, slot, CLOSED, out)
    if connected or closed or entry.queue == IDLE:
        _move(table, slot, CLOSING if closed else ACTIVE)


@inner
def _refuse(table: FlowTable, quote: Any, out: Records) -> None:
    """Close the flow whose packet an ICMP error quotes, unless it is established."""
    slot, sender = find(table, quote, code_of(quote, table.secret))
    if slot >= 0 and sender == tcp.CLIENT and table.tracking[slot].queue == UNANSWERED:
        table.flows[slot].flags |= REFUSED
        table.flows[slot].reason = UNREACHED
        _write(table, slot, CLOSED, out)
        _move(table, slot, CLOSING)


@inner
def _fetch_ahead(table: FlowTable, packets: Records, row: int) -> None:
    """Ask for the index entry of a later packet, and for the flow of a nearer one."""
    far, near = min(row + 2 * _AHEAD, len(packets) - 1), min(row + _AHEAD, len(packets) - 1)
    prefetch(packets, row + 4 * _AHEAD)
    prefetch(table.hashed, packets[far].slot & (len(table.hashed) - 1))
    slot = likely_slot(table.hashed, packets[near].slot + 0)
    prefetch(table.flows, slot)
    prefetch(table.tracking, slot)


@kernel
def track(
    table: FlowTable, packets: Records, pieces: Records, quotes: Records, final: bool, out: Records
) -> bool:
    """Go on from `state.row`, then up to the clock. Return False if `out` filled up first."""
    state = table.state[0]
    state.written = 0
    for row in range(state.row, len(packets)):  # each hash waits in `slot`
        prefetch(packets, row + 4 * _AHEAD)
        if packets[row].slot == 0:
            packets[row].slot = code_of(packets[row], table.secret)
    while True:
        past_last = state.row == len(packets)
        time = state.clock if past_last else packets[state.row].time
        if not _expire(table, NEVER if final else time, out):
            return False
        state.now = time
        if past_last:
            return True
        _fetch_ahead(table, packets, state.row)
        if packets[state.row].slot != NO_FLOW:
            _track(table, packets[state.row], pieces, out)
        if state.quote < len(quotes) and quotes[state.quote].flow == state.row:
            _refuse(table, quotes[state.quote], out)
            state.quote += 1
        state.row += 1
