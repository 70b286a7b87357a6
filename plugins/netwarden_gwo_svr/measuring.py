"""Measure a series' features. Compiled, since every sample needs a row of its own."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden_gwo_svr.features import WINDOW, Floats, Integers, Layout, Past, Rows

Flags = NDArray[np.bool_]

MEDIANS = (3, 5, 13, 49)  # levels that a spike does not move; odd, so each is one of the samples
MEANS = (16, 64, 256)  # none is longer than the window
RESTLESS = 6  # the latest changes, whose size tells a burst from a lull
SEASONS = (1, 4, 12)  # a season's shape is that of the latest, of a few, and of many
AROUND = (-1, 0, -3, -2, 1, 3)  # places in that shape: the last value's, the next's, more
EARLIEST = min(AROUND)

LEVEL_FEATURES = len(MEDIANS) + len(MEANS) + 1
SEASON_FEATURES = len(SEASONS) * len(AROUND)  # of each period


def measure(layout: Layout, past: Past, places: Integers) -> Rows:
    """Return a row for each place, from the values before it alone."""
    width = len(layout.lags) + len(layout.periods) * SEASON_FEATURES + 1
    width += LEVEL_FEATURES if layout.levels else 0
    rows = Rows(np.zeros((len(places), width)), np.empty(len(places)), np.empty(len(places)))
    arrays: tuple[Any, ...] = (*past, places, *layout, np.empty(WINDOW + 1), *rows)
    _fill(*arrays)
    return rows


@inner
def _value_at(values: Floats, place: int, rooted: bool) -> float:
    value = float(values[min(max(place, 0), len(values) - 1)])
    return math.sqrt(max(value, 0.0)) if rooted else value


@inner
def _usual_change(window: Floats, observed: Flags, place: int, typical: float) -> float:
    """Return the mean size of the observed changes in the window."""
    total, count = typical, 1
    for back in range(min(len(window), place) - 1):
        if observed[place - 1 - back]:
            total += abs(window[back] - window[back + 1])
            count += 1
    return total / count


@inner
def _levels(window: Floats, observed: Flags, place: int, row: Floats) -> None:
    """Write the medians, the means and the restlessness. This sorts the start of the window."""
    last = window[0]
    row[-1] = 0.0
    for back in range(min(RESTLESS, place - 1)):
        row[-1] += observed[place - 1 - back] * abs(window[back] - window[back + 1]) / RESTLESS
    for number, count in enumerate(MEANS):
        total = 0.0
        for back in range(count):
            total += window[back] - last
        row[len(MEDIANS) + number] = total / count
    in_order = 1
    for number, count in enumerate(MEDIANS):
        for end in range(in_order, count):
            at = end
            while at and window[at - 1] > window[at]:
                window[at - 1], window[at] = window[at], window[at - 1]
                at -= 1
        row[number], in_order = window[count // 2] - last, count


@inner
def _seasons(values: Floats, place: int, period: int, rooted: bool, row: Floats) -> None:
    """Write how the series went on from this place in earlier seasons, if there were any."""
    known = (place + EARLIEST) // period
    if known <= 0:
        return
    for number, count in enumerate(SEASONS):
        shape = row[number * len(AROUND) :]
        for column, offset in enumerate(AROUND):
            for back in range(1, count + 1):  # the oldest season stands in for older ones
                same = place - min(back, known) * period
                shape[column] += _value_at(values, same + offset, rooted) / count
            if column:
                shape[column] -= shape[0]
        shape[0] -= _value_at(values, place - 1, rooted)


@kernel
def _fill(
    values: Floats, observed: Flags, places: Integers,
    lags: Integers, periods: Integers, levels: Flags, roots: Flags, typical_change: Floats,
    window: Floats, features: Floats, lasts: Floats, usuals: Floats,
) -> None:  # fmt: skip
    """Take the fields of `Past`, `Layout` and `Rows` singly: numba is slow to unpack tuples."""
    rooted, typical = roots.item(), typical_change.item()
    for number, place in enumerate(places):
        for back in range(len(window)):
            window[back] = _value_at(values, place - 1 - back, rooted)
        row, last = features[number], window[0]
        usual = _usual_change(window, observed, place, typical)
        for column, lag in enumerate(lags):
            row[column] = window[lag - 1] - last
        column = len(lags)
        if levels.item():
            _levels(window, observed, place, row[column : column + LEVEL_FEATURES])
            column += LEVEL_FEATURES
        for period in periods:
            _seasons(values, place, period, rooted, row[column:])
            column += SEASON_FEATURES
        for each in range(column):
            row[each] /= usual
        row[column], lasts[number], usuals[number] = last / typical, last, usual
