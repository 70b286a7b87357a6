"""A whole series as the command `forecast` takes it, and putting timed values into one."""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden import NetwardenError
from netwarden.eve import timestamp
from netwarden.records import SECOND
from netwarden.text import counted, duration

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MOST_POINTS = 2_000_000
LATEST = 4e18  # nanoseconds on either side of 1970, so that differences fit in 64 bits
ENOUGH_POINTS = 200  # for seasons and a band; a step is chosen to give at least these
STEPS = (300.0, 60.0, 10.0, 1.0, 0.1, 0.01)  # seconds
JITTER = 0.25  # of a step, by which a time may miss its place
MOST_UNEVEN = MOST_REPEATED = 0.1  # shares of the rows; more is no mishap but another kind of file


class Timeline(NamedTuple):
    """Values in time order. `places` numbers their steps, and so shows the gaps."""

    name: str
    times: Integers
    places: Integers
    values: Floats
    step: int
    dated: bool = True  # if not, a time is only a count of seconds, rows or the like

    @property
    def step_seconds(self) -> float | None:
        return self.step / SECOND if self.dated else None


def choose_step(seconds: float) -> float:
    """Return the longest round step that cuts a span of time into enough points."""
    return next((step for step in STEPS if seconds / step >= ENOUGH_POINTS), STEPS[-1])


def require_few_steps(count: int) -> None:
    if count > MOST_POINTS:
        raise NetwardenError(f"it spans more than {MOST_POINTS:,} steps; choose a longer --step")


def on_steps(name: str, places: Integers, values: Floats, step: int) -> Timeline:
    return Timeline(name, places * step, places, values, step)


def arrange(
    name: str, times: Integers, values: Floats, step: int | None, *, dated: bool
) -> Timeline:
    """Sort the values and find their step or, given a `step`, average those within each."""
    if (np.diff(times) < 0).any():
        log.info("the rows were not in time order, and have been sorted")
    unique, groups, counts = np.unique(
        times // step * step if step else times, return_inverse=True, return_counts=True
    )
    means = np.bincount(groups, np.nan_to_num(values)) / np.maximum(
        known := np.bincount(groups, ~np.isnan(values)), 1
    )
    if step is None:
        _check_repeats(times[np.abs(values - means[groups]) > 1e-9 * np.abs(values)], counts, dated)
        step = _find_step(np.diff(unique))
    places = np.append(0, np.maximum(np.rint(np.diff(unique) / step), 1).astype(np.int64).cumsum())
    return Timeline(name, unique[known > 0], places[known > 0], means[known > 0], step, dated)


def _check_repeats(conflicting: Integers, counts: Integers, dated: bool) -> None:
    if len(conflicting):
        first = timestamp(conflicting[0]) if dated else f"{conflicting[0] / SECOND:g}"
        found = f"{len(conflicting):,} rows repeat a time with another value, first {first}"
        if len(conflicting) > MOST_REPEATED * counts.sum():
            raise NetwardenError(
                f"{found}; keep one series in the file, or average the rows with --step SECONDS"
            )
        log.warning("%s; their mean is used", found)
    elif repeats := int((counts - 1).sum()):
        log.info("left out %s", counted(repeats, "repeated row"))


def _find_step(intervals: Integers) -> int:
    if not len(intervals):
        return SECOND
    step = int(np.quantile(intervals, 0.5, method="lower"))
    steps = intervals / step
    if np.mean(np.abs(steps - np.maximum(np.rint(steps), 1)) > JITTER) > MOST_UNEVEN:
        raise NetwardenError(
            f"the times are not evenly spaced (most are about {duration(step / SECOND)} apart); "
            "average the rows with --step SECONDS"
        )
    # A poller's jitter would otherwise hide that a day is a whole number of steps.
    rounded = round(step / SECOND) * SECOND
    return rounded if abs(rounded - step) < 0.01 * step else step
