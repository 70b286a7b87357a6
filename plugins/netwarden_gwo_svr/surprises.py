"""Tell when a series leaves its band and stays outside."""

from dataclasses import dataclass
from typing import NamedTuple

from netwarden_gwo_svr.history import SHORT_GAP
from netwarden_gwo_svr.method import Method
from netwarden_gwo_svr.seasons import DAY, WEEK, clock_periods
from netwarden_learning.tracking.tracker import Outlook, Tracker

UP, DOWN = 1, -1
LONGEST = 60  # samples; a level that has lasted so long is the new normal
RETURN_WITHIN = 8 * LONGEST  # samples in which going back to the old level is no second surprise
SETTLING = 5  # samples after a long gap, while forecasts still rest on filled-in values
DAYS_BACK = 3
LEEWAY = 5  # samples by which a daily event may come early or late


class Limits(NamedTuple):
    """How far out a value must be. One sample in ten leaves a 90% band, which alone is no news."""

    patience: int = 3  # samples in a row
    widths: float = 3.0  # as a multiple of the band's reach on that side
    ratio: float = 1.5  # to the expected value
    least_change: float = 0.0


class Surprise(NamedTuple):
    direction: int
    samples: int
    expected: Outlook


@dataclass
class _Excursion:
    direction: int
    path: list[float]  # forecast before it began: a later forecast would follow the surge
    first: Outlook
    samples: int = 0


class Lookout:
    """Judges each value of one series, before its tracker observes it."""

    def __init__(
        self, tracker: Tracker[Method], step_seconds: float | None, limits: Limits
    ) -> None:
        self._tracker = tracker
        self._limits = limits
        self._days = clock_periods(step_seconds, (DAY,))
        self._weeks = clock_periods(step_seconds, (WEEK,))
        self._excursion: _Excursion | None = None
        self._left: list[tuple[int, float]] = []  # when excursions began, and from which levels
        self._since_gap: list[float] | None = None  # the values, until forecasts have settled

    def judge(self, place: int, value: float) -> Surprise | None:
        skipped = place - self._tracker.place
        if self._tracker.move_to(place):
            self._excursion = None
            if not 0 < skipped <= SHORT_GAP:
                self._since_gap = []
        outlook, is_news = self._tracker.expect(), self._settle(value)
        if outlook is None or not (is_news or self._excursion):
            return None
        excursion = self._excursion or self._begin(value, outlook)
        self._excursion = None
        if excursion is None:
            return None
        level, first = excursion.path[excursion.samples], excursion.first
        expected = self._tracker.around(level, first.low - first.value, first.high - first.value)
        if not self._is_outside(value, expected, excursion.direction):
            return None
        excursion.samples += 1
        if excursion.samples < LONGEST:
            self._excursion = excursion
        if excursion.samples < self._limits.patience:
            return None
        return Surprise(excursion.direction, excursion.samples, expected)

    def _settle(self, value: float) -> bool:
        """Say whether the value may begin an excursion.

        After a long gap the level may be any. So the first value sets it, and the next few must
        stand out from those before them as well as from the forecast.
        """
        if (earlier := self._since_gap) is None:
            return True
        self._since_gap = [*earlier, value] if len(earlier) + 1 < SETTLING else None
        return bool(earlier) and (
            self._is_beyond(value, max(earlier), UP) or self._is_beyond(value, min(earlier), DOWN)
        )

    def _begin(self, value: float, outlook: Outlook) -> _Excursion | None:
        direction = UP if value > outlook.value else DOWN
        if not self._is_outside(value, outlook, direction):
            return None
        now = self._tracker.seen
        self._left = [(when, level) for when, level in self._left if now - when < RETURN_WITHIN]
        if any(self._is_return(value, outlook.value, level) for _, level in self._left):
            return None
        self._left.append((now, outlook.value))
        return _Excursion(direction, self._tracker.path(LONGEST), outlook)

    def _is_return(self, value: float, expected: float, old: float) -> bool:
        """Say whether the forecast has followed an excursion from `old`, which is now over."""
        direction = UP if value > expected else DOWN
        return self._is_beyond(expected, old, -direction) and not self._is_beyond(
            value, old, direction
        )

    def _is_outside(self, value: float, expected: Outlook, direction: int) -> bool:
        reach = (expected.high if direction == UP else expected.low) - expected.value
        return (
            direction * (value - expected.value) > self._limits.widths * abs(reach)
            and self._is_beyond(value, expected.value, direction)
            and not self._is_habit(value, direction)
        )

    def _is_beyond(self, value: float, level: float, direction: int) -> bool:
        lower, higher = (level, value) if direction == UP else (value, level)
        return higher - lower > max(
            self._limits.least_change, (self._limits.ratio - 1) * abs(lower)
        )

    def _is_habit(self, value: float, direction: int) -> bool:
        """Say whether the series went as far at this time last week, or on most recent days.

        A jump that comes once a day is too few rows for the SVR to learn it for certain.
        """
        days = [day * back for day in self._days for back in range(1, DAYS_BACK + 1)]
        for backs in days, self._weeks:
            earlier = [self._tracker.method.history.around(back, LEEWAY) for back in backs]
            furthest = [
                each.max() if direction == UP else each.min() for each in earlier if len(each)
            ]
            if 2 * sum(not self._is_beyond(value, each, direction) for each in furthest) > len(
                furthest
            ):
                return True
        return False
