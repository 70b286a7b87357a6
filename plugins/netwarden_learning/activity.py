"""Compute the features of flows, with what their two ends were doing when each one opened."""

import math
import weakref
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import Batch
from netwarden.context import Context
from netwarden.jit import inner, kernel
from netwarden.keyed import KeyedTable
from netwarden.machine import fold_multiply, prefetch
from netwarden.records import (
    ANSWERED,
    ENDED,
    ESTABLISHED,
    ICMP,
    ICMPV6,
    INTERVAL,
    MIDSTREAM,
    OPENED,
    REFUSED,
    SECOND,
    TCP,
    UDP,
    Records,
)  # fmt: skip
from netwarden_learning.features import NAMES

WINDOW = 60 * SECOND  # of the counts that `features.py` calls "a minute"
_HOSTS = 1 << 17  # clients, servers and pairs that are counted at a time
_EVERY_FLOW = 256  # of a host's flows in a second are looked at; then ever fewer
_NEWS = 100  # packets from its client, after which a long flow is worth another look
_BUCKETS = 1024
_AHEAD = 24  # records
_ROLES = 3  # client, server, pair
_OWN = NAMES.index("client_flows")  # the features before it come from the flow's record alone
_SURROUNDING = len(NAMES) - _OWN
# Fixed odd numbers, so that the same packets are sampled and counted alike in each run
_SALT, _STIR = np.uint64(0x9E37_79B9_7F4A_7C15), np.uint64(0xD6E8_FEB8_6659_FD93)

# A flow that has ended, or a long one at an interval
SIGHTING = np.dtype(
    [
        *[(name, "u8") for name in ("src_hi", "src_lo", "dest_hi", "dest_lo")],
        ("client", "u8"),  # this and the next are hashes of the addresses
        ("server", "u8"),
        ("start", "i8"),
        ("time", "i8"),
        ("previous", "i8"),  # the time of the flow's sighting before this one, or 0
        ("packets", "f4"),  # that the client has sent since then
        ("weight", "f4"),  # how many flows it stands for
        ("dest_port", "u2"),
        ("proto", "u1"),
        ("features", "f4", (len(NAMES),)),
    ],
    align=True,
)
_RATE = np.dtype([("second", "i8"), ("flows", "i8")])
# `ports` and `peers` have a bit for each value seen, chosen by its hash.
_HOST = np.dtype([("since", "i8"), ("flows", "f8"), ("ports", "u8"), ("peers", "u8")])
_FLOW = np.dtype(
    [("sighted", "i8"), ("packets", "i8"), ("surroundings", "f4", (_SURROUNDING,))], align=True
)


class _Memory(NamedTuple):
    rates: Records
    hosts: Records
    weights: NDArray[np.float32]  # by a flow's slot; 0 for one that is passed over
    flows: Records  # by slot
    distinct: NDArray[np.float32]  # by the bits set among 64: how many values set so many


class _Chosen(NamedTuple):
    rows: NDArray[np.int32]
    weights: NDArray[np.float32]
    keys: NDArray[np.uint64]  # three for each opened flow among the rows
    times: NDArray[np.int64]


