"""Put the best tree together from the best subtrees of all rollouts.

The paper keeps its best rollout. But a rollout draws hundreds of cuts, and one bad draw sets its
worst case. A node's best subtree depends on the node alone, so this table keeps, for each node seen
and each limit on accesses, the cut that led to the fewest bytes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.machine import fold_multiply
from netwarden.records import Records
from netwarden_deepcut.cost import Cost, objective, own_bytes, partition_cost
from netwarden_deepcut.fields import FIELDS, Bounds, Indexes
from netwarden_deepcut.groups import Group
from netwarden_deepcut.growing import Growth, grow
from netwarden_deepcut.nodes import LEAF_RULES, NO_CUT, Cuts, Form

MOST_ACCESSES = 16  # in one tree; a deeper one is not worth keeping
SLOTS = 1 << 20  # at 88 bytes each
FULL = SLOTS // 2  # nodes; beyond it the table starts again from its best forest

_NEVER = np.iinfo(np.int32).max
_SCRAMBLE = 0x9E3779B97F4A7C15
# Column t of `bytes` and `cut` is for subtrees of at most t + 1 accesses.
_ENTRY = np.dtype(
    [("key", "u8"), ("bytes", "i4", (MOST_ACCESSES,)), ("cut", "i1", (MOST_ACCESSES,))]
)

Sizes = NDArray[np.int64]  # shaped (node, MOST_ACCESSES)


class Grafts:
    """The best subtrees found so far for one family's rules."""

    def __init__(self, bounds: Bounds, form: Form) -> None:
        self._bounds, self._form = bounds, form
        self._entries = np.zeros(SLOTS, _ENTRY)
        self.used = 0

    def clear(self) -> None:
        self._entries["key"], self.used = 0, 0

    def record(self, growth: Growth, groups: Sequence[Group]) -> Sizes:
        """Take in grown trees. Return the fewest bytes now known for each one's group, by limit."""
        keys = np.array([group.key for group in groups], np.uint64)
        below = np.zeros((0, MOST_ACCESSES), np.int64)
        parents = np.zeros(0, np.int32)
        for level in reversed(growth):
            sizes = np.empty((len(level.nodes), MOST_ACCESSES), np.int64)
            _sum_subtrees(level.nodes, own_bytes(level.nodes), parents, below, sizes)
            self.used += _keep_best(self._entries, level.nodes, keys, sizes, SLOTS - 1 - self.used)
            below, parents = sizes, level.nodes["parent"].copy()
        return below

    def assemble(self, group: Group, accesses: int) -> Growth:
        """Grow the smallest known tree for the group that needs at most so many accesses."""

        def choose(nodes: Records, members: Indexes, depth: int) -> Cuts:
            cuts = np.empty(len(nodes), np.int8)
            _recall(self._entries, nodes, np.uint64(group.key), accesses - depth - 1, cuts)
            return cuts

        return grow(self._bounds, [group.members], self._form, choose)


def best_limits(sizes: Sizes, time_weight: float) -> tuple[float, list[int]]:
    """Share the accesses out among a forest's trees. Return its objective, and each tree's limit.

    It loosens one tree's limit at a time, where that saves the most bytes for each access.
    """
    if (sizes[:, -1] >= _NEVER).any():
        return np.inf, []
    trees, columns = np.arange(len(sizes)), np.arange(MOST_ACCESSES)
    limits = (sizes < _NEVER).argmax(axis=1)
    best: tuple[float, list[int]] = (np.inf, [])
    while True:
        chosen = sizes[trees, limits]
        cost = partition_cost(map(Cost, (limits + 1).tolist(), chosen.tolist()))
        best = min(best, (float(objective(*cost, time_weight)), (limits + 1).tolist()))
        more = columns - limits[:, None]
        saving = np.where(more > 0, (chosen[:, None] - sizes) / np.maximum(more, 1), 0)
        if saving.max() <= 0:
            return best
        tree, limit = divmod(int(saving.argmax()), MOST_ACCESSES)
        limits[tree] = limit


@kernel
def _sum_subtrees(nodes: Records, own: Sizes, parents: Indexes, below: Sizes, sizes: Sizes) -> None:
    """Fill `sizes` with each node's bytes under its present cut, given its children's best."""
    for index in range(len(nodes)):
        node = nodes[index]
        least = 1  # the first column that can hold it
        if node.cut == NO_CUT:
            least = MOST_ACCESSES if node.open else (node.count - 1) // LEAF_RULES
        for limit in range(MOST_ACCESSES):
            sizes[index, limit] = own[index] if limit >= least else _NEVER
    for child in range(len(parents)):
        for limit in range(1, MOST_ACCESSES):
            sizes[parents[child], limit] += below[child, limit - 1]


@inner
def _slot_for(entries: Records, node: Any, group: Any) -> tuple[Any, Any]:
    """Return the node's slot, or the free one where it belongs, and its key."""
    key = group
    for field in range(FIELDS):
        region = np.uint64(node.low[field]) << np.uint64(8) | np.uint64(node.bits[field])
        key = fold_multiply(key ^ region, np.uint64(_SCRAMBLE))
    slot = np.int64(key >> np.uint64(1)) % len(entries)
    key |= np.uint64(1)  # 0 marks a free entry
    while entries[slot].key != 0 and entries[slot].key != key:
        slot = (slot + 1) % len(entries)
    return slot, key


@kernel
def _keep_best(
    entries: Records, nodes: Records, groups: NDArray[np.uint64], sizes: Sizes, room: int
) -> int:
    """Keep the cuts that beat the table, and set `sizes` to the best. Return the entries added."""
    added = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if not node.open:
            continue
        slot, key = _slot_for(entries, node, groups[node.tree])
        entry = entries[slot]
        if entry.key == 0 and added < room and sizes[index, MOST_ACCESSES - 1] < _NEVER:
            entry.key = key
            added += 1
            for limit in range(MOST_ACCESSES):
                entry.bytes[limit], entry.cut[limit] = _NEVER, NO_CUT
        for limit in range(MOST_ACCESSES):
            if entry.key != 0 and sizes[index, limit] < entry.bytes[limit]:
                entry.bytes[limit], entry.cut[limit] = sizes[index, limit], node.cut
            sizes[index, limit] = entry.bytes[limit] if entry.key != 0 else _NEVER
    return added


@kernel
def _recall(entries: Records, nodes: Records, group: Any, limit: int, cuts: Cuts) -> None:
    for index in range(len(nodes)):
        entry = entries[_slot_for(entries, nodes[index], group)[0]]
        cuts[index] = entry.cut[limit] if entry.key != 0 and limit >= 0 else NO_CUT
