"""What the SVR is told about a series' past, to forecast its next value."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

WINDOW = 256  # samples over which the usual change is measured; no lag is longer


class Past(NamedTuple):
    """A series. Where it was not `observed`, its values are only filled in."""

    values: Floats
    observed: NDArray[np.bool_]


class Rows(NamedTuple):
    """Features, counted from the `last` value in units of the `usual` change."""

    features: Floats
    last: Floats
    usual: Floats


class Layout(NamedTuple):
    """Which features there are. Counted from the last value, they outlive a change of level."""

    lags: Integers
    periods: Integers
    levels: NDArray[np.bool_]  # whether there are medians and means
    rooted: NDArray[np.bool_]  # square roots even out the noise of counts, and tame spikes
    typical_change: Floats  # stands in where the window saw none

    def transform(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values, 0)) if self.rooted else values

    def restore(self, transformed: Floats) -> Floats:
        return np.maximum(transformed, 0) ** 2 if self.rooted else transformed
