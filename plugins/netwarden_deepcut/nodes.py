"""The nodes of a growing tree, and the cuts that can be made in them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden_deepcut.fields import FIELDS, Indexes

LEAF_RULES = 16  # a node with no more is a leaf, and the lookup tests that many at once
WIDEST_BITS = 12  # a cut makes at most 4,096 parts
PARTS_A_RULE = 4  # and no more than this many for each of the node's rules

# A cut is the number `field * WIDEST_BITS + bits - 1`, and makes 2**bits equal parts.
CUTS = FIELDS * WIDEST_BITS
NO_CUT = -1
Cuts = NDArray[np.int8]

EMPTY = -1  # in place of a child that holds no rule

# In each field a node spans 2**bits keys from `low`. No bits are left where no cut could tell its
# rules apart.
NODE = np.dtype(
    [
        ("first", "i8"),  # where its rules start in its level's `members`
        ("first_child", "i8"),  # where its parts start in its level's `children`
        ("count", "i4"),  # of rules
        ("tree", "i4"),  # the index of its root
        ("parent", "i4"),  # in the level above
        ("empty_parts", "i4"),
        ("low", "u4", (FIELDS,)),
        ("bits", "u1", (FIELDS,)),
        ("open", "?"),  # it has too many rules for a leaf, and can be cut
        ("cut", "i1"),
    ],
    align=True,
)


class Form(NamedTuple):
    """What a tree may look like."""

    widest_bits: int = WIDEST_BITS
    share: bool = True  # neighbouring parts may have one child between them


DEFAULT_FORM = Form()
PAPER_FORM = Form(widest_bits=5, share=False)


class Level(NamedTuple):
    """The nodes at one depth, of one tree or of many."""

    nodes: Records
    members: Indexes  # each node's rules, in order
    children: Indexes  # for each part of each cut, a node of the next level, or EMPTY


def cut_bits(cuts: Cuts) -> NDArray[np.int64]:
    """Return how many bits each cut takes, or 0 for none."""
    return np.where(cuts == NO_CUT, 0, cuts.astype(np.int64) % WIDEST_BITS + 1)


def count_parts(cuts: Cuts) -> NDArray[np.int64]:
    return np.where(cuts == NO_CUT, 0, 1 << cut_bits(cuts))


def widest_cuts(nodes: Records, form: Form) -> NDArray[np.uint8]:
    """Return the most bits that a cut may take, shaped (node, field)."""
    affordable = np.minimum(np.log2(PARTS_A_RULE * nodes["count"].astype(float)), form.widest_bits)
    widest: NDArray[np.uint8] = np.minimum(nodes["bits"], affordable.astype(np.uint8)[:, None])
    return widest
