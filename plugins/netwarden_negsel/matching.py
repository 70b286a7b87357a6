"""Match rows against detectors. This is the one compiled loop of negative selection."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.memory import aligned_zeros
from netwarden_learning.scaling import Matrix

FUSED_AXES = 4  # matched in one pass; a subspace with fewer is padded with a feature of zeros
LANES = 1008  # rows matched side by side, so that each loop over them becomes vector instructions
_LINE = 16  # values in a cache line


class Detectors(NamedTuple):
    """Spheres, grouped by the subspace that they lie in."""

    # For each feature, where evenly spaced values from 0 to 1 lie in the space, the last twice.
    places: Matrix
    subspaces: NDArray[np.int32]  # the features of each
    ends: NDArray[np.int32]  # where each subspace's detectors stop
    centres: Matrix
    radii: Matrix


class _Lanes(NamedTuple):
    columns: Matrix  # (features + 1, lanes); the last feature is the padding
    squares: Matrix
    deepest: Matrix


def total_depths(scaled: Matrix, detectors: Detectors, margin: float) -> Matrix:
    """Sum over the subspaces the root of how deep each row lies inside a detector.

    `scaled` is shaped (features, rows).
    The space ends `margin` beyond 0 and 1. What lies outside is non-self by as much as it does.
    """
    scratch = _aligned(len(scaled) + 3, scaled.shape[1])
    lanes = _Lanes(scratch[:-2], scratch[-2], scratch[-1])
    totals = np.zeros(scaled.shape[1], np.float32)
    _match(scaled, detectors, np.float32(margin), lanes, totals)
    return totals


def _aligned(count: int, length: int) -> Matrix:
    """Start each row on a cache line, since a vector that straddles two takes twice as long.

    The spare line keeps rows from lying a power of two apart, where they would evict each other.
    """
    length += -length % _LINE + _LINE
    return aligned_zeros(count * length, np.float32).reshape(count, length)


@inner
def _between(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    raised = value if value > low else low  # also takes care of NaN
    return raised if raised < high else high


@inner
def _place(
    values: Matrix, places: Matrix, margin: np.float32, column: Matrix, beyond: Matrix
) -> None:
    """Move scaled values to their places in the space, and add to `beyond` what sticks out."""
    zero, one = np.float32(0), np.float32(1)
    count, between = len(values), 0
    for lane in range(count):
        inside = _between(values[lane], -margin, one + margin)
        beyond[lane] += abs(values[lane] - inside)
        column[lane] = inside
        between += int((inside > zero) & (inside < one))
    if between:  # 0 and 1 stay where they are, and many columns hold nothing else
        for lane in range(count):
            known = _between(column[lane], zero, one)
            position = known * np.float32(len(places) - 2)
            knot = np.uint32(position)
            below, above = places[knot], places[knot + np.uint32(1)]
            column[lane] += below + (above - below) * (position - np.float32(knot)) - known


@inner
def _deepen(lanes: _Lanes, count: int, detectors: Detectors, subspace: int, detector: int) -> None:
    """Depth is `(r² - d²) / 2r`: the distance to the surface when near it, without a root."""
    columns, features, centre = lanes.columns, detectors.subspaces, detectors.centres
    for axis in range(FUSED_AXES, features.shape[1]):
        feature, middle = features[subspace, axis], centre[detector, axis]
        for lane in range(count):
            offset = columns[feature, lane] - middle
            before = lanes.squares[lane] if axis > FUSED_AXES else np.float32(0)
            lanes.squares[lane] = before + offset * offset
    first, second = columns[features[subspace, 0]], columns[features[subspace, 1]]
    third, fourth = columns[features[subspace, 2]], columns[features[subspace, 3]]
    at_a, at_b = centre[detector, 0], centre[detector, 1]
    at_c, at_d = centre[detector, 2], centre[detector, 3]
    radius = detectors.radii[detector]
    reach, slope = radius * radius, np.float32(0.5) / radius
    for lane in range(count):
        a, b, c, d = (
            first[lane] - at_a,
            second[lane] - at_b,
            third[lane] - at_c,
            fourth[lane] - at_d,
        )
        depth = (reach - lanes.squares[lane] - (a * a + b * b) - (c * c + d * d)) * slope
        # Without the zero, LLVM makes this a masked store, which doubles the time on AMD's Zen 3.
        lanes.deepest[lane] = max(lanes.deepest[lane], depth) + np.float32(0)


@kernel
def _match(
    scaled: Matrix, detectors: Detectors, margin: np.float32, lanes: _Lanes, totals: Matrix
) -> None:
    count = len(totals)
    for feature in range(len(scaled)):
        _place(scaled[feature], detectors.places[feature], margin, lanes.columns[feature], totals)
    detector = 0
    for subspace in range(len(detectors.ends)):
        while detector < detectors.ends[subspace]:
            _deepen(lanes, count, detectors, subspace, detector)
            detector += 1
        for lane in range(count):
            totals[lane] += np.sqrt(lanes.deepest[lane])
            lanes.deepest[lane] = 0
