"""Store trained trees, and find them again for the same rules and no others."""

import hashlib
import os
from pathlib import Path

import numpy as np

from netwarden import storage
from netwarden.errors import NetwardenError
from netwarden.records import Records
from netwarden.rules.model import HEADER, Rules
from netwarden_deepcut.fields import Family, split_families
from netwarden_deepcut.nodes import Form
from netwarden_deepcut.recipe import Recipe, follow
from netwarden_deepcut.tree import Forest, Tree

KIND = "deepcut tree"
VERSION = 1  # raise it whenever the same cuts would grow another tree


class OtherRulesError(NetwardenError):
    """The model was trained on other rules."""


def fingerprint(rules: Rules) -> str:
    """Return a digest of what the rules match, and in what order. Comments do not change it."""
    boxes = rules.boxes
    digest = hashlib.sha256(boxes["version"].tobytes())
    for end in "low", "high":
        for column in HEADER.names or ():  # one by one, because the padding between them is random
            digest.update(boxes[end][column].tobytes())
    return digest.hexdigest()


def remembered_folder() -> Path:
    return storage.state_folder() / "deepcut"


def remembered_path(rules: Rules) -> Path:
    """Return where a run looks by itself for a tree that was trained on these rules."""
    return remembered_folder() / f"{fingerprint(rules)[:32]}.npz"


def save_tree(path: str | os.PathLike[str], tree: Tree, rules: Rules) -> None:
    arrays: dict[str, Records] = {}
    for version, recipes in tree.recipes.items():
        for number, recipe in enumerate(recipes):
            arrays[f"members_{version}_{number}"], arrays[f"cuts_{version}_{number}"] = recipe
    meta = {
        "rules": fingerprint(rules),
        "share": tree.form.share,
        "trees": {str(version): len(recipes) for version, recipes in tree.recipes.items()},
    }
    storage.save(Path(path), KIND, VERSION, meta, arrays)


def load_tree(path: str | os.PathLike[str], rules: Rules) -> Tree:
    """Return the stored tree. Raise an `OtherRulesError` unless it was trained on these rules."""
    stored = storage.load(Path(path), KIND, VERSION)
    if stored.meta.get("rules") != fingerprint(rules):
        raise OtherRulesError(f"{path} was trained on other rules than those in {rules.path}")
    try:
        form = Form(share=bool(stored.meta["share"]))
        forests = [
            Forest(family, [follow(family.bounds, each, form) for each in _recipes(stored, family)])
            for family in split_families(rules.boxes)
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise NetwardenError(f"{path} is damaged: {error}") from error
    return Tree(rules, forests, form)


def _recipes(stored: storage.Stored, family: Family) -> list[Recipe]:
    def column(name: str, number: int, kind: type[np.integer]) -> Records:
        return stored.arrays[f"{name}_{family.version}_{number}"].astype(kind, casting="no").ravel()

    recipes = [
        Recipe(np.sort(column("members", number, np.int32)), column("cuts", number, np.int8))
        for number in range(stored.meta["trees"][str(family.version)])
    ]
    groups = [recipe.members for recipe in recipes]
    whole = np.array_equal(np.sort(np.concatenate(groups)), np.arange(len(family.boxes)))
    if not whole or not all(map(len, groups)):
        raise ValueError("its trees do not hold each rule once")
    return recipes
