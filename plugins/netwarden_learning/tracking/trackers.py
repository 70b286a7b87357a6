"""The trackers of one forecasting plugin. Live, they are saved, and go on after a restart."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Annotated, Generic

import msgspec

from netwarden import Context, NetwardenError, Samples, Settings
from netwarden.records import SECOND
from netwarden_learning.tracking import State
from netwarden_learning.tracking.tracker import AnyMethod, Tracker

if TYPE_CHECKING:
    from collections.abc import Callable
    from concurrent.futures import Executor
    from pathlib import Path

log = logging.getLogger(__name__)

FORMAT = 1
SAVE_EVERY = 30  # samples; what a crash or a power cut can lose


class ForecastSettings(Settings, frozen=True):
    """What every forecasting plugin can be told."""

    # The share of samples that a band should hold.
    coverage: Annotated[float, msgspec.Meta(ge=0.5, le=0.99)] = 0.9
    # Samples before the first forecast. With fewer, a band would rest on a handful of errors.
    least_history: Annotated[int, msgspec.Meta(ge=24, le=40_000)] = 120


class Trackers(Generic[AnyMethod]):
    """A tracker for each series. `make` returns the method for a step, given in seconds."""

    def __init__(
        self,
        plugin: str,
        make: Callable[[float], AnyMethod],
        settings: ForecastSettings,
        context: Context,
    ) -> None:
        self._plugin, self._make, self._settings, self._context = plugin, make, settings, context
        self._trackers: dict[str, Tracker[AnyMethod]] = {}
        self._stored: dict[str, State] = {}  # of series that have not come up again yet
        self._step = 0
        self._saved_at = 0
        self.worker: Executor | None = None  # live, for work that packets must not wait for
        if context.live:
            from concurrent.futures import ThreadPoolExecutor

            self.worker = ThreadPoolExecutor(1, plugin)

    def of(self, samples: Samples) -> Tracker[AnyMethod]:
        if not self._step:
            self._step = samples.step
            if self.worker:
                self._load()
        if samples.series not in self._trackers:
            self._trackers[samples.series] = self._resume(samples.series)
        if self.worker and samples.end >= self._saved_at + SAVE_EVERY * samples.step:
            self._saved_at = samples.end
            self.worker.submit(self._save, self._states())
        return self._trackers[samples.series]

    def finish(self) -> None:
        if self.worker:
            self.worker.shutdown()
            if self._trackers:
                self._save(self._states())
        seen = max((tracker.seen for tracker in self._trackers.values()), default=0)
        if seen < self._settings.least_history:
            self._context.notes[self._plugin] = (
                f"too little history to forecast: {seen} of {self._settings.least_history} samples"
            )

    def _fresh(self, series: str) -> Tracker[AnyMethod]:
        return Tracker(series, self._make(self._step / SECOND), self._settings.coverage)

    def _resume(self, series: str) -> Tracker[AnyMethod]:
        tracker = self._fresh(series)
        if series in self._stored:
            try:
                tracker.restore(self._stored.pop(series))
            except (LookupError, ArithmeticError, TypeError, ValueError):
                log.warning(
                    "%s does not fit; %s starts learning afresh", self._file(), self._plugin
                )
                return self._fresh(series)
        return tracker

    def _states(self) -> dict[str, State]:
        return self._stored | {name: tracker.state() for name, tracker in self._trackers.items()}

    def _file(self) -> Path:
        from netwarden.storage import learned_file

        return learned_file(self._plugin, self._context.inputs, f"-{self._step / SECOND:g}s")

    def _load(self) -> None:
        from netwarden.storage import load

        try:
            if self._file().exists():
                for key, array in load(self._file(), self._kind, FORMAT).arrays.items():
                    series, _, name = key.rpartition(":")
                    self._stored.setdefault(series, {})[name] = array
        except (NetwardenError, OSError) as error:  # no reason to leave a gateway unguarded
            log.warning("%s; %s starts learning afresh", error, self._plugin)

    def _save(self, states: dict[str, State]) -> None:
        from netwarden.storage import save_state

        arrays = {
            f"{series}:{name}": array
            for series, state in states.items()
            for name, array in state.items()
        }
        try:
            save_state(self._file(), self._kind, FORMAT, {}, arrays)
        except (NetwardenError, OSError) as error:
            log.warning("what %s has learned was not saved: %s", self._plugin, error)

    @property
    def _kind(self) -> str:
        return f"state of {self._plugin}"
