import numpy as np
import pytest

from netwarden import NetwardenError
from netwarden.records import SECOND
from netwarden_learning.series.timeline import on_steps
from netwarden_learning.tracking.backtest import backtest, look_ahead, score, track

pytestmark = pytest.mark.parametrize("method", ["gwo-svr", "lfrbf"])


def hourly(values):
    return on_steps("x", np.arange(len(values)), np.asarray(values, float), 3600 * SECOND)


def run(values, method, count):
    return list(backtest(hourly(values), track(hourly(values), method, 0.9), count))


def daily_traffic(length):
    mean = 200 + 150 * np.sin(np.arange(length) * 2 * np.pi / 24)
    return np.random.default_rng(0).poisson(mean)


def test_changing_the_future_changes_no_earlier_forecast(method):
    values = daily_traffic(120)
    changed = np.append(values[:100], -1000 * values[100:])
    before, after = (
        [(each.value, each.low, each.high) for each in run(series, method, 40)]
        for series in (values, changed)
    )
    assert before[:21] == after[:21]  # the last of these is for the first changed point
    assert before[21] != after[21]


def test_it_beats_the_last_value_on_a_season_and_the_band_holds(method):
    values = daily_traffic(600)
    found = score(hourly(values), run(values, method, 200))
    assert found.error < 0.8 * found.naive_error
    assert 0.85 <= found.coverage <= 0.95


def test_on_a_random_walk_it_is_no_worse_than_the_last_value(method):
    values = np.random.default_rng(1).normal(size=600).cumsum()
    found = score(hourly(values), run(values, method, 200))
    assert found.error <= 1.02 * found.naive_error


def test_a_constant_is_forecast_exactly_and_inside_its_band(method):
    for each in run([7.3] * 60, method, 20):
        assert each.low == each.value == each.high == 7.3


def test_bands_ahead_widen_as_a_random_walks_do(method):
    timeline = hourly(1000 + np.random.default_rng(2).normal(size=300).cumsum())
    forecasts = look_ahead(timeline, track(timeline, method, 0.9), 16)
    assert [each.time // SECOND // 3600 for each in forecasts] == list(range(300, 316))
    widths = [each.high - each.low for each in forecasts]
    assert [widths[0], widths[15]] == pytest.approx([2 * 1.645, 2 * 1.645 * 4], rel=0.4)


def test_a_path_keeps_the_methods_swing_where_a_plainer_guess_sets_its_start(method):
    tracker = track(hourly([0]), method, 0.9)
    tracker.method.predict = lambda horizon: 500.0 + 10 * np.arange(horizon)
    for _ in range(10):
        tracker.observe(100)
        tracker.expect()
    assert tracker.path(3) == [100, 110, 120]


def test_a_long_series_costs_only_its_end(method):
    timeline = on_steps("load", np.arange(200_000), np.full(200_000, 5.0), 10**9)
    tracker = track(timeline, method, 0.9)
    assert [(each.time, each.value) for each in look_ahead(timeline, tracker, 1)] == [
        (200_000 * 10**9, pytest.approx(5))
    ]
    assert tracker.seen < 61_000


def test_a_horizon_beyond_the_calendar_is_refused(method):
    timeline = on_steps("load", np.arange(30), np.ones(30), 365 * 86_400 * 10**9)
    with pytest.raises(NetwardenError, match="shorter --horizon"):
        look_ahead(timeline, track(timeline, method, 0.9), 10_000)
