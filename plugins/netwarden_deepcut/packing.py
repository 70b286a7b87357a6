"""Lay grown trees out for the lookup.

A node is one word, stored in its parent's table of children, so that a step down is one load:

    inner node:  where its children start | bits to take (4) | field (3) | shift (5)
    leaf:        where its rules start    | 0 (4)            | 0 (3)     | count (5)

A leaf's rules lie together, column by column, so that a vector instruction tests a column at once.
A leaf of more than LEAF_RULES is a row of full blocks, and ends in a rule that matches anything.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Bytes, Records
from netwarden_deepcut.fields import FIELD_BITS, HIGH, LOW, Family, Indexes
from netwarden_deepcut.growing import Growth
from netwarden_deepcut.nodes import LEAF_RULES, NO_CUT, WIDEST_BITS, Level, cut_bits

FIELD_AT, BITS_AT, PLACE_AT = 5, 8, 12
SHIFT_MASK, FIELD_MASK, BITS_MASK = 31, 7, 15
MOST_SMALL_PLACES = 1 << (32 - PLACE_AT)  # that a node of 32 bits can name
LONG_LEAF = LEAF_RULES + 1  # in place of a count
NO_BOX = 0xFFFF_FFFF

# Where a block's columns start, in bytes for each of its rules. A field has lows, then spans.
SRC_AT, DEST_AT, SRC_PORT_AT, DEST_PORT_AT, PROTO_AT, BOX_AT, RULE_BYTES = 0, 8, 16, 20, 24, 26, 30
_FIELDS_AT = SRC_AT, DEST_AT, SRC_PORT_AT, DEST_PORT_AT, PROTO_AT
_OVERREAD = 4 * (LEAF_RULES + 1)  # bytes that a load may reach past the last block

ROOT = np.dtype([("node", "i8"), ("first_box", "i8")])


class Packed(NamedTuple):
    """Everything that the lookup reads."""

    roots: Records  # a tree for each partition, by its first box
    children: NDArray[Any]  # nodes: 32 bits each, or 64 where their places need more
    leaves: Bytes

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def pack(family: Family, trees: Sequence[Growth]) -> Packed:
    trees = sorted(trees, key=lambda tree: tree[0].members[0])
    roots = np.zeros(len(trees), ROOT)
    tables, rules, blocks = [], [], []
    children_used = rules_used = 0
    for root, tree in zip(roots, trees, strict=True):
        words = np.zeros(0, np.int64)
        for level in reversed(tree):
            tables.append(np.append(words, 0)[level.children])  # EMPTY picks the last: no rules
            words, own_rules, own_blocks = _pack_level(level, children_used, rules_used)
            rules.append(own_rules)
            blocks.append(own_blocks)
            children_used += len(level.children)
            rules_used += len(own_rules)
        root["node"], root["first_box"] = words[0], family.boxes[tree[0].members[0]]
    small = max(children_used, rules_used) < MOST_SMALL_PLACES
    children = np.concatenate(tables).astype(np.uint32 if small else np.int64)
    return Packed(
        roots, children, _write_blocks(family, np.concatenate(rules), np.concatenate(blocks))
    )


def _pack_level(
    level: Level, first_child: int, first_rule: int
) -> tuple[NDArray[np.int64], Indexes, NDArray[np.int64]]:
    """Return each node's word, the leaves' rules with -1 for padding, and their blocks' sizes."""
    nodes = level.nodes
    leaf, count = nodes["cut"] == NO_CUT, nodes["count"].astype(np.int64)
    long = count > LEAF_RULES
    block_size, block_count = (
        np.minimum(count, LEAF_RULES),
        leaf * (long * (count // LEAF_RULES) + 1),
    )
    room = block_size * block_count
    place = np.cumsum(room) - room
    rules, kept = np.full(room.sum(), -1, np.int32), np.flatnonzero(np.repeat(leaf, count))
    rules[kept + np.repeat((place - nodes["first"])[leaf], count[leaf])] = level.members[kept]
    leaf_word = (first_rule + place) << PLACE_AT | np.minimum(count, LONG_LEAF)

    field, bits = nodes["cut"].astype(np.int64) // WIDEST_BITS, cut_bits(nodes["cut"])
    shift = nodes["bits"][np.arange(len(nodes)), field] - bits
    inner_word = (first_child + nodes["first_child"]) << PLACE_AT | bits << BITS_AT
    inner_word |= field << FIELD_AT | shift
    return np.where(leaf, leaf_word, inner_word), rules, np.repeat(block_size, block_count)


def _write_blocks(family: Family, rules: Indexes, sizes: NDArray[np.int64]) -> Bytes:
    leaves = np.zeros(len(rules) * RULE_BYTES + _OVERREAD, np.uint8)
    stride, first = np.repeat(sizes, sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    start, lane = first * RULE_BYTES, np.arange(len(rules)) - first

    def write(column_at: int, size: int, values: NDArray[Any], padding: int) -> None:
        at_any_byte = np.ndarray(len(leaves) - size, f"<u{size}", leaves.data, strides=(1,))
        at_any_byte[start + column_at * stride + lane * size] = np.append(values, padding)[rules]

    for bounds, at, bits in zip(family.bounds, _FIELDS_AT, FIELD_BITS, strict=True):
        write(at, bits // 8, bounds[:, LOW], 0)
        write(at + bits // 8, bits // 8, bounds[:, HIGH] - bounds[:, LOW], (1 << bits) - 1)
    write(BOX_AT, 4, family.boxes, NO_BOX)
    return leaves
