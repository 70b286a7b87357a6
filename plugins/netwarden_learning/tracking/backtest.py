"""Forecast a whole series: each of its last points from that point's past, or the steps to come."""

from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from typing import NamedTuple

import numpy as np

from netwarden import Forecast, NetwardenError, UsageError
from netwarden.settings import suggestion
from netwarden.text import counted
from netwarden_learning.series.timeline import LATEST, Floats, Timeline
from netwarden_learning.tracking import Method
from netwarden_learning.tracking.bands import KEPT_ERRORS
from netwarden_learning.tracking.tracker import Tracker

LEAST_HISTORY = 24  # points; with fewer, a 90% band has no errors to stand on
MOST_TRIAL_STEPS = 15_000  # forecast in trials of the whole horizon, to calibrate its bands
LEAST_TRIALS = 10
MOST_HISTORY = 60_000  # points before the first forecast; more than the bundled methods remember


class Score(NamedTuple):
    error: float  # mean absolute
    naive_error: float  # of repeating the last value
    coverage: float


def find_method(name: str) -> Callable[[float | None, int], Method]:
    points = metadata.entry_points(group="netwarden.forecasters")
    if (name := name.replace("_", "-")) not in points.names:
        raise UsageError(f"no method {name}{suggestion(name, points.names)}")
    method: Callable[[float | None, int], Method] = points[name].load()
    return method


def track(timeline: Timeline, method: str, coverage: float) -> Tracker[Method]:
    return Tracker(
        timeline.name, find_method(method)(timeline.step_seconds, LEAST_HISTORY), coverage
    )


def backtest(timeline: Timeline, tracker: Tracker[Method], count: int) -> Iterator[Forecast]:
    """Yield a forecast for each of the last `count` points, made before the tracker sees it."""
    first = len(timeline.values) - count
    _require_history(timeline, first, "before the backtest")
    for point in _walk(timeline, tracker, first - KEPT_ERRORS):
        if point >= first and (outlook := tracker.expect()):
            yield tracker.event(int(timeline.times[point]), outlook, float(timeline.values[point]))


def look_ahead(timeline: Timeline, tracker: Tracker[Method], horizon: int) -> list[Forecast]:
    """Return the next steps. Each one's band rests on past errors at that distance."""
    length = len(timeline.values)
    _require_history(timeline, length, "in all")
    if int(timeline.times[-1]) + horizon * timeline.step > 2 * LATEST:
        raise NetwardenError("the forecast would go past the year 2223; choose a shorter --horizon")
    trials = max(min(KEPT_ERRORS, MOST_TRIAL_STEPS // horizon), LEAST_TRIALS)
    first = max(length - KEPT_ERRORS - horizon, LEAST_HISTORY)
    earliest = max(first, length // 2)  # before that, the method knew too little to be like itself
    latest = length - horizon if length - horizon > earliest + LEAST_TRIALS else length - 1
    origins = set(np.linspace(earliest, latest, trials, dtype=int).tolist())
    errors = [
        _errors(timeline, point, tracker.path(horizon))
        for point in _walk(timeline, tracker, first)
        if horizon > 1 and point in origins
    ]
    outlook = tracker.expect()
    if outlook is None:
        raise NetwardenError(f"{tracker.method.name} has too little history to forecast")
    below, above = outlook.low - outlook.value, outlook.high - outlook.value
    forecasts = []
    for ahead, value in enumerate(tracker.path(horizon), 1):
        if ahead > 1:
            below, above = _widen(
                below, above, [each[ahead - 1] for each in errors], ahead, tracker.coverage
            )
        time = int(timeline.times[-1]) + ahead * timeline.step
        forecasts.append(tracker.event(time, tracker.around(value, below, above)))
    return forecasts


def score(timeline: Timeline, forecasts: Sequence[Forecast]) -> Score:
    """Judge the forecasts of a backtest."""
    values = timeline.values[-len(forecasts) - 1 :]
    expected, low, high = np.array([(each.value, each.low, each.high) for each in forecasts]).T
    return Score(
        error=float(np.abs(values[1:] - expected).mean()),
        naive_error=float(np.abs(np.diff(values)).mean()),
        coverage=float(np.mean((low <= values[1:]) & (values[1:] <= high))),
    )


def _require_history(timeline: Timeline, points: int, where: str) -> None:
    if points < LEAST_HISTORY:
        raise NetwardenError(
            f"too little history to forecast {timeline.name}: {counted(points, 'point')} {where}, "
            f"and it takes {LEAST_HISTORY}"
        )


def _walk(timeline: Timeline, tracker: Tracker[Method], first: int) -> Iterator[int]:
    """Show the tracker the points. From `first` on it forecasts, and each is yielded before."""
    start = max(first - MOST_HISTORY, 0)
    points = zip(timeline.places[start:].tolist(), timeline.values[start:].tolist(), strict=True)
    for point, (place, value) in enumerate(points, start):
        tracker.move_to(place)
        if point >= first and tracker.expect():
            yield point
        tracker.observe(value)


def _errors(timeline: Timeline, origin: int, path: list[float]) -> Floats:
    """Return how far each actual value lay above the path; NaN in a gap and past the end."""
    ahead = timeline.places[origin : origin + len(path)] - timeline.places[origin]
    ahead = ahead[ahead < len(path)]
    actual = np.full(len(path), np.nan)
    actual[ahead] = timeline.values[origin : origin + len(ahead)]
    actual -= path
    return actual


def _widen(
    below: float, above: float, errors: list[float], ahead: int, coverage: float
) -> tuple[float, float]:
    """Return a step's band, given that of the step before, which it is never narrower than."""
    known = [error for error in errors if not np.isnan(error)]
    if len(known) < LEAST_TRIALS:  # too few to tell, so it grows as a random walk's does
        growth = float(np.sqrt(ahead / (ahead - 1)))
        return below * growth, above * growth
    low, high = np.quantile(known, [(1 - coverage) / 2, (1 + coverage) / 2], method="weibull")
    return min(below, float(low)), max(above, float(high))
