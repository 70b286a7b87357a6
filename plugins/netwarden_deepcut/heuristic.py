"""Build trees at once, without training, for the least lookup time in little memory.

Costs are in steps down a tree. Each cut is the one that does most for what it costs. Partitions are
chosen by growing the trees that they lead to.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.records import Records
from netwarden_deepcut.cutting import joins_previous, new_parts, survey
from netwarden_deepcut.fields import DEST, DEST_PORT, FIELDS, SRC, SRC_PORT, Bounds, Indexes
from netwarden_deepcut.groups import Group, simple_partition
from netwarden_deepcut.growing import Growth, grow
from netwarden_deepcut.nodes import LEAF_RULES, NO_CUT, WIDEST_BITS, Cuts, Form, widest_cuts
from netwarden_deepcut.packing import RULE_BYTES

BLOCK_STEPS = 4  # testing a leaf's block takes about as long as this many steps
STEP_BYTES = 64_000  # memory that costs as much as a step, by crowding the caches
STEP_BYTES_A_RULE = 6  # the same for large sets, which fit in no cache anyway
# The bytes for each of a node's rules that a cut may spend to save a step. Trials use the first,
# and each chosen tree is grown again with the others.
CUT_BUDGETS = (50.0, 12.0, 200.0)
CHILD_BYTES = 4
LEAST_PROGRESS = 0.01  # a cut that does less only copies rules
MOST_TREES = 6
TRIAL_WORK = 600_000  # rules that trials may deal out in all; then first guesses stand
LEVEL_WORK = 500  # a level's fixed cost, in rules

_TRIALS = [
    simple_partition(field, share)
    for field, share in (
        (DEST, 0.05), (SRC, 0.05), (DEST, 2.0**-8), (SRC, 2.0**-8),
        (DEST_PORT, 0.5), (SRC_PORT, 0.5),
    )
]  # fmt: skip
_FIRST_GUESSES = _TRIALS[:2]


class _Trial(NamedTuple):
    steps: float
    tree: Growth


def plan_forest(
    bounds: Bounds, form: Form, trial_work: int = TRIAL_WORK, thrift: float = 1
) -> list[Growth]:
    """Return a tree for each partition of the rules. `thrift` multiplies the price of memory."""
    planner = _Planner(bounds, form, trial_work, thrift)
    return [planner.polish(group) for group in planner.divide(Group.whole(bounds), MOST_TREES)]


class _Planner:
    def __init__(self, bounds: Bounds, form: Form, trial_work: int, thrift: float) -> None:
        self._bounds, self._form = bounds, form
        self._step_bytes = max(STEP_BYTES, STEP_BYTES_A_RULE * bounds.shape[1]) / thrift
        self._trials: dict[int, _Trial] = {}
        self._spare = self._trial_work = trial_work

    def divide(self, group: Group, most_trees: int) -> list[Group]:
        """Return the group whole, or its narrow rules and a division of the rest."""
        best = [group]
        floor = 2 * BLOCK_STEPS + 2 + len(group) * RULE_BYTES / self._step_bytes  # of two trees
        for partition in _TRIALS if most_trees > 1 else ():
            settled = len(best) > 1 or partition not in _FIRST_GUESSES
            if self._cost(best) <= floor or (self._spare < 0 and settled):
                break
            narrow, *wide = group.partition(partition)
            if wide and self._cost([narrow]) + BLOCK_STEPS < self._cost(best):
                best = min(best, [narrow, *self.divide(wide[0], most_trees - 1)], key=self._cost)
        return best

    def polish(self, group: Group) -> Growth:
        """Return the best of the group's trees under each budget."""
        others = CUT_BUDGETS[1:] if len(group) <= self._trial_work // 10 else ()
        trials = [self._trial(group), *(self._grow(group, budget) for budget in others)]
        return min(trials, key=lambda trial: trial.steps).tree

    def _cost(self, groups: list[Group]) -> float:
        return sum(self._trial(group).steps for group in groups)

    def _trial(self, group: Group) -> _Trial:
        if group.key not in self._trials:
            self._trials[group.key] = self._grow(group, CUT_BUDGETS[0])
        return self._trials[group.key]

    def _grow(self, group: Group, budget: float) -> _Trial:
        def choose(nodes: Records, members: Indexes, depth: int) -> Cuts:
            cuts, widest = np.empty(len(nodes), np.int8), widest_cuts(nodes, self._form)
            _choose(
                self._bounds, nodes, members, widest, self._form.share, budget, new_parts(), cuts
            )
            return cuts

        tree = grow(self._bounds, [group.members], self._form, choose)
        self._spare -= sum(len(level.members) + LEVEL_WORK for level in tree)
        return _Trial(self._steps(tree), tree)

    def _steps(self, tree: Growth) -> float:
        """Return the cost of a lookup, with headers spread over the leaves as the rules are."""
        steps = stored = children = 0.0
        for depth, level in enumerate(tree):
            sizes = level.nodes["count"][level.nodes["cut"] == NO_CUT].astype(float)
            steps += (sizes * (depth + BLOCK_STEPS * np.ceil(sizes / LEAF_RULES))).sum()
            stored += sizes.sum()
            children += len(level.children)
        return steps / stored + (stored * RULE_BYTES + children * CHILD_BYTES) / self._step_bytes


@inner
def _work_left(rules: int) -> float:
    """Guess the halvings that make a leaf of a node. Two more stand for needing any cut at all."""
    return 0.0 if rules <= LEAF_RULES else 2 + math.log2(rules / LEAF_RULES)


@inner
def _weigh(parts: Records, bits: int, rules: int, share: bool) -> tuple[float, float]:
    """Return a cut's progress, and the bytes that it adds for each rule."""
    carried = size = stored = 0
    left = 0.0
    for part in range(1 << bits):
        if not (share and joins_previous(parts, part, carried, size)):
            stored += size
            left += size * _work_left(size)
            size = carried
        size += parts[part].begin
        carried += parts[part].begin - parts[part].end
    stored += size
    progress = _work_left(rules) - (left + size * _work_left(size)) / stored
    added = (stored - rules) * RULE_BYTES + (CHILD_BYTES << bits)
    return progress, added / rules


@inner
def _join_pairs(parts: Records, bits: int) -> None:
    """Turn the survey of a cut into that of the cut with one bit less."""
    for part in range(1 << (bits - 1)):
        left, right, both = parts[2 * part], parts[2 * part + 1], parts[part]
        both.ragged = left.ragged | right.ragged | (left.end > 0) | (right.begin > 0)
        both.begin, both.end = left.begin + right.begin, left.end + right.end


@kernel
def _choose(
    bounds: Bounds,
    nodes: Records,
    members: Indexes,
    widest: NDArray[np.uint8],
    share: bool,
    budget: float,
    parts: Records,
    cuts: Cuts,
) -> None:
    for index in range(len(nodes)):
        node: Any = nodes[index]
        best, cuts[index] = 0.0, NO_CUT
        for field in range(FIELDS):
            most_bits: Any = np.int64(widest[index, field])
            if most_bits:
                survey(bounds, members, node, field, most_bits, parts)
            for bits in range(most_bits, 0, -1):
                progress, added = _weigh(parts, bits, node.count, share)
                if progress <= max(best, LEAST_PROGRESS):
                    break  # fewer parts do no more
                merit = progress / (1 + added / budget)
                if merit > best:
                    best, cuts[index] = merit, field * WIDEST_BITS + bits - 1
                _join_pairs(parts, bits)
