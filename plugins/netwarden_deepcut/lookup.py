"""The one compiled lookup, for every tree.

Headers go down a tree in flights, a level at a time. Nothing in a step depends on the header before
it, and no branch on the data, so the processor keeps many loads going at once. A header leaves the
flight when it reaches a leaf, and skips a tree that cannot better the match that it has.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import read_only
from netwarden.jit import inner, kernel
from netwarden.machine import le32
from netwarden.records import Bytes
from netwarden_deepcut.fields import (
    DEST,
    DEST_PORT,
    FIELD_BITS,
    FIELDS,
    PROTO,
    SRC,
    SRC_PORT,
    Indexes,
    Keys,
)
from netwarden_deepcut.lanes import at_least32, lowest_bit, within8, within16, within32
from netwarden_deepcut.nodes import LEAF_RULES
from netwarden_deepcut.packing import (
    BITS_AT,
    BITS_MASK,
    BOX_AT,
    DEST_AT,
    DEST_PORT_AT,
    FIELD_AT,
    FIELD_MASK,
    LONG_LEAF,
    NO_BOX,
    PLACE_AT,
    PROTO_AT,
    RULE_BYTES,
    SHIFT_MASK,
    SRC_AT,
    SRC_PORT_AT,
    Packed,
)

FLIGHT = 256  # headers; their keys and places stay in the first-level cache

# Unsigned indexes spare each access numba's test for a negative one.
_index: Any = np.uint64
_BEYOND = np.array([NO_BOX >> bits << bits for bits in FIELD_BITS] * FLIGHT, np.uint32)
_FROM_THE_FIRST = read_only(np.zeros(0, np.int32))


def find_boxes(packed: Packed, keys: Keys, start: Indexes | None = None) -> Indexes:
    """Return the first box that holds each header, from its `start` on, or -1."""
    found = np.empty(len(keys), np.uint32)
    first = _FROM_THE_FIRST if start is None else read_only(np.maximum(start, 0, dtype=np.int32))
    flat = read_only(np.ascontiguousarray(keys).reshape(-1))
    if not _find(packed, flat, first, found, np.empty((3, FLIGHT + 1), np.int64)):
        raise ValueError("a port is above 65535, or a protocol above 255")
    return found.view(np.int32)


@inner
def _key(keys: Keys, row: int, field: int) -> int:
    return np.int64(keys[_index(row * FIELDS + field)])  # type: ignore[return-value]


@inner
def _step(children: NDArray[Any], node: int, keys: Keys, row: int) -> int:
    key = _key(keys, row, node >> FIELD_AT & FIELD_MASK)
    part = key >> (node & SHIFT_MASK) & ((1 << (node >> BITS_AT & BITS_MASK)) - 1)
    return np.int64(children[_index((node >> PLACE_AT) + part)])  # type: ignore[return-value]


@inner
def _is_inner(node: int) -> bool:
    return node & (BITS_MASK << BITS_AT) != 0


@inner
def _test_block(leaves: Bytes, at: int, count: int, keys: Keys, row: int, start: Indexes) -> int:
    """Return a bit for each of a block's rules that holds the header."""
    hits = (
        within32(leaves, at + SRC_AT * count, count, _key(keys, row, SRC))
        & within32(leaves, at + DEST_AT * count, count, _key(keys, row, DEST))
        & within16(leaves, at + SRC_PORT_AT * count, count, _key(keys, row, SRC_PORT))
        & within16(leaves, at + DEST_PORT_AT * count, count, _key(keys, row, DEST_PORT))
        & within8(leaves, at + PROTO_AT * count, count, _key(keys, row, PROTO))
    )
    if len(start):
        hits &= at_least32(leaves, at + BOX_AT * count, start[_index(row)])
    return hits


@inner
def _search_leaf(leaves: Bytes, leaf: int, keys: Keys, row: int, start: Indexes) -> int:
    at, count = (leaf >> PLACE_AT) * RULE_BYTES, leaf & SHIFT_MASK
    if count == LONG_LEAF:
        count = LEAF_RULES
        while not _test_block(leaves, at, count, keys, row, start):
            at += LEAF_RULES * RULE_BYTES
    lane = lowest_bit(_test_block(leaves, at, count, keys, row, start) | 1 << count)
    return le32(leaves, at + BOX_AT * count + 4 * lane) | NO_BOX * (lane == count)


@inner
def _descend(
    children: NDArray[Any], keys: Keys, first: int, nodes: Any, flying: Any, count: int
) -> None:
    """Take the first `count` headers in `flying` down, until each of their `nodes` is a leaf."""
    while count:
        left = 0
        for at in range(count):
            seat = flying[_index(at)]
            node = _step(children, nodes[_index(seat)], keys, first + seat)
            nodes[_index(seat)] = node
            flying[_index(left)] = seat
            left += _is_inner(node)
        count = left


@inner
def _board(keys: Keys, first: int, size: int, found: NDArray[np.uint32]) -> int:
    """Clear a flight's results. Return the bits of its keys that lie beyond their fields."""
    excess = np.uint32(0)
    for at in range(size * FIELDS):
        excess = np.uint32(excess | keys[_index(first * FIELDS + at)] & _BEYOND[_index(at)])
    for seat in range(size):
        found[_index(first + seat)] = NO_BOX
    return int(excess)


@kernel
def _find(
    packed: Packed,
    keys: Keys,
    start: Indexes,
    found: NDArray[np.uint32],
    scratch: NDArray[np.int64],
) -> bool:
    nodes, flying, boarded = scratch[0], scratch[1], scratch[2]
    excess = 0
    for first in range(0, len(found), FLIGHT):
        size = min(FLIGHT, len(found) - first)
        excess |= _board(keys, first, size, found)
        for tree in range(len(packed.roots)):
            root, first_box = packed.roots[tree].node, packed.roots[tree].first_box
            aboard = inside = 0
            for seat in range(size):
                node = _step(packed.children, root, keys, first + seat) if _is_inner(root) else root
                wanted = (found[_index(first + seat)] > first_box) & (node != 0)
                nodes[_index(seat)] = node
                boarded[_index(aboard)] = flying[_index(inside)] = seat
                aboard += wanted
                inside += wanted & _is_inner(node)
            _descend(packed.children, keys, first, nodes, flying, inside)
            for at in range(aboard):
                seat = boarded[_index(at)]
                box = _search_leaf(packed.leaves, nodes[_index(seat)], keys, first + seat, start)
                found[_index(first + seat)] = min(found[_index(first + seat)], box)
    return excess == 0
