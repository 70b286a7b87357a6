"""Grow trees level by level, with cuts from a heuristic, a policy or a stored model.

A decision rests on its node alone, so the order of growth does not matter. Going by levels lets a
policy decide thousands of nodes, of many trees, in one call.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden_deepcut.cutting import fill_children, new_parts, plan_children
from netwarden_deepcut.fields import FIELD_BITS, Bounds, Indexes
from netwarden_deepcut.nodes import NODE, Cuts, Form, Level, count_parts

DEEPEST = 24  # levels of cuts; below them every node is a leaf, however large
# A tree may deal out this many rules over all its levels, for each rule that it holds, and the
# spare ones besides. That bounds time and memory for any rule set.
DEALT_A_RULE = 24
SPARE_DEALT = 50_000

Growth = list[Level]
# choose(nodes, members, depth) returns a cut for each of a level's open nodes.
Chooser = Callable[[Records, Indexes, int], Cuts]

_NONE = np.zeros(0, np.int32)


def plant(bounds: Bounds, groups: Sequence[Indexes]) -> Level:
    """Return a root for each group of rules."""
    sizes = np.array([len(group) for group in groups], np.int32)
    roots = _new_level(sizes)
    roots.nodes["count"], roots.nodes["bits"] = sizes, FIELD_BITS
    roots.nodes["tree"] = np.arange(len(groups))
    np.concatenate(groups, out=roots.members)
    fill_children(bounds, _new_level(_NONE), roots)
    return roots


def grow(
    bounds: Bounds, groups: Sequence[Indexes], form: Form, choose: Chooser, spare: int = SPARE_DEALT
) -> Growth:
    """Grow one tree for each group of rules."""
    level, levels = plant(bounds, groups), list[Level]()
    allowance = level.nodes["count"].astype(np.int64) * DEALT_A_RULE + spare
    while len(levels) < DEEPEST and len(undecided := np.flatnonzero(level.nodes["open"])):
        level.nodes["cut"][undecided] = choose(
            level.nodes.take(undecided), level.members, len(levels)
        )
        level, below = _cut(bounds, level, form, allowance)
        levels.append(level)
        level = below
    return [*levels, level] if len(level.nodes) else levels


def _cut(
    bounds: Bounds, level: Level, form: Form, allowance: NDArray[np.int64]
) -> tuple[Level, Level]:
    parts = count_parts(level.nodes["cut"])
    level.nodes["first_child"] = np.cumsum(parts) - parts
    level = level._replace(children=np.zeros(parts.sum(), np.int32))
    sizes = np.empty(len(level.children), np.int32)
    made = plan_children(bounds, level, form.share, allowance, new_parts(), sizes)
    below = _new_level(sizes[:made])
    fill_children(bounds, level, below)
    return level, below


def _new_level(sizes: Indexes) -> Level:
    nodes = np.zeros(len(sizes), NODE)
    nodes["first"] = np.cumsum(sizes) - sizes
    return Level(nodes, np.empty(sizes.sum(), np.int32), _NONE)
