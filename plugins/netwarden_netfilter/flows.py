"""Judge recorded flows, a batch at a time."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from netwarden import records
from netwarden.records import ACK, RST, SYN, TCP, UNJUDGED, Records
from netwarden.rules.model import Judgement, Lookup
from netwarden_netfilter import ranges
from netwarden_netfilter.classes import Classes, Keys
from netwarden_netfilter.packet import ADDRESSES, ICMP_OF, OUT, WITH_PORTS, Packet
from netwarden_netfilter.program import Program
from netwarden_netfilter.topology import Topology, Trip, is_site_local
from netwarden_netfilter.tracking import as_first
from netwarden_netfilter.traversal import POLICY
from netwarden_netfilter.walk import walk

Result = tuple[
    int, int, tuple[int, ...]
]  # the verdict, its rule, and the other rules that were hit

SLOTS = 1 << 16  # of the table that finds a known class without a search
MOST_REMEMBERED = 1 << 18  # classes; then all are forgotten, and walked again as they come
MOST_REMEMBERED_HITS, MOST_WALKED_BITS = 1 << 20, 1 << 27

COLUMNS = [
    "src_hi", "src_lo", "dest_hi", "dest_lo", "src_port", "dest_port", "proto", "flags",
    "first_tcp_flags", "ttl", "icmp_type", "icmp_code",
]  # fmt: skip
_REQUEST_OF = {4: {0: 8, 14: 13, 16: 15, 18: 17}, 6: {129: 128}}  # ICMP types, by their replies


def opening_packets(row: tuple[int, ...]) -> list[Packet]:
    """Return what the packet that opened a flow may have been. `row` holds the `COLUMNS`."""
    src_hi, src_lo, dest_hi, dest_lo, src_port, dest_port, proto, flags, tcp, ttl, kind, code = row
    src, dest = src_hi << 64 | src_lo, dest_hi << 64 | dest_lo
    family = 4 if ranges.contains(ADDRESSES[4], src) else 6
    from_server = flags & records.REVERSED
    packet = Packet(family, proto, src, dest, ttl=None if from_server else ttl)
    if proto in WITH_PORTS:
        packet = packet._replace(src_port=src_port, dest_port=dest_port)
    if proto == ICMP_OF[family]:
        kind = _REQUEST_OF[family].get(kind, kind) if from_server else kind
        packet = packet._replace(icmp_type=kind, icmp_code=code)
    if proto != TCP:
        return as_first(packet)
    opening, seen = packet._replace(tcp_flags=SYN), packet._replace(tcp_flags=tcp)
    if from_server:
        return [opening]
    # An ACK or a reset is a probe, or part of a connection that began before the capture did.
    return as_first(seen) + ([opening] if tcp & (ACK | RST) else [])


class FlowJudge:
    def __init__(self, program: Program, topology: Topology) -> None:
        self._program, self._topology = program, topology
        self._classes = Classes(program, topology)
        self._targets = {change[:2] for change in program.changes}
        self._forget()

    def _forget(self) -> None:
        self._by_key: dict[int, int] = {}  # a class's result, as its place in the lists below
        self._results: dict[Result, int] = {}
        self._walked: dict[Hashable, Result] = {}
        self._rule, self._verdict = np.zeros(0, np.int32), np.zeros(0, np.uint8)
        self._passed = np.zeros(0, np.intp)  # the rules that each result passed, one after another
        self._passed_by = np.zeros(0, np.intp)
        self._slot_key = ~np.arange(SLOTS, dtype=np.uint64)  # no key that belongs in the slot
        self._slot_result = np.zeros(SLOTS, np.intp)

    def judge(self, flows: Records, lookup: Lookup) -> Judgement:
        walked_bits = len(self._walked) * len(self._program.index.clauses)
        if (
            len(self._by_key) > MOST_REMEMBERED
            or walked_bits > MOST_WALKED_BITS
            or len(self._passed) > MOST_REMEMBERED_HITS
        ):
            self._forget()
        keys = self._classes.of(flows, lookup)
        slots = (keys & np.uint64(SLOTS - 1)).view(np.int64)
        results = self._slot_result.take(slots)
        if len(missed := np.flatnonzero(self._slot_key.take(slots) != keys)):
            results[missed] = self._resolve(keys[missed], flows, missed)
        counts = np.bincount(results, minlength=len(self._rule))
        rules = len(self._program.ruleset.rules)
        passed = np.bincount(self._passed, counts.take(self._passed_by), minlength=rules)
        return Judgement(self._rule.take(results), self._verdict.take(results), passed.astype(int))

    def _resolve(self, keys: Keys, flows: Records, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        listed = distinct.tolist()
        fresh = [at for at, key in enumerate(listed) if key not in self._by_key]
        added = []
        for at, row in zip(fresh, flows.take(rows[first[fresh]])[COLUMNS].tolist(), strict=True):
            result = self._walk(row)
            if result not in self._results:
                self._results[result] = len(self._results)
                added.append(result)
            self._by_key[listed[at]] = self._results[result]
        if added:
            self._append(added)
        results = np.array([self._by_key[key] for key in listed], np.intp)
        slots, owners = np.unique(distinct & np.uint64(SLOTS - 1), return_index=True)
        self._slot_key[slots], self._slot_result[slots] = distinct[owners], results[owners]
        return results[inverse]

    def _append(self, added: list[Result]) -> None:
        verdicts, rules, passed = zip(*added, strict=True)
        owners = np.repeat(np.arange(len(added)) + len(self._rule), [len(each) for each in passed])
        self._passed_by = np.append(self._passed_by, owners)
        self._passed = np.append(self._passed, np.array([r for each in passed for r in each], int))
        self._rule = np.append(self._rule, np.array(rules, np.int32))
        self._verdict = np.append(self._verdict, np.array(verdicts, np.uint8))

    def _walk(self, row: tuple[int, ...]) -> Result:
        packets = opening_packets(row)
        if packets[0].family not in self._program.ruleset.families:
            return UNJUDGED, POLICY, ()
        trip = self._topology.trip(packets, None, None, None)
        essence = self._essence(trip)
        if essence not in self._walked:
            verdict, rule, _, hits = walk(self._program, self._topology, trip)
            self._walked[essence] = verdict, rule, tuple(sorted(hits - {rule}))
        return self._walked[essence]

    def _essence(self, trip: Trip) -> Hashable:
        """Return all that a walk goes by. Many classes differ only in rules they fail anyway."""
        index, changed = self._program.index, self._program.changed
        varying = {"state", "ttl", "tcp_flags", *changed, *["dest_type"] * ("dest" in changed)}
        found: list[Hashable] = [trip.hook, trip.ins, trip.loops]
        for sent in trip.packets:
            steady = sent._replace(**dict.fromkeys(varying))  # type: ignore[arg-type]
            possible, unsure = index.matching(steady)
            found += possible, unsure, self._topology.behind(sent.dest, OUT), sent.proto == TCP
            found += sent.family, sent.state, sent.dest_type, sent.packet_type
            found.append(is_site_local(sent.dest))
            for field in sorted(varying):
                value = getattr(sent, field)
                if value is None or field == "ttl" or (field, value) in self._targets:
                    found.append((value,) if field in index.fields or field in changed else None)
                elif field in index.fields:
                    found.append(possible & index.fields[field].passing(value))
        return tuple(found)
