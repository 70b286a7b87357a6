"""DeepCut: packet classification by decision trees, which reinforcement learning can improve."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netwarden_deepcut.building import build_tree
    from netwarden_deepcut.models import load_tree, save_tree
    from netwarden_deepcut.tree import Tree

__all__ = ["Tree", "build_tree", "load_tree", "save_tree"]

_HOMES = {"Tree": "tree", "build_tree": "building", "load_tree": "models", "save_tree": "models"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
