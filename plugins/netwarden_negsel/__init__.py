"""Negative selection: learn what is normal, and report what is not."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden_negsel.estimator import NegativeSelection

__all__ = ["NegativeSelection"]
__getattr__ = lazy.exports(__name__, {"estimator": __all__})
