"""From labelled examples to a model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.errors import NetwardenError
from netwarden_ipso_bp.model import ATTACK, IpsoBpModel
from netwarden_ipso_bp.training import Options, Training
from netwarden_learning.labelled.examples import Examples

MOST_KINDS = 64
_FLOWS_OF_AN_ATTACK = 300  # drawn from each capture of one
_SAMPLE_ROWS = 8192
_MOST_STRANGERS = 20_000
_NEAR_NORMAL = 0.8  # of its features, a stranger of the second sort has from one normal row


def teach(
    examples: Examples,
    options: Options,
    *,
    by_kind: bool = False,
    seed: int = 0,
    go_on: Callable[[int, int], bool] = lambda done, total: True,
) -> tuple[IpsoBpModel, float]:
    """Return the model and its error. `go_on` is asked after each step, and may end it."""
    require_both_classes(examples)
    random = np.random.default_rng(seed)
    examples = examples.take(_evened_out(examples, random))
    is_attack = examples.is_attack
    names = examples.kinds[is_attack] if by_kind else np.full(is_attack.sum(), ATTACK)
    kinds, numbers = np.unique(names, return_inverse=True)
    if len(kinds) > MOST_KINDS:
        raise NetwardenError(f"{len(kinds):,} kinds are more than {MOST_KINDS}; leave out --kinds")
    classes = np.zeros(len(is_attack), np.intp)
    classes[is_attack] = 1 + numbers
    columns, rows = examples.encoded()
    normal = rows[~is_attack]
    typical = np.median(normal[:: len(normal) // _SAMPLE_ROWS + 1], axis=0)
    if (examples.captures >= 0).any():
        strangers = _strangers(rows, normal, random)
        rows, classes = np.vstack([rows, strangers]), np.pad(classes, (0, len(strangers)))
    training = Training(rows, classes, options, random)
    for step, _ in enumerate(training.run(), start=1):
        if not go_on(step, options.max_iter):
            training.cut_short()
            break
    return IpsoBpModel(columns, tuple(kinds.tolist()), training.network, typical), training.error


def require_both_classes(examples: Examples) -> None:
    if examples.is_attack.all():
        raise NetwardenError(f"the input has one class only, attacks{examples.hint_at_labels()}")
    if not examples.is_attack.any():
        raise NetwardenError(
            "the input has one class only, normal; add attacks, or learn it with `train negsel`"
        )


def _evened_out(examples: Examples, random: np.random.Generator) -> NDArray[np.intp]:
    """Give each attack's capture the same weight, or a flood would drown ten password guesses."""
    recorded = examples.is_attack & (examples.captures >= 0)
    parts = [np.flatnonzero(~recorded)]
    for capture in np.unique(examples.captures[recorded]):
        rows = np.flatnonzero(recorded & (examples.captures == capture))
        parts.append(np.resize(random.permutation(rows), _FLOWS_OF_AN_ATTACK))
    return np.concatenate(parts)


def _strangers(
    rows: NDArray[Any], normal: NDArray[Any], random: np.random.Generator
) -> NDArray[Any]:
    """Make up rows that are like nothing in the captures, to be taught as no attack.

    Captures show a small part of what is normal, and a network would call half of the rest attacks.
    Some of these take each feature from another row; the others are normal rows with a few such.
    """
    count, width = min(len(rows) // 2, _MOST_STRANGERS), rows.shape[1]
    shuffled = rows[random.integers(len(rows), size=(count, width)), np.arange(width)]
    kept = random.random((count, width)) < _NEAR_NORMAL * (np.arange(count) % 2)[:, None]
    return np.where(kept, normal[random.integers(len(normal), size=count)], shuffled)
