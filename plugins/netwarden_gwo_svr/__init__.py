"""Traffic forecasts by support vector regression, tuned by a grey wolf optimiser."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden_gwo_svr.estimator import GwoSvrForecaster

__all__ = ["GwoSvrForecaster"]
__getattr__ = lazy.exports(__name__, {"estimator": __all__})
