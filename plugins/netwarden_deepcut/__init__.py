"""DeepCut: packet classification by decision trees, which reinforcement learning can improve."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden_deepcut.building import build_tree
    from netwarden_deepcut.models import load_tree, save_tree
    from netwarden_deepcut.tree import Tree

__all__ = ["Tree", "build_tree", "load_tree", "save_tree"]
__getattr__ = lazy.exports(
    __name__, {"tree": ["Tree"], "building": ["build_tree"], "models": ["load_tree", "save_tree"]}
)
