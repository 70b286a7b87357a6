"""One-step errors, bands and alerts on real traffic series, beside the usual peers.

    python -m benchmarks.gwo_svr DATA_FOLDER

AutoETS needs the package statsforecast; without it, that column is empty.
"""

import argparse
import datetime
import importlib.util
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from benchmarks.markdown import print_table
from netwarden.records import SECOND
from netwarden_gwo_svr.method import Method, Schedule
from netwarden_gwo_svr.plugin import GwoSvrSettings
from netwarden_gwo_svr.surprises import Limits, Lookout
from netwarden_learning.series.inputs import read_series
from netwarden_learning.series.table import Hints
from netwarden_learning.series.timeline import Floats, Timeline
from netwarden_learning.tracking.backtest import Score, backtest, score, track
from netwarden_learning.tracking.tracker import Tracker

TESTED = 1 / 3
PEER_LAGS, PEER_ROWS = (12, 24, 48), 3000


def load(folder: Path) -> dict[str, Timeline]:
    files = sorted([*folder.glob("*/*.txt"), *folder.glob("*/*.csv")])
    return {file.stem: read_series(str(file), Hints(), {})[0] for file in files}


def other_cuts(series: dict[str, Timeline]) -> Iterator[tuple[str, Timeline]]:
    """Yield series that no default was chosen on: the first two thirds, and sums of six steps."""
    for name, whole in series.items():
        times, places, values = whole.times, whole.places, whole.values
        part = slice(len(values) * 2 // 3)
        early = whole._replace(times=times[part], places=places[part], values=values[part])
        yield f"{name}, first two thirds", early
        sums = values[: len(values) // 6 * 6].reshape(-1, 6).sum(axis=1)
        places, step = np.arange(len(sums)), 6 * whole.step
        coarse = whole._replace(times=places * step, places=places, values=sums, step=step)
        yield f"{name}, sums of 6", coarse


def on_lags(values: Floats, count: int, models: list) -> float:
    """Return the lowest error of these models over several lags, chosen with hindsight."""
    spread, errors = values[:-count].std(), []
    standard = (values - values[:-count].mean()) / spread
    for lags in PEER_LAGS:
        rows, targets = sliding_window_view(standard[:-1], lags), standard[lags:]
        for model in models:
            model.fit(rows[:-count][-PEER_ROWS:], targets[:-count][-PEER_ROWS:])
            errors.append(np.abs(model.predict(rows[-count:]) - targets[-count:]).mean() * spread)
    return min(errors)


def auto_ets(values: Floats, count: int) -> float:
    if not importlib.util.find_spec("statsforecast"):
        return np.nan
    from statsforecast.models import AutoETS

    fitted = AutoETS().fit(values[:-count]).forward(values, h=1, fitted=True)["fitted"]
    return np.abs(fitted - values)[-count:].mean()


def run(timeline: Timeline, method: str, count: int) -> Score:
    return score(timeline, list(backtest(timeline, track(timeline, method, 0.9), count)))


def compare(series: dict[str, Timeline]) -> Iterator[list[str]]:
    ratios = []
    for name, timeline in series.items():
        values, count = timeline.values, round(len(timeline.values) * TESTED)
        machines = [SVR(C=penalty, epsilon=0.01) for penalty in (1, 10)]
        peers = [auto_ets(values, count)]
        peers += [on_lags(values, count, models) for models in ([Ridge()], machines)]
        ours, other = run(timeline, "gwo-svr", count), run(timeline, "lfrbf", count)
        ratios.append(ours.error / np.nanmin(peers))
        errors = [
            "" if np.isnan(error) else f"{error / ours.naive_error:.3f}"
            for error in (*peers, ours.error, other.error)
        ]
        yield [name, *errors, f"{ratios[-1]:.3f}", f"{ours.coverage:.1%}, {other.coverage:.1%}"]
    yield ["Geometric mean", *[""] * 5, f"{np.exp(np.log(ratios).mean()):.3f}", ""]


def alert_times(timeline: Timeline, limits: Limits) -> list[int]:
    """Return when each alert would first be raised, with the plugin's defaults."""
    given = GwoSvrSettings()
    schedule = Schedule(given.refit_growth, given.refit_delay)
    method = Method(timeline.step_seconds, given.least_history, schedule=schedule)
    tracker = Tracker(timeline.name, method, given.coverage)
    lookout, times = Lookout(tracker, timeline.step_seconds, limits), []
    for when, place, value in zip(*(part.tolist() for part in timeline[1:4]), strict=True):
        surprise = lookout.judge(place, value)
        if surprise and surprise.samples == limits.patience:
            times.append(when)
        tracker.observe(value)
    return times


def count_alerts(folder: Path, series: dict[str, Timeline]) -> Iterator[list[object]]:
    labels = json.loads((folder / "nab" / "combined_windows.json").read_text())
    windows = {Path(file).stem: found for file, found in labels.items()}
    for name, timeline in series.items():
        spans = [
            [datetime.datetime.fromisoformat(f"{end}Z").timestamp() * SECOND for end in window]
            for window in windows.get(name, [])
        ]
        days = round(np.ptp(timeline.times) / SECOND / 86_400)
        for patience in (Limits().patience, 1) if spans else ():
            times = np.array(alert_times(timeline, Limits(patience=patience)))
            inside = np.array([(first <= times) & (times <= last) for first, last in spans])
            hits, false = inside.any(axis=1).sum(), (~inside.any(axis=0)).sum()
            yield [name, days, patience, f"{hits} of {len(spans)}", false]


def time_backtests(timeline: Timeline) -> Iterator[list[str]]:
    for method in "gwo-svr", "lfrbf":
        began = time.process_time()
        run(timeline, method, 10_000)
        yield [method, f"{time.process_time() - began:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "series"
    logging.disable(logging.WARNING)
    series = load(folder)
    print("Mean absolute error over the last third, as a share of repeating the last value.")
    heads = ["AutoETS", "Ridge", "SVR", "gwo-svr", "lfrbf", "gwo-svr / best peer", "In 90% bands"]
    print_table(["Series", *heads], compare(series))
    print_table(["Other cuts", *heads], compare(dict(other_cuts(series))))
    heads = ["NAB series", "Days", "Patience", "Windows hit", "Alerts outside the windows"]
    print_table(heads, count_alerts(folder, series))
    longest = max(series.values(), key=lambda timeline: len(timeline.values))
    print_table(["Backtest of 10,000 points", "Processor seconds"], time_backtests(longest))


if __name__ == "__main__":
    main()
