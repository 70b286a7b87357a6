"""Show forecasts in the terminal: a plot, and then the figures."""

from collections.abc import Sequence

import numpy as np
import plotext
from rich.console import Console
from rich.table import Table
from rich.text import Text

from netwarden import Forecast
from netwarden.eve import to_datetime
from netwarden.records import SECOND
from netwarden.text import counted, duration, printable
from netwarden_learning.series.timeline import Timeline
from netwarden_learning.tracking.backtest import score

HEIGHT = 20
TICKS = 4
MOST_ROWS = 24


def show_outlook(
    console: Console, timeline: Timeline, forecasts: Sequence[Forecast], coverage: float
) -> None:
    _plot(console, timeline, max(3 * len(forecasts), console.width), forecasts, coverage)
    table = Table(box=None, pad_edge=False)
    table.add_column("Time (UTC)" if timeline.dated else "Point")
    for heading in "Forecast", "Low", "High":
        table.add_column(heading, justify="right")
    for each in forecasts[:MOST_ROWS]:
        table.add_row(
            _moment(timeline, each.time), *map(_number, (each.value, each.low, each.high))
        )
    console.print(table)
    if len(forecasts) > MOST_ROWS:
        console.print(f"and {len(forecasts) - MOST_ROWS:,} more, which --format eve lists")


def show_backtest(
    console: Console, timeline: Timeline, forecasts: Sequence[Forecast], coverage: float
) -> None:
    shown = forecasts[-console.width :]
    _plot(console, timeline, len(shown), shown, coverage)
    error, naive_error, held = score(timeline, forecasts)
    console.print(f"Backtest of the last {counted(len(forecasts), 'point')}, each one step ahead")
    relative = f", {error / naive_error:.3f} of repeating the last value" if naive_error else ""
    console.print(f"Mean absolute error: {_number(error)}{relative}")
    console.print(f"Inside the {coverage:.0%} band: {held:.1%}")


def _plot(
    console: Console,
    timeline: Timeline,
    points: int,
    forecasts: Sequence[Forecast],
    coverage: float,
) -> None:
    """Draw the last `points` and the forecasts, side by side: a gap takes no room."""
    each_step = f" in steps of {duration(timeline.step / SECOND)}" if timeline.dated else ""
    console.print(
        f"{printable(timeline.name)}{each_step}, forecast by {forecasts[0].method}. "
        f"Line: actual; o: forecast; -: {coverage:.0%} band."
    )
    actual, due = timeline.values[-points:], [each.time for each in forecasts]
    times = np.union1d(timeline.times[-points:], due)
    places = times.searchsorted(due).tolist()
    expected, low, high = np.array([(each.value, each.low, each.high) for each in forecasts]).T
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(console.width, HEIGHT)
    figure.theme("colorless")
    for values, symbol, colour in (
        (low, "-", "blue"),
        (high, "-", "blue"),
        (expected, "o", "orange"),
    ):
        figure.draw(figure.signal(places, values.tolist(), marker=plotext.marker(symbol, colour)))
    line = figure.signal(list(range(len(actual))), actual.tolist(), marker="braille")
    figure.draw(line.lines())
    ticks = np.unique(np.linspace(0, len(times) - 1, TICKS, dtype=int)).tolist()
    figure.ruler("x").ticks(ticks, [_moment(timeline, int(times[tick])) for tick in ticks])
    levels = np.unique(
        np.linspace(min(low.min(), actual.min()), max(high.max(), actual.max()), TICKS + 1)
    )
    figure.ruler("y").ticks(levels.tolist(), [_number(level) for level in levels])
    console.print(Text.from_ansi(figure.build().string()), no_wrap=True)


def _moment(timeline: Timeline, time: int) -> str:
    if not timeline.dated:
        return f"{time / SECOND:,.10g}"
    precision = "milliseconds" if timeline.step < SECOND else "seconds"
    return to_datetime(time).replace(tzinfo=None).isoformat(" ", precision)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
