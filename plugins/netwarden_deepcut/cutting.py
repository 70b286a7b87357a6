"""Cut the nodes of one level, and deal their rules out to the next.

A leaf tests its rules in full, so a header may be led to a node whose region it is not in, as long
as every rule that holds the header is there too. This lets a node shrink to where its rules differ,
and neighbouring parts share a child.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.records import Records
from netwarden_deepcut.fields import FIELDS, HIGH, LOW, Bounds, Indexes
from netwarden_deepcut.nodes import EMPTY, LEAF_RULES, NO_CUT, WIDEST_BITS, Level

_int: Any = np.int64  # to numba, an int: it widens a field's bytes before they can overflow

# For each part of a cut: the rules that begin and end in it, and whether any does so in mid-part.
PART = np.dtype([("begin", "i4"), ("end", "i4"), ("ragged", "?")], align=True)


def new_parts() -> Records:
    return np.empty(1 << WIDEST_BITS, PART)


@inner
def _clip(bounds: Bounds, rule: int, node: Any, field: int) -> tuple[int, int]:
    """Return the rule's first and last key in the node, counted from the node's own first."""
    low, last = _int(node.low[field]), (1 << _int(node.bits[field])) - 1
    return max(bounds[field, rule, LOW] - low, 0), min(bounds[field, rule, HIGH] - low, last)


@inner
def survey(
    bounds: Bounds, members: Indexes, node: Any, field: int, bits: int, parts: Records
) -> None:
    """Fill `parts` for a cut of the node."""
    shift = _int(node.bits[field]) - bits
    within = (1 << shift) - 1
    for part in range(1 << bits):
        parts[part].begin, parts[part].end, parts[part].ragged = 0, 0, False
    for at in range(node.first, node.first + node.count):
        low, high = _clip(bounds, members[at], node, field)
        first, last = parts[low >> shift], parts[high >> shift]
        first.begin += 1
        first.ragged |= low & within != 0
        last.end += 1
        last.ragged |= high & within != within


@inner
def joins_previous(parts: Records, part: int, carried: int, previous_size: int) -> bool:
    """Tell whether a part can share its neighbour's child. `carried` rules lie in both."""
    if carried == 0:
        return False
    this, previous = parts[part], parts[part - 1]
    alike = this.begin == 0 and previous.end == 0 and not (this.ragged or previous.ragged)
    return bool(alike or previous_size + this.begin <= LEAF_RULES)


@inner
def _assign_children(
    node: Any, parts: Records, share: bool, children: Indexes, sizes: Indexes, made: int
) -> tuple[int, int]:
    """Number the node's children from `made` on. Return the next number, and their rules in all."""
    carried = stored = 0
    for part in range(1 << (node.cut % WIDEST_BITS + 1)):
        begin = parts[part].begin
        if carried + begin == 0:
            children[node.first_child + part] = EMPTY
            node.empty_parts += 1
            continue
        if not (share and carried > 0 and joins_previous(parts, part, carried, sizes[made - 1])):
            sizes[made] = carried
            stored += carried
            made += 1
        sizes[made - 1] += begin
        stored += begin
        children[node.first_child + part] = made - 1
        carried += begin - parts[part].end
    return made, stored


@kernel
def plan_children(
    bounds: Bounds,
    level: Level,
    share: bool,
    allowance: NDArray[np.int64],
    parts: Records,
    sizes: Indexes,
) -> int:
    """Fill `level.children` and each child's size, and return the number of children.

    A cut is taken back if its tree's `allowance` of rules to deal out does not cover it.
    """
    made = 0
    for index in range(len(level.nodes)):
        node = level.nodes[index]
        if node.cut == NO_CUT:
            continue
        field, bits = node.cut // WIDEST_BITS, node.cut % WIDEST_BITS + 1
        survey(bounds, level.members, node, field, bits, parts)
        after, stored = _assign_children(node, parts, share, level.children, sizes, made)
        if stored <= allowance[node.tree]:
            allowance[node.tree] -= stored
            made = after
        else:
            node.cut, node.empty_parts = NO_CUT, 0
            for part in range(1 << bits):
                level.children[node.first_child + part] = EMPTY
    return made


@inner
def _start_children(parent: int, level: Level, below: Records) -> None:
    """Give each child of a node the region of its first part."""
    node = level.nodes[parent]
    field, bits = node.cut // WIDEST_BITS, node.cut % WIDEST_BITS + 1
    shift = node.bits[field] - bits
    previous = EMPTY
    for part in range(1 << bits):
        index = level.children[node.first_child + part]
        if index != EMPTY and index != previous:
            child, previous = below[index], index
            child.tree, child.parent = node.tree, parent
            for each in range(FIELDS):
                child.low[each], child.bits[each] = node.low[each], node.bits[each]
            child.low[field] += part << shift
            child.bits[field] = shift


@inner
def _deal(bounds: Bounds, node: Any, level: Level, below: Level) -> None:
    field, bits = node.cut // WIDEST_BITS, node.cut % WIDEST_BITS + 1
    shift = node.bits[field] - bits
    for at in range(node.first, node.first + node.count):
        rule = level.members[at]
        low, high = _clip(bounds, rule, node, field)
        first = level.children[node.first_child + (low >> shift)]
        for index in range(first, level.children[node.first_child + (high >> shift)] + 1):
            child = below.nodes[index]
            below.members[child.first + child.count] = rule
            child.count += 1


@inner
def _shrink(bounds: Bounds, members: Indexes, node: Any, field: int) -> None:
    """Narrow the node to the aligned block that holds the rules which do not span it."""
    while node.bits[field] > 0:
        last = (1 << _int(node.bits[field])) - 1
        lowest, highest = last, 0
        for at in range(node.first, node.first + node.count):
            low, high = _clip(bounds, members[at], node, field)
            if high - low != last:
                lowest, highest = min(lowest, low), max(highest, high)
                if lowest <= last >> 1 < highest:
                    return
        if lowest > highest:
            lowest = highest = 0
        bits = 0
        while (lowest ^ highest) >> bits:
            bits += 1
        node.low[field] += lowest >> bits << bits
        node.bits[field] = bits


@kernel
def fill_children(bounds: Bounds, level: Level, below: Level) -> None:
    """Give the planned children their rules and regions, and mark those that are open."""
    for parent in range(len(level.nodes)):
        if level.nodes[parent].cut != NO_CUT:
            _start_children(parent, level, below.nodes)
            _deal(bounds, level.nodes[parent], level, below)
    for index in range(len(below.nodes)):
        child = below.nodes[index]
        child.cut = NO_CUT
        if child.count > LEAF_RULES:
            for field in range(FIELDS):
                _shrink(bounds, below.members, child, field)
                child.open |= child.bits[field] > 0
