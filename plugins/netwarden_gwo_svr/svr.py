"""Epsilon-SVR, solved in the primal over a sample of kernel centres (Nystrom's method).

libsvm's time grows with the square of the rows and with the penalty, so no budget of evaluations
would bound a refit. Here a fit is a fixed number of matrix products.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

EPSILON = 0.05  # targets are scaled so that a typical one is 1
JITTER = 1e-6  # on the diagonal of the centres' kernel, which is singular where some are alike


class Svr(NamedTuple):
    """A fitted regression: RBF kernels around `centres`, and a linear part."""

    centres: Floats
    gamma: Floats
    weights: Floats
    slopes: Floats
    bias: Floats

    def predict(self, rows: Floats) -> Floats:
        kernel = np.exp(-self.gamma * _squared_distances(rows, self.centres))
        found: Floats = kernel @ self.weights + rows @ self.slopes + self.bias
        return found


class Problem:
    """Rows and their targets, to be fitted with one pair of parameters after another.

    The kernel is `exp(-gamma * |a - b|^2)`, plus `a . b` if `linear`.
    """

    def __init__(self, rows: Floats, targets: Floats, centres: int, *, linear: bool) -> None:
        # Drawn at random, since evenly spaced rows could all fall on one phase of a season.
        chosen = np.random.default_rng(0).permutation(len(rows))[:centres]
        self._centres = rows[chosen]
        self._distances = _squared_distances(rows, self._centres)
        self._between = self._distances[chosen]
        self._design = np.column_stack([self._distances, rows * linear, np.ones(len(rows))])
        self._targets = targets

    def solve(self, penalty: float, gamma: float, rounds: int) -> Svr:
        count, width = len(self._centres), self._design.shape[1]
        self._design[:, :count] = np.exp(-gamma * self._distances)
        norm = np.diag(np.repeat([JITTER, 1, 0], [count, width - count - 1, 1]))  # the bias is free
        norm[:count, :count] += np.exp(-gamma * self._between)
        solution = _reweighted_least_squares(self._design, self._targets, norm / penalty, rounds)
        weights, slopes, bias = np.split(solution, [count, width - 1])
        return Svr(self._centres, np.array(gamma), weights, slopes, bias)


def _reweighted_least_squares(
    design: Floats, targets: Floats, ridge: Floats, rounds: int
) -> Floats:
    """Minimise `w . ridge . w / 2 + sum(max(|error| - EPSILON, 0))`.

    That loss is the mean of `|error - EPSILON|` and `|error + EPSILON|`, less a constant. Each
    round puts parabolas over the two that touch them at the present errors, and minimises those.
    """
    errors = targets
    for floor in np.geomspace(0.5, EPSILON / 2, rounds):  # blunt at first, to move far
        above = 0.5 / np.maximum(np.abs(errors - EPSILON), floor)
        below = 0.5 / np.maximum(np.abs(errors + EPSILON), floor)
        weighted = design * np.sqrt(above + below)[:, np.newaxis]
        pull = above * (targets - EPSILON) + below * (targets + EPSILON)
        solution: Floats = np.linalg.solve(weighted.T @ weighted + ridge, pull @ design)
        errors = targets - design @ solution
    return solution


def _squared_distances(rows: Floats, centres: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)[:, np.newaxis]
    found: Floats = squares + np.einsum("ij,ij->i", centres, centres) - 2 * rows @ centres.T
    return np.maximum(found, 0)
