"""Follow a series with a forecasting method, as its samples come or in a backtest."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
State = dict[str, NDArray[Any]]


class Method(Protocol):
    """A way to forecast. The entry-point group `netwarden.forecasters` names its class.

    That is called with `step_seconds`, which may be None, and `least_history`.
    """

    name: str

    def observe(self, value: float) -> None:
        """Take in the next sample."""

    def skip(self, steps: int) -> None:
        """Pass over steps that were not observed. A negative number is a clock set back."""

    def predict(self, horizon: int) -> Floats | None:
        """Return the next values, or None while the history is too short."""

    def state(self) -> State:
        """Return a copy of all that was learned."""

    def restore(self, state: State) -> None:
        """Go on from a `state`."""
