"""The paper's cost model: memory accesses in the worst case, and bytes (equations 1 to 5)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden_deepcut.growing import Growth
from netwarden_deepcut.nodes import LEAF_RULES, NO_CUT, count_parts

LEAF_BYTES, LEAF_RULE_BYTES = 2, 16
INNER_BYTES, CHILD_BYTES = 18, 4
DEFAULT_TIME_WEIGHT = 0.8
_TIE = 1e-6  # the weight left to the other side at either extreme, to break ties

Amounts = NDArray[np.int64]


class Cost(NamedTuple):
    accesses: int
    bytes: int


def objective(accesses: Any, size: Any, time_weight: float) -> Any:
    """Equation 5, to be minimised. On a log scale, `time_weight` trades one ratio for another."""
    return (time_weight + _TIE) * np.log(accesses) + (1 - time_weight + _TIE) * np.log(size)


def own_bytes(nodes: Records) -> Amounts:
    """Return each node's bytes without its children's. An empty part counts as a leaf."""
    inner = (
        INNER_BYTES + CHILD_BYTES * count_parts(nodes["cut"]) + LEAF_BYTES * nodes["empty_parts"]
    )
    leaf = LEAF_BYTES + LEAF_RULE_BYTES * nodes["count"].astype(np.int64)
    return np.where(nodes["cut"] == NO_CUT, leaf, inner)


def subtree_costs(growth: Growth, *, punish: bool = False) -> list[tuple[Amounts, Amounts]]:
    """Return the accesses and bytes of every node's subtree, level by level.

    A leaf takes an access for each LEAF_RULES rules. With `punish`, one that was cut short takes an
    access for each rule.
    """
    costs: list[tuple[Amounts, Amounts]] = []
    for depth in reversed(range(len(growth))):
        nodes = growth[depth].nodes
        count = nodes["count"].astype(np.int64)
        scan = np.where(nodes["open"] & punish, count, -(-count // LEAF_RULES))
        accesses, size = np.where(nodes["cut"] == NO_CUT, scan, 1), own_bytes(nodes)
        if costs:
            parents = growth[depth + 1].nodes["parent"].astype(np.intp)
            np.maximum.at(accesses, parents, costs[-1][0] + 1)
            np.add.at(size, parents, costs[-1][1])
        costs.append((accesses, size))
    return costs[::-1]


def partition_cost(parts: Iterable[Cost]) -> Cost:
    """Return the cost of looking through every one of several trees."""
    accesses, sizes = zip(*parts, strict=True)
    node = INNER_BYTES + CHILD_BYTES * len(sizes) if len(sizes) > 1 else 0
    return Cost(sum(accesses), sum(sizes) + node)


def forest_cost(trees: Iterable[Growth]) -> Cost:
    roots = (subtree_costs(tree)[0] for tree in trees)
    return partition_cost(Cost(int(accesses[0]), int(size[0])) for accesses, size in roots)


def joint_cost(families: Iterable[Cost]) -> Cost:
    """Return the cost of both families' forests. A header meets only its own."""
    accesses, sizes = zip(Cost(0, 0), *families, strict=True)
    return Cost(max(accesses), sum(sizes))
