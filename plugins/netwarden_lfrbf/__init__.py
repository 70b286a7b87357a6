"""A growing and pruning RBF network that forecasts the security situation."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden_lfrbf.estimator import LifelongRbf

__all__ = ["LifelongRbf"]
__getattr__ = lazy.exports(__name__, {"estimator": __all__})
