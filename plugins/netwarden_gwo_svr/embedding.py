"""The C-C method (Kim, Eykholt and Salas, 1999), which chooses a series' delay embedding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RADII = (0.5, 1.0, 1.5, 2.0)  # in standard deviations
HIGHEST_DIMENSION = 5
SHORTEST_PART = 12  # samples; fewer make too few pairs to count


class Embedding(NamedTuple):
    delay: int
    dimension: int


def choose_embedding(series: Floats, longest_delay: int = 200) -> Embedding:
    """Return the delay and the dimension. The time taken grows with the square of the length."""
    delays = range(1, min(longest_delay, len(series) // SHORTEST_PART) + 1)
    if len(delays) < 3 or np.ptp(series) == 0:
        return Embedding(1, 2)
    standard = ((series - series.mean()) / series.std()).astype(np.float32)
    statistics = np.array([dependence(standard, delay) for delay in delays])
    spread = np.ptp(statistics, axis=2).mean(axis=1)
    minima = np.flatnonzero((spread[1:-1] < spread[:-2]) & (spread[1:-1] <= spread[2:])) + 1
    delay = delays[minima[0] if len(minima) else np.argmin(spread)]
    window = delays[np.argmin(spread + np.abs(statistics.mean(axis=(1, 2))))]
    return Embedding(delay, max(2, round(window / delay) + 1))


def dependence(standard: NDArray[np.floating], delay: int) -> Floats:
    """Return S(m, r, t) by dimension from 2 and by radius. It is 0 for independent values."""
    parts = standard[: len(standard) // delay * delay].reshape(-1, delay).T
    distances = np.abs(parts[:, :, np.newaxis] - parts[:, np.newaxis, :])
    found = np.empty((HIGHEST_DIMENSION - 1, len(RADII)))
    for column, radius in enumerate(RADII):
        close = joint = distances <= radius
        singles = np.array([_correlation_integral(part) for part in close])
        for dimension in range(2, HIGHEST_DIMENSION + 1):
            joint = joint[:, :-1, :-1] & close[:, dimension - 1 :, dimension - 1 :]
            by_chance = np.mean(singles**dimension)
            found[dimension - 2, column] = _correlation_integral(joint) - by_chance
    return found


def _correlation_integral(close: NDArray[np.bool_]) -> float:
    """Return the share of pairs of different points that are close, in one part or in several."""
    selves = close.size // close.shape[-1]
    return float((np.count_nonzero(close) - selves) / (close.size - selves))
