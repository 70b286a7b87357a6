"""GWO-SVR on a series that keeps coming: refits on a schedule that counts samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netwarden_gwo_svr.features import Floats, Past
from netwarden_gwo_svr.history import History
from netwarden_gwo_svr.model import (
    LEAST_ROWS,
    MOST_DIMENSIONS,
    SMALL_PACK,
    Model,
    Recipe,
    Tuning,
    fit,
)
from netwarden_gwo_svr.wolves import Pack

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from netwarden_learning.tracking import State

MATURE = 10_000  # samples; from here on, refits come at an even pace
SEARCH_EVERY = 8000  # samples at most; until then, whenever the history has doubled


class Schedule(NamedTuple):
    growth: float = 0.06  # the share of new samples that starts a refit
    delay: int = 1  # samples from a refit's start until it takes effect


class _Refit(NamedTuple):
    start: int
    past: Past
    running: Future[tuple[Model, Tuning, int]] | None


class Method:
    """A refit sees the samples up to its start, and takes effect a fixed number of samples later.

    With a `worker` it runs there meanwhile. Without, it runs when a forecast first needs it, so
    that a long history is taken in at no cost.
    """

    name = "gwo-svr"

    def __init__(
        self,
        step_seconds: float | None,
        least_history: int,
        pack: Pack = SMALL_PACK,
        schedule: Schedule | None = None,
        worker: Executor | None = None,
    ) -> None:
        self.history = History(step_seconds)
        self._recipe = Recipe(step_seconds, pack)
        self._schedule = schedule or Schedule()
        self._worker = worker
        self._seen = 0
        self._next_refit = least_history - self._schedule.delay
        self._started: _Refit | None = None
        self._due: _Refit | None = None
        self._model: Model | None = None
        self._tuning: Tuning | None = None
        self._tuned_at = 0

    def observe(self, value: float) -> None:
        self.history.append(value)
        self._seen += 1
        if self._started and self._seen >= self._started.start + self._schedule.delay:
            self._due, self._started = self._started, None
        if self._seen >= self._next_refit and not self._started and not self._is_late():
            self._start_refit()

    def skip(self, steps: int) -> None:
        self.history.skip(steps)

    def predict(self, horizon: int) -> Floats | None:
        self._adopt_refit()
        return self._model.extend(self.history.past, horizon) if self._model else None

    def _adopt_refit(self) -> None:
        if self._due and not self._is_late():
            (start, past, running), self._due = self._due, None
            result = running.result() if running else self._refit(start, past)
            self._model, self._tuning, self._tuned_at = result

    def _is_late(self) -> bool:
        """Say whether the worker has missed its sample. The old model then serves for longer."""
        return bool(self._due and self._due.running and not self._due.running.done())

    def _start_refit(self) -> None:
        past = self.history.copy()
        if np.count_nonzero(past.observed) > LEAST_ROWS:  # gaps may have pushed out the rest
            running = self._worker.submit(self._refit, self._seen, past) if self._worker else None
            self._started = _Refit(self._seen, past, running)
            self._next_refit = self._seen + round(self._schedule.growth * min(self._seen, MATURE))

    def _refit(self, start: int, past: Past) -> tuple[Model, Tuning, int]:
        tuning, tuned_at = self._tuning, self._tuned_at
        if start - tuned_at >= min(tuned_at, SEARCH_EVERY):
            tuning, tuned_at = None, start
        return *fit(past, self._recipe, tuning), tuned_at

    def state(self) -> State:
        self._adopt_refit()
        next_refit = self._seen if self._started or self._due else self._next_refit
        state = self.history.copy()._asdict()
        state["counts"] = np.array([self._seen, next_refit, self._tuned_at])
        if self._model and self._tuning:
            state |= self._model.to_arrays() | {"tuning": np.array(self._tuning)}
        return state

    def restore(self, state: State) -> None:
        self.history.extend(Past(state["values"], state["observed"]))
        self._seen, next_refit, self._tuned_at = state["counts"].tolist()
        if "tuning" in state:
            delay, dimension, penalty, gamma = state["tuning"].tolist()
            if not (1 <= dimension <= MOST_DIMENSIONS and delay >= 1 and min(penalty, gamma) > 0):
                raise ValueError("no search gives this tuning")
            self._tuning = Tuning(int(delay), int(dimension), penalty, gamma)
            self._model, self._next_refit = Model.from_arrays(state), next_refit