class Observer:
    """Turns batches into sightings. The plugins of one run share one, and so its work."""

    _by_run: ClassVar[weakref.WeakValueDictionary[int, "Observer"]] = weakref.WeakValueDictionary()

    @classmethod
    def of(cls, context: Context) -> "Observer":
        observer = cls._by_run.get(id(context))
        if observer is None:
            observer = cls._by_run[id(context)] = cls(context)
        return observer

    def __init__(self, context: Context) -> None:
        self._context = context
        self._table = KeyedTable(1, _HOSTS, WINDOW / SECOND)
        self._memory = _Memory(
            np.zeros(2 * _BUCKETS, _RATE),
            np.zeros(_HOSTS, _HOST),
            np.zeros(context.flow_slots, np.float32),
            np.zeros(context.flow_slots, _FLOW),
            np.array([_distinct(bits) for bits in range(65)], np.float32),
        )
        self._chosen = _room_for(0)
        self._batch: weakref.ref[Batch] | None = None
        self._sightings = np.empty(0, SIGHTING)

    def observe(self, batch: Batch) -> Records:
        """Return the batch's sightings, in time order."""
        if self._batch is None or self._batch() is not batch:
            self._batch, self._sightings = weakref.ref(batch), self._sight(batch.flows.array)
        return self._sightings

    def _sight(self, flows: Records) -> Records:
        if not len(flows):
            return self._sightings[:0]
        if len(flows) > len(self._chosen.rows):
            self._chosen = _room_for(2 * len(flows))
        chosen = self._chosen
        count, opened, passed_over = _choose(flows, self._memory, chosen)
        slots, fresh = self._table.slots(
            chosen.keys[: _ROLES * opened], chosen.times[: _ROLES * opened]
        )
        sightings = np.empty(count - opened, SIGHTING)
        written = _describe(
            flows, self._memory, chosen.rows[:count], chosen.weights, slots, fresh, sightings
        )
        if passed_over:
            self._context.counts["flows_unscored"] += passed_over
        return sightings[:written]


def _room_for(count: int) -> _Chosen:
    keys, times = np.empty((_ROLES * count, 1), np.uint64), np.empty(_ROLES * count, np.int64)
    return _Chosen(np.empty(count, np.int32), np.empty(count, np.float32), keys, times)


def _distinct(bits: int) -> int:
    """Linear counting. It is exact for a few values, and ends at about 300."""
    return round(math.log(1 - min(bits, 63.5) / 64) / math.log(63 / 64))


@inner
def _hash(first: Any, second: Any) -> np.uint64:
    return fold_multiply(fold_multiply(first ^ _SALT, _STIR) ^ second, _STIR)


@inner
def bit_of(hashed: np.uint64) -> np.uint64:
    return np.uint64(1) << (hashed >> np.uint64(58))


@inner
def count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count


@inner
def _count_in_second(rate: Any, second: int) -> int:
    rate.flows = rate.flows + 1 if rate.second == second else 1
    rate.second = second
    return int(rate.flows)


@inner
def _weight(flow: Any, client: np.uint64, server: np.uint64, rates: Records) -> float:
    """Sample the flows of a host that opens very many, so that a flood costs little."""
    second, buckets = flow.time // SECOND, np.uint64(_BUCKETS)
    place = max(
        _count_in_second(rates[client % buckets], second),
        _count_in_second(rates[buckets + server % buckets], second),
    )
    if place <= _EVERY_FLOW:
        return 1.0
    draw = np.int64(_hash(client, np.uint64(flow.id)) >> np.uint64(44))  # 20 bits
    return place / _EVERY_FLOW if draw * place < _EVERY_FLOW << 20 else 0.0


@kernel
def _choose(flows: Records, memory: _Memory, chosen: _Chosen) -> tuple[int, int, int]:
    """Return how many records were chosen, how many of them open a flow, and how many did not."""
    count = opened = passed_over = 0
    for row in range(len(flows)):
        prefetch(flows, row + _AHEAD)
        flow = flows[row]
        if flow.event == OPENED:
            client, server = _hash(flow.src_hi, flow.src_lo), _hash(flow.dest_hi, flow.dest_lo)
            memory.weights[flow.slot] = _weight(flow, client, server, memory.rates)
            if memory.weights[flow.slot] == 0:
                passed_over += 1
                continue
            for role, key in enumerate((client, ~server, _hash(client, server))):
                chosen.keys[_ROLES * opened + role, 0] = key
                chosen.times[_ROLES * opened + role] = flow.time
            opened += 1
        elif (flow.event != ENDED and flow.event != INTERVAL) or memory.weights[flow.slot] == 0:
            continue
        chosen.rows[count], chosen.weights[count] = row, memory.weights[flow.slot]
        count += 1
    return count, opened, passed_over


