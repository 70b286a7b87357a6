"""The lifelong RBF network on Mackey-Glass: error, a change of regime, and a million samples.

python -m benchmarks.lfrbf [DATA_FOLDER]
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.markdown import print_table
from netwarden_lfrbf import LifelongRbf
from netwarden_lfrbf.learning import Floats

STARTS = (0, 100, 500, 1000, 5000, 10_000, 20_000, 50_000)


def mackey_glass(count: int, delay: int = 17) -> tuple[Floats, Floats]:
    """Return rows of the lags 0, 6, 12 and 18, and the values 6 steps on."""
    x = [1.2] * (delay + 1)
    for _ in range(count + 24):
        x.append(0.9 * x[-1] + 0.2 * x[-1 - delay] / (1 + x[-1 - delay] ** 10))
    series, now = np.array(x[delay:]), np.arange(18, 18 + count)
    return series[now[:, np.newaxis] - [0, 6, 12, 18]], series[now + 6]


def error(model: LifelongRbf, rows: Floats, targets: Floats) -> float:
    return float(np.sqrt(np.mean((model.predict(rows) - targets) ** 2)))


def accuracy(rows: Floats, targets: Floats) -> Iterator[list[object]]:
    for name, model in {
        "Default": LifelongRbf(),
        "At most 11 neurons": LifelongRbf(max_neurons=11),
        "Without the linear part": LifelongRbf(linear=False),
        "Updating the nearest neuron only": LifelongRbf(update_all=False),
        "As published, accuracy 0.03": LifelongRbf.as_published(0.03),
    }.items():
        results = []
        for start in STARTS:
            learn, test = slice(start, start + 500), slice(start + 500, start + 1000)
            model.fit(rows[learn], targets[learn])
            results.append((error(model, rows[test], targets[test]), model.n_neurons_))
        errors = [each for each, _ in results]
        yield [
            name,
            results[0][1],
            *(f"{e:.4f}" for e in (errors[0], np.median(errors), max(errors))),
        ]


def lifetime(model: LifelongRbf, rows: Floats, targets: Floats) -> Iterator[list[object]]:
    model.fit(rows[:500], targets[:500])
    began = time.process_time()
    for first in range(500, len(rows) - 500, 1000):
        model.partial_fit(rows[first : first + 1000], targets[first : first + 1000])
    yield ["Samples learned a second", f"{(len(rows) - 1000) / (time.process_time() - began):,.0f}"]
    yield ["RMSE", f"{error(model, rows[-500:], targets[-500:]):.4f}"]
    yield ["Neurons", model.n_neurons_]
    yield ["Bytes of state", f"{sum(each.nbytes for each in model.network_.state().values()):,}"]


def change_of_regime(model: LifelongRbf) -> Iterator[list[str]]:
    rows, targets = mackey_glass(6000, delay=30)
    fresh, test = LifelongRbf(), (rows[5000:], targets[5000:])
    yield ["0", f"{error(model, *test):.4f}", ""]
    for first, stop in (0, 500), (500, 2000), (2000, 5000):
        for each in model, fresh:
            each.partial_fit(rows[first:stop], targets[first:stop])
        yield [f"{stop:,}", *(f"{error(each, *test):.4f}" for each in (model, fresh))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="not read, since the series is generated")
    if data := parser.parse_args().data:
        print(f"The series is generated, so nothing is read from {data}.")
    model, (rows, targets) = LifelongRbf(), mackey_glass(1_001_000)
    heads = [
        "500 to learn, 500 to test",
        "Neurons",
        "RMSE",
        f"Median of {len(STARTS)} starts",
        "Worst",
    ]
    print_table(heads, accuracy(rows, targets))
    print_table(["Over a million samples", ""], lifetime(model, rows, targets))
    heads = ["Samples since the delay went from 17 to 30", "RMSE", "Of a new network"]
    print_table(heads, change_of_regime(model))


if __name__ == "__main__":
    main()
