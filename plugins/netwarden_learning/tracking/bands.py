"""Bands around forecasts, calibrated on past errors by adaptive conformal inference."""

import bisect
import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

KEPT_ERRORS = 500
ADAPTATION = 0.01  # how far one hit or miss moves the quantiles (Gibbs and Candes, 2021)
QUICK, SLOW = 0.06, 0.002  # shares of a new error in the recent and the lasting size of errors
LASTING_SHARE = 0.2  # keeps a lull from making every later error look huge
LARGEST_ERROR = 1000.0  # in units of the usual one


class Band:
    """Quantiles of the latest errors, each measured against the errors just before it.

    The band widens in a burst and narrows in a lull. It is lopsided where the errors are.
    """

    def __init__(self, coverage: float) -> None:
        self._wanted_misses = self._misses = 1 - coverage
        self._recent = self._lasting = 0.0  # means of the errors' roots, which a spike moves little
        self._errors: deque[float] = deque()
        self._sorted: list[float] = []

    def offsets(self) -> tuple[float, float]:
        """Return what to add to a forecast for the band's lower and upper edge."""
        if not self._sorted:
            return 0.0, 0.0
        outside = max(int(self._misses / 2 * (len(self._sorted) + 1)) - 1, 0)
        low, high = self._sorted[outside], self._sorted[-1 - outside]
        return min(low, 0.0) * self._usual, max(high, 0.0) * self._usual

    def learn(self, error: float) -> None:
        """Take in by how much the actual value lay above the forecast."""
        low, high = self.offsets()
        if self._sorted:
            change = ADAPTATION * (self._wanted_misses - (not low <= error <= high))
            self._misses = min(max(self._misses + change, 0.0), min(2 * self._wanted_misses, 1.0))
        relative = error / (self._usual or abs(error) or 1.0)
        self._errors.append(min(max(relative, -LARGEST_ERROR), LARGEST_ERROR))
        bisect.insort(self._sorted, self._errors[-1])
        root, even_share = math.sqrt(abs(error)), 1 / len(self._errors)
        if len(self._errors) > KEPT_ERRORS:
            del self._sorted[bisect.bisect_left(self._sorted, self._errors.popleft())]
        self._recent += max(QUICK, even_share) * (root - self._recent)
        self._lasting += max(SLOW, even_share) * (root - self._lasting)

    @property
    def _usual(self) -> float:
        return ((1 - LASTING_SHARE) * self._recent + LASTING_SHARE * self._lasting) ** 2

    def state(self) -> NDArray[np.float64]:
        return np.array([self._misses, self._recent, self._lasting, *self._errors])

    def restore(self, state: NDArray[np.float64]) -> None:
        self._misses, self._recent, self._lasting, *errors = state.tolist()
        if not 0 <= self._misses <= 1:
            raise ValueError("a band cannot miss so often")
        self._errors, self._sorted = deque(errors), sorted(errors)