@inner
def _port(flow: Any) -> int:
    return 0 if flow.proto == ICMP or flow.proto == ICMPV6 else int(flow.dest_port)


@inner
def _count(host: Any, fresh: bool, flow: Any, peer: np.uint64, weight: float) -> None:
    if fresh or flow.time - host.since > WINDOW:
        host.since, host.flows, host.ports, host.peers = flow.time, 0, 0, 0
    host.flows += weight
    host.ports |= bit_of(_hash(np.uint64(flow.proto), np.uint64(_port(flow))))
    host.peers |= bit_of(peer)


@inner
def _write_surroundings(client: Any, server: Any, pair: Any, distinct: Any, out: Any) -> None:
    out[0], out[3], out[5] = client.flows, server.flows, pair.flows
    for feature, bits in (1, client.ports), (2, client.peers), (4, server.peers), (6, pair.ports):
        out[feature] = distinct[count_bits(bits)]


@inner
def _write_own(flow: Any, out: Any) -> None:
    out[0], out[1] = flow.proto == TCP, flow.proto == UDP
    out[2] = flow.proto == ICMP or flow.proto == ICMPV6
    out[3], out[4] = _port(flow), (flow.last - flow.start) / SECOND
    out[5], out[6] = flow.pkts_toserver, flow.pkts_toclient
    out[7], out[8] = flow.bytes_toserver, flow.bytes_toclient
    out[9], out[10] = flow.payload_toserver, flow.payload_toclient
    out[11], out[12], out[13] = flow.largest_toserver, flow.largest_toclient, flow.turns
    out[14], out[15] = flow.flags & ANSWERED != 0, flow.flags & ESTABLISHED != 0
    out[16], out[17] = flow.flags & REFUSED != 0, flow.flags & MIDSTREAM != 0


@kernel
def _describe(
    flows: Records,
    memory: _Memory,
    rows: NDArray[np.int32],
    weights: NDArray[np.float32],
    slots: NDArray[np.int32],
    fresh: NDArray[np.bool_],
    sightings: Records,
) -> int:
    key = written = 0
    for number in range(len(rows)):
        prefetch(flows, rows[min(number + _AHEAD, len(rows) - 1)])
        prefetch(memory.flows, flows[rows[min(number + _AHEAD // 2, len(rows) - 1)]].slot)
        flow, hosts = flows[rows[number]], memory.hosts
        client, server = _hash(flow.src_hi, flow.src_lo), _hash(flow.dest_hi, flow.dest_lo)
        known = memory.flows[flow.slot]
        if flow.event == OPENED:
            for role in range(_ROLES):
                prefetch(hosts, slots[min(key + role + _AHEAD, len(slots) - 1)])
                peer = client if role else server
                _count(hosts[slots[key + role]], fresh[key + role], flow, peer, weights[number])
            ends = hosts[slots[key]], hosts[slots[key + 1]], hosts[slots[key + 2]]
            _write_surroundings(ends[0], ends[1], ends[2], memory.distinct, known.surroundings)
            known.sighted = known.packets = 0
            key += _ROLES
            continue
        quiet = flow.pkts_toserver - known.packets < _NEWS
        if flow.event == INTERVAL and known.sighted and quiet:
            continue
        seen = sightings[written]
        seen.src_hi, seen.src_lo, seen.client = flow.src_hi, flow.src_lo, client
        seen.dest_hi, seen.dest_lo, seen.server = flow.dest_hi, flow.dest_lo, server
        seen.start, seen.time, seen.weight = flow.start, flow.time, weights[number]
        seen.dest_port, seen.proto = _port(flow), flow.proto
        seen.previous, seen.packets = known.sighted, flow.pkts_toserver - known.packets
        known.sighted, known.packets = flow.time, flow.pkts_toserver
        _write_own(flow, seen.features)
        for feature in range(_SURROUNDING):
            seen.features[_OWN + feature] = known.surroundings[feature]
        written += 1
    return written
