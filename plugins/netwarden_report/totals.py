"""Bytes and flows by address and by service, in bounded memory.

A key has a few places in a table. When all are taken, the smallest total there is let go. So a
flood does not push the large ones out, although small ones may fall short.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from netwarden.jit import inner, kernel
from netwarden.machine import prefetch
from netwarden.records import ENDED, REFUSED, Records

# The key is an address, or else a protocol and a port.
TOTAL = np.dtype([("hi", "u8"), ("lo", "u8"), ("sent", "i8"), ("received", "i8"), ("flows", "i8")])
_SHOWN = 1000
_GROUP_BITS, _PLACES = 15, 4
_AHEAD = 12  # rows between asking for a cache line and needing it
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def new() -> Records:
    return np.zeros(_PLACES << _GROUP_BITS, TOTAL)


def largest(table: Records) -> Records:
    rows = table.take(np.flatnonzero(table["flows"]))
    return rows.take(np.argsort(-rows["sent"] - rows["received"], kind="stable")[:_SHOWN])


def joined(parts: Iterable[Records]) -> Records:
    table = new()
    for rows in parts:
        _add_rows(rows, table)
    return largest(table)


@inner
def _first_place(hi: Any, lo: Any) -> Any:
    return np.int64((hi * _MIXER + lo) * _MIXER >> np.uint64(64 - _GROUP_BITS)) * _PLACES


@inner
def _add(table: Records, hi: Any, lo: Any, sent: int, received: int, flows: int) -> None:
    first = _first_place(hi, lo)
    chosen, least = first, table[first].sent + table[first].received
    for place in range(first, first + _PLACES):
        row = table[place]
        if row.flows == 0 or (row.lo == lo and row.hi == hi):
            chosen = np.int64(place)
            break
        if row.sent + row.received < least:
            chosen, least = np.int64(place), row.sent + row.received
    row = table[chosen]
    if row.lo != lo or row.hi != hi:
        row.hi, row.lo, row.sent, row.received, row.flows = hi, lo, 0, 0, 0
    row.sent += sent
    row.received += received
    row.flows += flows


@kernel
def add_ended(flows: Records, talkers: Records, services: Records) -> None:
    for index in range(len(flows)):
        flow, soon = flows[index], flows[min(index + _AHEAD, len(flows) - 1)]
        if soon.event == ENDED:
            for place in range(_PLACES):
                prefetch(talkers, _first_place(soon.src_hi, soon.src_lo) + place)
        if flow.event == ENDED:
            asked, told = int(flow.bytes_toserver), int(flow.bytes_toclient)
            _add(talkers, flow.src_hi, flow.src_lo, asked, told, 1)
            _add(talkers, flow.dest_hi, flow.dest_lo, told, asked, 1)
            if not flow.flags & REFUSED:  # a closed port is no service
                _add(services, np.uint64(flow.proto), np.uint64(flow.dest_port), told, asked, 1)


@kernel
def _add_rows(rows: Records, table: Records) -> None:
    for index in range(len(rows)):
        row = rows[index]
        _add(table, row.hi, row.lo, row.sent, row.received, row.flows)
