"""The command `forecast`."""

import logging
from typing import Annotated, Any

import typer

from netwarden.cli import options
from netwarden.cli.options import EventFormat

log = logging.getLogger(__name__)

HORIZON, LONGEST_HORIZON = 12, 10_080


def _option(metavar: str, description: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=description, **more)


def forecast(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A capture, an EVE log, one number a line, a CSV file with times, or -.",
        ),
    ],
    method: Annotated[str, _option("NAME", "gwo-svr or lfrbf.")] = "gwo-svr",
    horizon: Annotated[
        int | None,
        _option("STEPS", f"How far ahead; {HORIZON} by default.", min=1, max=LONGEST_HORIZON),
    ] = None,
    backtest: Annotated[
        float | None,
        _option("FRACTION", "Forecast each point of this last part from its past alone."),
    ] = None,
    series: Annotated[
        str | None, _option("NAME", "packets, bytes, flows, situation, or a table's column.")
    ] = None,
    step: Annotated[
        float | None, _option("SECONDS", "The time of one point; by default it fits the input.")
    ] = None,
    coverage: Annotated[
        float, _option("SHARE", "What a band should hold, from 0.5 to 0.99.")
    ] = 0.9,
    decimal: Annotated[str | None, _option("MARK", "A table's decimal mark: . or ,")] = None,
    time_format: Annotated[
        str | None, _option("PATTERN", "A table's times, such as '%d/%m/%Y %H:%M'.")
    ] = None,
    chosen: Annotated[
        EventFormat, typer.Option("--format", help="A plot with figures, or one event a point.")
    ] = EventFormat.TABLE,
    output: options.Output = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Forecast traffic or any other series, or test how well that would have gone."""
    from netwarden import eve
    from netwarden.cli.output import console_on, open_output, progress
    from netwarden.settings import read_settings
    from netwarden_learning.series.inputs import read_series
    from netwarden_learning.series.table import Hints
    from netwarden_learning.tracking import backtest as forecasting

    _check(horizon, backtest, step, coverage, decimal)
    forecasting.find_method(method)
    with open_output(output, [source, *filter(None, [config])]) as file:
        hints = Hints(series, step, decimal, time_format)
        timeline, problems = read_series(source, hints, read_settings(config, assignments or ()))
        for problem in problems:
            log.warning("%s", problem)
        tracker, length = forecasting.track(timeline, method, coverage), len(timeline.values)
        count = max(round(length * (backtest or 0)), min(length, 1))
        total = min(length, forecasting.MOST_HISTORY + count)
        with progress("Forecasting", lambda: (tracker.seen, total)):
            if backtest is None:
                forecasts = forecasting.look_ahead(timeline, tracker, horizon or HORIZON)
            else:
                forecasts = list(forecasting.backtest(timeline, tracker, count))
        if chosen is EventFormat.EVE:
            file.write(eve.encode(forecasts))
        else:
            from netwarden_learning.commands.plot import show_backtest, show_outlook

            show = show_outlook if backtest is None else show_backtest
            with console_on(file) as console:
                show(console, timeline, forecasts, coverage)
    if problems:
        raise typer.Exit(1)


def _check(
    horizon: int | None,
    backtest: float | None,
    step: float | None,
    coverage: float,
    decimal: str | None,
) -> None:
    from netwarden.errors import UsageError

    for right, rule in (
        (
            backtest is None or 0 < backtest < 1,
            "--backtest takes a share between 0 and 1, such as 0.33",
        ),
        (
            backtest is None or horizon in (None, 1),
            "a backtest looks one step ahead; leave out --horizon",
        ),
        (step is None or 0.001 <= step <= 86_400, "--step takes from 0.001 seconds to a day"),
        (0.5 <= coverage <= 0.99, "--coverage takes a share from 0.5 to 0.99"),
        (decimal in (None, ".", ","), "--decimal takes . or ,"),
    ):
        if not right:
            raise UsageError(rule)
