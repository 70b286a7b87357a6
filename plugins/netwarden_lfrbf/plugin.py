"""Forecast the situation index, and report when it is heading well above its usual level."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import msgspec

from netwarden import Alert, Context, Forecast, Samples, Severity, hookimpl
from netwarden.series import SITUATION
from netwarden_learning.tracking.trackers import ForecastSettings, Trackers
from netwarden_lfrbf.method import Method
from netwarden_lfrbf.parameters import Parameters

if TYPE_CHECKING:
    from collections.abc import Iterator

    from netwarden_learning.tracking.tracker import Outlook


class LfrbfSettings(ForecastSettings, frozen=True):
    """The section `lfrbf`."""

    # The least significance of a neuron: the paper's only parameter.
    accuracy: Annotated[float, msgspec.Meta(gt=0, le=1)] = Parameters.accuracy
    # Bounds the memory, and the time that a sample takes.
    max_neurons: Annotated[int, msgspec.Meta(ge=1, le=200)] = Parameters.max_neurons
    # Three warnings at once, or one critical attack. A lone warning speaks for itself.
    least_index: Annotated[float, msgspec.Meta(gt=0)] = 25.0
    # How many times its usual level the forecast must be: an open port is attacked all day.
    ratio: Annotated[float, msgspec.Meta(ge=1)] = 2.0
    # Forecasts in a row, so that a burst that is over at once is no trend.
    patience: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 2


class Lfrbf:
    @hookimpl
    def settings(self) -> type[LfrbfSettings]:
        return LfrbfSettings

    @hookimpl
    def start(self, settings: LfrbfSettings, context: Context) -> None:
        self._settings = settings
        self._trackers = Trackers("lfrbf", self._method, settings, context)
        self._high_for = 0

    @hookimpl
    def forecast(self, samples: Samples) -> Iterator[Forecast | Alert]:
        if samples.series != SITUATION:
            return
        tracker = self._trackers.of(samples)
        for time, value in zip(samples.times.tolist(), samples.values.tolist(), strict=True):
            if tracker.move_to(time // samples.step):
                self._high_for = 0
            tracker.observe(value)
            if outlook := tracker.expect():
                yield tracker.event(time + samples.step, outlook)
                usual = tracker.method.usual
                limit = max(self._settings.least_index, self._settings.ratio * usual)
                self._high_for = self._high_for + 1 if min(outlook.value, value) >= limit else 0
                if self._high_for >= self._settings.patience:
                    since = time - (self._high_for - 1) * samples.step
                    yield _alert(samples.end, since, value, usual, outlook)

    @hookimpl
    def finish(self) -> None:
        self._trackers.finish()

    def _method(self, step_seconds: float) -> Method:
        given = self._settings
        parameters = Parameters(accuracy=given.accuracy, max_neurons=given.max_neurons)
        return Method(step_seconds, given.least_history, parameters)


def _alert(time: int, since: int, index: float, usual: float, outlook: Outlook) -> Alert:
    return Alert(
        time=time,
        since=since,
        kind="situation_rising",
        severity=Severity.NOTICE,
        message=(
            f"The situation index has risen from about {usual:,.0f} to {index:,.0f}, and is "
            f"forecast at {outlook.value:,.0f} ({outlook.low:,.0f} to {outlook.high:,.0f})"
        ),
        subject=SITUATION,
        evidence={"index": index, "usual": usual, **outlook._asdict()},
        learned=True,
    )
