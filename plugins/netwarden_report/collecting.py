"""What the report shows beyond the summary: traffic over time, talkers, services and bands."""

import bisect
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden import Batch, Forecast
from netwarden.records import SECOND
from netwarden_report import totals

MOST_BINS = 360
_MOST_FORECASTS = 20_160  # of one series and method


class Timeline:
    """Packets in bins of time, which widen as they grow too many. Silence takes no bins."""

    def __init__(self) -> None:
        self.width = SECOND // 1000
        self.bins: dict[int, int] = defaultdict(int)  # by the bin's start

    def add(self, times: NDArray[np.int64]) -> None:
        first = 0
        while first < len(times):
            start = int(times[first]) // self.width * self.width
            stop = bisect.bisect_left(times, start + self.width, first)
            self.count(start, stop - first)
            first = stop

    def count(self, time: int, packets: int) -> None:
        self.bins[time // self.width * self.width] += packets
        while len(self.bins) > MOST_BINS:
            self.widen(2 * self.width)

    def widen(self, width: int) -> None:
        narrow, self.bins, self.width = self.bins, defaultdict(int), width
        for start, packets in narrow.items():
            self.bins[start // width * width] += packets


@dataclass
class Collected:
    timeline: Timeline
    talkers: NDArray[Any]
    services: NDArray[Any]
    forecasts: dict[tuple[str, str], list[Forecast]]  # by series and method


class Collector:
    def __init__(self) -> None:
        self._timeline, self._talkers, self._services = Timeline(), totals.new(), totals.new()
        self._forecasts: dict[tuple[str, str], deque[Forecast]] = {}

    def add(self, batch: Batch) -> None:
        self._timeline.add(np.sort(batch.packets.stamp, kind="stable"))
        totals.add_ended(batch.flows.array, self._talkers, self._services)

    def add_forecast(self, forecast: Forecast) -> None:
        key = forecast.series, forecast.method
        self._forecasts.setdefault(key, deque(maxlen=_MOST_FORECASTS)).append(forecast)

    def result(self) -> Collected:
        forecasts = {key: list(kept) for key, kept in self._forecasts.items()}
        return Collected(
            self._timeline, totals.largest(self._talkers), totals.largest(self._services), forecasts
        )


def combine(parts: list[Collected]) -> Collected:
    """Sum up separate runs. Forecasts are of one run's traffic, so they do not add up."""
    if len(parts) == 1:
        return parts[0]
    timeline = Timeline()
    timeline.widen(max((part.timeline.width for part in parts), default=timeline.width))
    for part in parts:
        for start, packets in part.timeline.bins.items():
            timeline.count(start, packets)
    talkers = totals.joined(part.talkers for part in parts)
    return Collected(timeline, talkers, totals.joined(part.services for part in parts), {})
