"""The way in for programs: a tree for a rule set, trained or not."""

from netwarden.errors import NetwardenError
from netwarden.rules.model import Rules
from netwarden_deepcut.cost import DEFAULT_TIME_WEIGHT
from netwarden_deepcut.heuristic import TRIAL_WORK
from netwarden_deepcut.training import Options, Training
from netwarden_deepcut.tree import Tree, heuristic_tree


def build_tree(
    rules: Rules, train_seconds: float = 0, *, c: float = DEFAULT_TIME_WEIGHT, seed: int = 0
) -> Tree:
    """Return the heuristic's tree, or the best that `train_seconds` of learning find.

    `c`, from 0 to 1, is how much training cares for accesses rather than for bytes.
    """
    if len(rules) and not len(rules.boxes) and not rules.uses_boxes:
        raise NetwardenError(f"{rules.path} is not one list of boxes, so no one tree can hold it")
    if train_seconds > 0:
        return Training(rules, Options(time_weight=c, seed=seed)).run(train_seconds)
    return heuristic_tree(rules, TRIAL_WORK)
