"""Forecast traffic, and report traffic that stays far outside its band."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import msgspec

from netwarden import Alert, Context, Forecast, Samples, Severity, hookimpl
from netwarden.records import SECOND
from netwarden.series import BYTES, CORE_SERIES, FLOWS, PACKETS, SITUATION
from netwarden_gwo_svr.method import Method, Schedule
from netwarden_gwo_svr.model import SMALL_PACK
from netwarden_gwo_svr.surprises import LONGEST, UP, Limits, Lookout, Surprise
from netwarden_gwo_svr.wolves import LEADERS, Pack
from netwarden_learning.tracking.trackers import ForecastSettings, Trackers

if TYPE_CHECKING:
    from collections.abc import Iterator

# A second. Below these, one person opening a web page would be a surge on an idle link.
LEAST_CHANGES = {PACKETS: 200.0, BYTES: 250_000.0, FLOWS: 10.0}

_USUAL = Limits()


class GwoSvrSettings(ForecastSettings, frozen=True):
    """The section `gwo_svr`."""

    # Series to leave alone. The situation index is not traffic.
    ignore: tuple[str, ...] = (SITUATION,)
    # A search for the SVR's parameters costs wolves times iterations fits.
    wolves: Annotated[int, msgspec.Meta(ge=LEADERS, le=100)] = SMALL_PACK.wolves
    iterations: Annotated[int, msgspec.Meta(ge=1, le=1000)] = SMALL_PACK.iterations
    # The share of new samples that starts a refit. Traffic changes slowly, and refits are dear.
    refit_growth: Annotated[float, msgspec.Meta(ge=0.01, le=10)] = 0.25
    # Samples until a refit takes effect: the time that it has to finish in the background.
    refit_delay: Annotated[int, msgspec.Meta(ge=1, le=12)] = 2
    # Samples in a row, so that one large transfer is not a surge.
    patience: Annotated[int, msgspec.Meta(ge=1, le=LONGEST)] = _USUAL.patience
    # How many times as far out as the band's edge they must be.
    widths: Annotated[float, msgspec.Meta(ge=1)] = _USUAL.widths
    # And how many times the forecast, or how many times less: a steady link has a narrow band.
    ratio: Annotated[float, msgspec.Meta(ge=1)] = _USUAL.ratio
    # And by how much a second, for each series; laid over LEAST_CHANGES.
    least_change: dict[str, float] = msgspec.field(default_factory=dict)


class GwoSvr:
    @hookimpl
    def settings(self) -> type[GwoSvrSettings]:
        return GwoSvrSettings

    @hookimpl
    def start(self, settings: GwoSvrSettings, context: Context) -> None:
        self._settings = settings
        self._trackers = Trackers("gwo_svr", self._method, settings, context)
        self._lookouts: dict[str, Lookout] = {}

    @hookimpl
    def forecast(self, samples: Samples) -> Iterator[Forecast | Alert]:
        if samples.series in self._settings.ignore:
            return
        tracker = self._trackers.of(samples)
        if samples.series not in self._lookouts:
            step = samples.step / SECOND
            self._lookouts[samples.series] = Lookout(tracker, step, self._limits(samples))
        for time, value in zip(samples.times.tolist(), samples.values.tolist(), strict=True):
            if surprise := self._lookouts[samples.series].judge(time // samples.step, value):
                yield _alert(samples, time, value, surprise)
            tracker.observe(value)
            if outlook := tracker.expect():
                yield tracker.event(time + samples.step, outlook)

    @hookimpl
    def finish(self) -> None:
        self._trackers.finish()

    def _method(self, step_seconds: float) -> Method:
        given = self._settings
        pack = Pack(given.wolves, given.iterations)
        schedule = Schedule(given.refit_growth, given.refit_delay)
        return Method(step_seconds, given.least_history, pack, schedule, self._trackers.worker)

    def _limits(self, samples: Samples) -> Limits:
        given = self._settings
        least = (LEAST_CHANGES | given.least_change).get(samples.series, 0.0)
        return Limits(given.patience, given.widths, given.ratio, least * samples.step / SECOND)


def _alert(samples: Samples, time: int, value: float, surprise: Surprise) -> Alert:
    seconds = samples.step / SECOND
    rate, expected, low, high = (each / seconds for each in (value, *surprise.expected))
    rising = surprise.direction == UP
    return Alert(
        time=samples.end,
        since=time - (surprise.samples - 1) * samples.step,
        kind="traffic_surge" if rising else "traffic_drop",
        severity=Severity.NOTICE,
        message=(
            f"Traffic has been {'above' if rising else 'below'} its forecast for "
            f"{surprise.samples * seconds:,g} s: {_shown(rate)} {samples.series} a second, "
            f"where {_shown(low)} to {_shown(high)} were expected"
        ),
        # Packets, bytes and flows surge together, and that is one event.
        subject="traffic" if samples.series in CORE_SERIES else samples.series,
        evidence={
            "series": samples.series,
            "per_second": rate,
            "expected": expected,
            "low": low,
            "high": high,
        },
        learned=True,
    )


def _shown(rate: float) -> str:
    return f"{rate:,.0f}" if abs(rate) >= 100 else f"{rate:.3g}"
