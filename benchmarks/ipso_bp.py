"""IPSO-BP on KDD Cup 99, beside the paper's four baselines and scikit-learn's MLP.

    python -m benchmarks.ipso_bp DATA_FOLDER

It trains on the 10% set and tests on the corrected one. Times are the processor's, on one thread.
"""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from threadpoolctl import threadpool_limits

from benchmarks.markdown import print_table
from netwarden_ipso_bp.training import Options, Training
from netwarden_learning.encoding import describe, encode
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.tables import read_table

SWARM_STEPS = 300  # for a swarm alone: five times those of IPSO-BP
MOMENTUM_BATCHES = 30_000  # about three times those of IPSO-BP
MLP = "scikit-learn's MLP"


class Data(NamedTuple):
    rows: NDArray[Any]
    labels: NDArray[np.intp]
    test_rows: NDArray[Any]
    test_labels: NDArray[np.intp]


class Outcome(NamedTuple):
    curve: list[tuple[float, float]]  # seconds since the start, and the training error then
    accuracy: float

    def seconds_to(self, error: float) -> float:
        return next((seconds for seconds, reached in self.curve if reached <= error), math.inf)


def load(folder: Path) -> Data:
    train, test = (
        read_table(folder / name, Wanted())
        for name in ("kddcup.data_10_percent.gz", "corrected.gz")
    )
    columns = describe(train.table)
    rows, test_rows = (
        np.ascontiguousarray(encode(columns, each.table), np.float32) for each in (train, test)
    )
    return Data(rows, train.is_attack.astype(int), test_rows, test.is_attack.astype(int))


def swarm(data: Data, seed: int, **options: Any) -> Outcome:
    began = time.process_time()
    training = Training(data.rows, data.labels, Options(**options), np.random.default_rng(seed))
    curve = [(time.process_time() - began, error) for error in training.run()]
    return Outcome(curve, _accuracy(training.network.probabilities(data.test_rows), data))


def momentum(data: Data, seed: int) -> Outcome:
    began, random = time.process_time(), np.random.default_rng(seed)
    training = Training(data.rows, data.labels, Options(), random)
    start = random.uniform(-1, 1, training.gains.shape).astype(np.float32) * training.gains
    training.offer(training.descend(start, "momentum", MOMENTUM_BATCHES))
    curve = [(time.process_time() - began, training.error)]
    return Outcome(curve, _accuracy(training.network.probabilities(data.test_rows), data))


def mlp(data: Data, seed: int) -> Outcome:
    """With logarithms and ranges, it does better than with standardised columns."""
    began, network = time.process_time(), MLPClassifier((8,), random_state=seed)
    model = make_pipeline(FunctionTransformer(np.log1p), MinMaxScaler(), network)
    model.fit(data.rows, data.labels)
    seconds = time.process_time() - began
    error = float(((model.predict_proba(data.rows)[:, 1] - data.labels) ** 2).mean())
    return Outcome([(seconds, error)], _accuracy(model.predict_proba(data.test_rows), data))


def _accuracy(chances: NDArray[Any], data: Data) -> float:
    return float((chances.argmax(axis=1) == data.test_labels).mean())


def _alone(scatter: str | None) -> Callable[[Data, int], Outcome]:
    return lambda data, seed: swarm(
        data, seed, backprop=None, scatter=scatter, max_iter=SWARM_STEPS
    )


METHODS: dict[str, Callable[[Data, int], Outcome]] = {
    MLP: mlp,
    "Back-propagation with momentum": momentum,
    "PSO": _alone(None),
    "PSO, particles perturbed": _alone("particles"),
    "PSO, personal bests perturbed": _alone("bests"),
    'IPSO-BP, `backprop="momentum"`': lambda data, seed: swarm(data, seed, backprop="momentum"),
    "IPSO-BP": swarm,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    data = load(arguments.data / "tables" / "kdd99")
    runs: dict[str, list[Outcome]] = {name: [] for name in METHODS}
    with threadpool_limits(1):
        for seed in range(arguments.seeds):
            for name, method in METHODS.items():
                runs[name].append(method(data, seed))
    goal = float(np.mean([run.curve[-1][1] for run in runs[MLP]]))
    heads = ["Training error", "Lowest, highest", "Test accuracy", "Seconds", "To the MLP's error"]
    print_table(["", *heads], ([name, *_cells(runs[name], goal)] for name in runs))


def _cells(runs: list[Outcome], goal: float) -> list[str]:
    seconds, errors = np.array([run.curve[-1] for run in runs]).T
    accuracies = np.array([run.accuracy for run in runs])
    times = [each for run in runs if (each := run.seconds_to(goal)) < math.inf]
    return [
        f"{errors.mean():.5f}",
        f"{errors.min():.5f}, {errors.max():.5f}",
        f"{accuracies.mean():.2%} ± {accuracies.std():.2%}",
        f"{seconds.mean():.1f}",
        f"{np.mean(times):.1f} s, {len(times)} of {len(runs)} runs" if times else "never",
    ]


if __name__ == "__main__":
    main()
