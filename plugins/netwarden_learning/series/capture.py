"""Replay a capture for one of its series, as the forecasting plugins would be given it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from netwarden import NetwardenError, Pipeline, Samples, hookimpl
from netwarden.cli.reading import reading
from netwarden.records import SECOND
from netwarden.series import BYTES, FLOWS, PACKETS
from netwarden.settings import overlay, suggestion
from netwarden_learning.series.timeline import (
    MOST_POINTS,
    Timeline,
    choose_step,
    on_steps,
    require_few_steps,
)


class _Collector:
    def __init__(self, series: str) -> None:
        self.series = series
        self.times: list[int] = []
        self.values: list[float] = []

    @hookimpl
    def forecast(self, samples: Samples) -> None:
        if samples.series == self.series and len(self.times) <= MOST_POINTS:
            self.times += samples.times.tolist()
            self.values += samples.values.tolist()


def read_capture(
    path: Path, series: str, step: float | None, settings: Mapping[str, Any]
) -> tuple[Timeline, list[str]]:
    """Return the series, and what kept the capture from being read whole."""
    if step is None:
        step = choose_step(_busy_seconds(path, settings))
    collector = _Collector(series)
    pipeline = _replay(path, overlay(settings, {"series.step_seconds": step}), collector)
    known = pipeline.summary.series
    if known and series not in known:
        raise NetwardenError(f"there is no series {series!r}{suggestion(series, known)}")
    require_few_steps(len(collector.times))
    nanoseconds = round(step * SECOND)
    places = np.array(collector.times, np.int64) // nanoseconds
    timeline = on_steps(series, places, np.array(collector.values), nanoseconds)
    return timeline, pipeline.summary.problems


def _busy_seconds(path: Path, settings: Mapping[str, Any]) -> float:
    """Return how long the capture lasts, without its gaps."""
    pipeline = Pipeline(settings)
    longest = pipeline.settings.series.gap_steps * pipeline.settings.series.step_seconds * SECOND
    total, previous = 0, np.empty(0, np.int64)
    with reading(pipeline):
        for batch in pipeline.batches(path):
            times = np.append(previous, batch.packets.time)
            pauses, previous = np.diff(times), times[-1:]
            total += int(pauses[pauses <= longest].sum())
    return total / SECOND


def _replay(path: Path, settings: Mapping[str, Any], collector: _Collector) -> Pipeline:
    needed = set() if collector.series in (PACKETS, BYTES, FLOWS) else {"detect", "measure"}
    plugins = Pipeline(settings).chain().plugins.values()
    disable = [plugin.name for plugin in plugins if not needed & {*plugin.hooks}]
    pipeline = Pipeline(settings, disable=disable, plugins=[collector])
    with reading(pipeline):
        for _ in pipeline.replay(path):
            pass
    return pipeline
