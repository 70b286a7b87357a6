"""What the agent sees of a node, its bounds and its partition, and what it may do there."""

import numpy as np
from numpy.typing import NDArray

from netwarden.records import Records
from netwarden_deepcut.fields import FIELD_BITS, FIELDS
from netwarden_deepcut.groups import EFFICUTS, GRADES, PARTITIONS, Group
from netwarden_deepcut.nodes import CUTS, WIDEST_BITS, Form, widest_cuts
from netwarden_deepcut.policy import Floats, Mask

ACTIONS = CUTS + PARTITIONS  # the cuts come first
INPUTS = 2 * sum(FIELD_BITS) + FIELDS * GRADES

_FIELD_OF_BIT = np.repeat(np.arange(FIELDS), FIELD_BITS)
_PLACE_OF_BIT = np.concatenate([np.arange(bits, dtype=np.uint8) for bits in FIELD_BITS])
_IN_LOW = 32 * _FIELD_OF_BIT + _PLACE_OF_BIT  # among the unpacked bits of a node's `low`


def grades_in(group: Group) -> Mask:
    """Return which grades of width the group has in each field: the outcome of its partitions."""
    return np.concatenate([np.bincount(field, minlength=GRADES) > 0 for field in group.grades])


def encode(nodes: Records, grades: Mask) -> Floats:
    """Return each node's bits of its lower bounds, the bits that it leaves free, and its grades."""
    low = np.ascontiguousarray(nodes["low"]).view(np.uint8)
    bits = np.unpackbits(low, axis=1, bitorder="little")[:, _IN_LOW]
    free = nodes["bits"][:, _FIELD_OF_BIT] > _PLACE_OF_BIT
    signed = (2 * bits.view(np.int8) - 1) * ~free
    return np.concatenate([signed, free, grades], axis=1, dtype=np.float32)


def allowed_actions(nodes: Records, form: Form, partitions: Mask | None = None) -> Mask:
    """Return the cuts that fit each node, and the `partitions` that are open to it."""
    allowed = np.zeros((len(nodes), ACTIONS), bool)
    fits = widest_cuts(nodes, form)[:, :, None] > np.arange(WIDEST_BITS, dtype=np.uint8)
    allowed[:, :CUTS] = fits.reshape(len(nodes), CUTS)
    if partitions is not None:
        allowed[:, CUTS:] = partitions
    return allowed


def useful_partitions(grades: Mask, *, whole: bool) -> NDArray[np.bool_]:
    """Return the partitions that leave rules on both sides. EffiCuts's is for the whole set."""
    present = grades.reshape(FIELDS, GRADES)
    below = np.cumsum(present, axis=1)[:, :-1]
    useful = np.zeros(PARTITIONS, bool)
    # Only right above a grade that is present, so that no two partitions make the same groups.
    useful[:EFFICUTS] = (present[:, :-1] & (below < present.sum(axis=1, keepdims=True))).ravel()
    useful[EFFICUTS] = whole
    return useful
