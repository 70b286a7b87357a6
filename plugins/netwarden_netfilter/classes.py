"""Sort flows into classes that the rules cannot tell apart, so that each is walked only once.

A class is a 64-bit hash of the sets that hold a flow's fields. Addresses are looked up through
the `classify` hook, and the small fields in tables.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from netwarden import records
from netwarden.jit import kernel
from netwarden.records import Records
from netwarden.rules.model import Lookup, Rules, open_boxes
from netwarden_netfilter import ranges
from netwarden_netfilter.index import Partition
from netwarden_netfilter.packet import ADDRESSES, ICMP_OF, WITH_PORTS
from netwarden_netfilter.program import Program
from netwarden_netfilter.ranges import Ranges
from netwarden_netfilter.topology import Topology

Keys = NDArray[np.uint64]

_HALF = (1 << 64) - 1
_EACH_BYTE = [ranges.only(value) for value in range(256)]
_REVERSED, _TO_OWN_SUBNET = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
# The signature of each value of these columns
_TABLES = np.dtype(
    [(column, "u8", 1 << 16) for column in ("src_port", "dest_port")]
    + [
        (column, "u8", 1 << 8)
        for column in ("proto", "first_tcp_flags", "icmp_type", "icmp_code", "ttl")
    ]
)


class _AddressClasses(Rules):
    """One box for each piece of the address space, at one end of a flow."""

    def __init__(self, path: Path, end: str, sets: list[Ranges], seed: int) -> None:
        partition = Partition([*sets, ADDRESSES[4]])
        signatures = partition.signatures(seed)
        # What is in no set needs no box: a miss, -1, finds the zero at the end.
        pieces = np.flatnonzero(signatures).tolist()
        self.signatures = np.append(signatures[pieces], np.uint64(0))
        lows = [partition.starts[piece] for piece in pieces]
        highs = [partition.starts[piece + 1] - 1 for piece in pieces]
        four = [ranges.contains(ADDRESSES[4], low) for low in lows]
        boxes = np.concatenate([open_boxes(1, 6), open_boxes(1, 4)]).take(np.array(four, int))
        boxes["rule"] = np.arange(len(pieces))
        for bound, values in ("low", lows), ("high", highs):
            boxes[bound][f"{end}_hi"] = [value >> 64 for value in values]
            boxes[bound][f"{end}_lo"] = [value & _HALF for value in values]
        super().__init__(
            path, boxes, np.zeros(len(boxes), np.int32), np.zeros(len(boxes), np.uint8)
        )


class Classes:
    def __init__(self, program: Program, topology: Topology) -> None:
        def sets(*fields: str) -> list[Ranges]:
            # NAT to where a packet was going anyway is no NAT, so its targets are set apart too.
            targets = {each.value for each in program.changes if each.field in fields} - {None}
            return program.index.sets(*fields) + [ranges.only(each or 0) for each in targets]

        places, path = topology.boundaries(), program.ruleset.path
        self._addresses = [
            _AddressClasses(path, "src", sets("src") + places, seed=1),
            _AddressClasses(path, "dest", sets("dest", "original_dest") + places, seed=2),
        ]
        special = [ranges.only(proto) for proto in (*WITH_PORTS, *ICMP_OF.values())]
        by_column = {
            "src_port": sets("src_port"),
            "dest_port": sets("dest_port", "original_dest_port"),
            "proto": sets("proto", "next_header") + special,
            "first_tcp_flags": _EACH_BYTE,
            "icmp_type": _EACH_BYTE,
            "icmp_code": sets("icmp_code"),
            "ttl": _EACH_BYTE if sets("ttl") else [],  # forwarding lowers it
        }
        self._tables = np.zeros(1, _TABLES)
        for seed, (column, tested) in enumerate(by_column.items(), start=3):
            self._tables[column] = _table(tested, _TABLES[column].shape[0], seed)

    def of(self, flows: Records, lookup: Lookup) -> Keys:
        src, dest = (each.signatures.take(lookup(each, flows, None)) for each in self._addresses)
        _add_small_fields(flows, self._tables, dest, src)
        return src


@kernel
def _add_small_fields(flows: Records, tables: Records, dest: Keys, keys: Keys) -> None:
    table = tables[0]
    for row in range(len(flows)):
        flow = flows[row]
        key = keys[row] ^ dest[row] ^ table.proto[flow.proto] ^ table.ttl[flow.ttl]
        key ^= table.src_port[flow.src_port] ^ table.dest_port[flow.dest_port]
        key ^= table.first_tcp_flags[flow.first_tcp_flags]
        key ^= table.icmp_type[flow.icmp_type] ^ table.icmp_code[flow.icmp_code]
        if flow.flags & records.REVERSED:
            key ^= _REVERSED
        if flow.src_lo | np.uint64(0xFF) == flow.dest_lo:
            key ^= _TO_OWN_SUBNET
        keys[row] = key


def _table(sets: list[Ranges], size: int, seed: int) -> Keys:
    """Return the signature of each value of a small field."""
    partition = Partition(sets)
    return np.repeat(partition.signatures(seed), np.diff([*partition.starts, size]))
