"""A classifier for a rule set: a few decision trees for each family."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden.rules.model import Rules
from netwarden_deepcut.cost import forest_cost, joint_cost
from netwarden_deepcut.fields import (
    FIELDS,
    Family,
    Indexes,
    Keys,
    rank_addresses,
    split_families,
    to_keys,
)
from netwarden_deepcut.growing import Growth
from netwarden_deepcut.heuristic import plan_forest
from netwarden_deepcut.lookup import find_boxes
from netwarden_deepcut.nodes import DEFAULT_FORM, Form
from netwarden_deepcut.packing import pack
from netwarden_deepcut.recipe import Recipe, to_recipe


class Forest(NamedTuple):
    """One family's trees: one for each partition of its rules."""

    family: Family
    trees: Sequence[Growth]


class Tree:
    """Finds the first rule that holds a header, exactly as a scan of the rules would."""

    def __init__(self, rules: Rules, forests: Sequence[Forest], form: Form = DEFAULT_FORM) -> None:
        self.form = form
        self._packed = {family.version: pack(family, trees) for family, trees in forests}
        self._rankings = {family.version: family.rankings for family, _ in forests}
        numbers = rules.boxes["rule"]
        one_each = np.array_equal(numbers, np.arange(len(numbers)))
        self._rule_of_box = None if one_each else np.append(numbers, np.int32(-1))
        self.recipes: dict[int, list[Recipe]] = {
            family.version: [to_recipe(tree) for tree in trees] for family, trees in forests
        }
        self.cost = joint_cost(forest_cost(trees) for _, trees in forests)  # in the paper's model

    @property
    def nbytes(self) -> int:
        """The size of everything that a lookup reads."""
        rankings = (ranking for each in self._rankings.values() for ranking in each)
        parts: list[Any] = [*self._packed.values(), *rankings, self._rule_of_box]
        return sum(part.nbytes for part in parts if part is not None)

    def match(self, headers: NDArray[Any]) -> Indexes:
        """Return the index of each IPv4 header's first rule, or -1.

        `headers` is shaped (n, 5): source, destination, source port, destination port, protocol.
        """
        keys = _as_keys(np.asarray(headers))
        if 4 not in self._packed:
            return np.full(len(keys), -1, np.int32)
        boxes = find_boxes(self._packed[4], keys)
        return boxes if self._rule_of_box is None else self._rule_of_box.take(boxes)

    def lookup(self, headers: Records, start: Indexes | None = None) -> Indexes:
        """Return the first box that holds each record of either family, from its `start` on, or -1.

        `headers` has the columns of `netwarden.rules.model.HEADER`.
        """
        if start is not None and len(start) != len(headers):
            raise ValueError(f"{len(headers)} headers need as many starts, not {len(start)}")
        keys, four = to_keys(headers)
        if 4 in self._packed and four.all():
            return find_boxes(self._packed[4], keys, start)
        found = np.full(len(headers), -1, np.int32)
        for version, packed in self._packed.items():
            if len(rows := np.flatnonzero(four if version == 4 else ~four)):
                own = keys.take(rows, axis=0)
                rank_addresses(own, headers, rows, self._rankings[version])
                found[rows] = find_boxes(packed, own, None if start is None else start[rows])
        return found


def heuristic_tree(rules: Rules, trial_work: int) -> Tree:
    """Return an untrained tree. More `trial_work` takes longer, and gives quicker lookups."""
    families = split_families(rules.boxes)
    return Tree(
        rules,
        [Forest(each, plan_forest(each.bounds, DEFAULT_FORM, trial_work)) for each in families],
    )


def _as_keys(headers: NDArray[Any]) -> Keys:
    if headers.ndim != 2 or headers.shape[1] != FIELDS or headers.dtype.kind not in "iu":
        raise ValueError(
            f"headers must be integers shaped (n, 5), not {headers.dtype}{headers.shape}"
        )
    keys = headers.astype(np.uint32, copy=False)
    if keys is not headers and not np.array_equal(keys, headers):
        raise ValueError("a header's field is negative, or longer than 32 bits")
    return keys
