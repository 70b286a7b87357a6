"""A tree as the decisions that grow it again.

Whatever the decisions are, the tree that they grow is exact. So a damaged or forged model can make
lookups slow, but never wrong, and never sends compiled code out of bounds.
"""

from typing import NamedTuple

import numpy as np

from netwarden.records import Records
from netwarden_deepcut.fields import Bounds, Indexes
from netwarden_deepcut.growing import Growth, grow
from netwarden_deepcut.nodes import CUTS, NO_CUT, WIDEST_BITS, Cuts, Form, cut_bits, widest_cuts


class Recipe(NamedTuple):
    members: Indexes  # the tree's rules
    cuts: Cuts  # of its open nodes, level by level


def to_recipe(growth: Growth, tree: int = 0) -> Recipe:
    """Return the recipe of one of the trees that were grown together."""
    levels = (level.nodes for level in growth)
    cuts = [nodes["cut"][nodes["open"] & (nodes["tree"] == tree)] for nodes in levels]
    root = growth[0].nodes[tree]
    return Recipe(growth[0].members[root["first"] :][: root["count"]], np.concatenate(cuts))


def follow(bounds: Bounds, recipe: Recipe, form: Form) -> Growth:
    """Grow the tree. Raise a `ValueError` if the cuts do not fit these rules."""
    used = 0

    def choose(nodes: Records, members: Indexes, depth: int) -> Cuts:
        nonlocal used
        cuts = recipe.cuts[used : used + len(nodes)]
        used += len(nodes)
        if len(cuts) < len(nodes) or cuts.min() < NO_CUT or cuts.max() >= CUTS:
            raise ValueError("a cut is missing or unknown")
        if (
            cut_bits(cuts) > widest_cuts(nodes, form)[np.arange(len(cuts)), cuts // WIDEST_BITS]
        ).any():
            raise ValueError("a cut is too wide for its node")
        return cuts

    return grow(bounds, [recipe.members], form, choose)
